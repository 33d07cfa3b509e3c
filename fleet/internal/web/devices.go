package web

import (
	"crypto/rand"
	"crypto/x509"
	"fmt"
	"net/http"
	"time"

	"edged/fleet/internal/api"
	"edged/internal/enroll"
	"edged/internal/pki"
)

func (s *Server) enroll(req *http.Request, request enroll.Request) (any, error) {
	csr, err := x509.ParseCertificateRequest(request.CSR)
	if err == nil {
		err = csr.CheckSignature()
	}
	if err != nil {
		return nil, badRequest(fmt.Errorf("the certificate request is invalid: %w", err))
	}
	if request.Name, err = enroll.CleanName(request.Name); err != nil {
		return nil, badRequest(err)
	}
	// Only the key is taken from the request: a device has no say in what its certificate names.
	id := pki.DeviceID(csr.RawSubjectPublicKeyInfo)
	name, err := s.Roster.Enroll(req.Context(), id, request)
	if err != nil {
		return nil, err
	}
	certificate, err := s.Authority.IssueDevice(id, csr.PublicKey)
	if err != nil {
		return nil, err
	}
	return enroll.Response{Name: name, Certificate: certificate.Raw, Root: s.Repository.Root(), Brokers: s.Folder.Addresses(s.Folder.MQTT)}, nil
}

func (s *Server) token(req *http.Request, request api.TokenRequest) (any, error) {
	if err := request.Check(); err != nil {
		return nil, badRequest(err)
	}
	secret := make([]byte, enroll.SecretBytes)
	_, _ = rand.Read(secret) // never fails
	expires := time.Now().Add(time.Duration(request.LifetimeSeconds) * time.Second)
	return api.TokenResponse{Secret: secret, Addresses: s.Folder.Addresses(s.Folder.HTTP)}, s.DB.AddToken(req.Context(), secret, request.Uses, expires)
}

func (s *Server) devices(*http.Request) (any, error) { return s.Roster.Devices(), nil }

func (s *Server) remove(req *http.Request) (any, error) {
	id, err := s.Roster.Remove(req.Context(), req.PathValue("name"))
	if err != nil {
		return nil, err
	}
	return struct{}{}, s.Evict(id)
}
