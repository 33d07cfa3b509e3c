package web

import (
	"encoding/json"
	"errors"
	"net/http"
	"syscall"

	"edged/fleet/internal/api"
)

func (s *Server) missing(req *http.Request, request api.Hashes) (any, error) {
	missing, err := s.Repository.Missing(req.Context(), request.Hashes)
	return api.Hashes{Hashes: append([]string{}, missing...)}, badRequest(err)
}

func (s *Server) put(req *http.Request, request api.Blobs) (any, error) {
	return struct{}{}, s.Repository.Put(req.Context(), request.Contents)
}

func (s *Server) targets(req *http.Request) (any, error) {
	targets, err := s.Repository.Targets(req.Context())
	return api.Signed{Targets: targets}, err
}

func (s *Server) publish(req *http.Request, request api.Signed) (any, error) {
	var index struct{ Name, Version string }
	_ = json.Unmarshal(request.Index, &index) // Publish refuses what this cannot read
	describe(req, index.Name, index.Version)
	err := s.Repository.Publish(req.Context(), request.Targets, request.Index)
	if errno, onDisk := errors.AsType[syscall.Errno](err); !onDisk || errno == syscall.ENOENT {
		err = badRequest(err)
	}
	return struct{}{}, err
}
