package web

import (
	"crypto/rand"
	"net/http"
	"time"

	"edged/fleet/internal/api"
	"edged/internal/enroll"
)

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
