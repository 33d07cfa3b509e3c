package web

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"fmt"
	"net/http"

	"edged/internal/protocol/enroll"
	"edged/internal/protocol/pki"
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
	name, err := s.Devices.Enroll(req.Context(), id, request)
	if err != nil {
		return nil, err
	}
	if err := s.Folder.NoteEnrolled(req.Context(), s.DB, id); err != nil {
		s.Log.Error("cannot take a device off the folder's list of removed ones", "id", id, "error", err)
	}
	certificate, err := s.Authority.IssueDevice(id, csr.PublicKey)
	if err != nil {
		return nil, err
	}
	return enroll.Response{Name: name, Certificate: certificate.Raw, Root: s.pinnedRoot(request.Root), Brokers: s.Folder.Addresses(s.Folder.MQTT)}, nil
}

// pinnedRoot lets a token outlast a rotation: the device follows the chain from the root that the token names.
func (s *Server) pinnedRoot(pin []byte) []byte {
	for _, root := range s.Repository.Roots() {
		if sum := sha256.Sum256(root); bytes.Equal(sum[:], pin) {
			return root
		}
	}
	return s.Repository.Root()
}

func (s *Server) renewCertificate(_ *http.Request, request enroll.Renewal) (any, error) {
	certificate, err := s.Authority.Renew(request.Request, s.Devices.IsMember)
	return enroll.Renewal{Certificate: certificate}, badRequest(err)
}
