package web

import (
	"errors"
	"net/http"
	"strconv"
	"syscall"

	"edged/fleet/internal/api"
	"edged/ota"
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
	err := s.Repository.Publish(req.Context(), request.Targets, request.Index)
	if errno, onDisk := errors.AsType[syscall.Errno](err); !onDisk || errno == syscall.ENOENT {
		err = badRequest(err)
	}
	return struct{}{}, err
}

func (s *Server) startRollout(req *http.Request, request api.RolloutRequest) (any, error) {
	release := ota.Release{Name: request.Model, Version: request.Version, Digest: request.Digest}
	if err := s.Repository.Check(release); err != nil {
		return nil, badRequest(err)
	}
	return s.Roster.Start(req.Context(), release, request.AllAtOnce)
}

func (s *Server) rollout(req *http.Request) (any, error) {
	id, err := strconv.ParseInt(req.PathValue("id"), 10, 64)
	if err != nil {
		return nil, badRequest(errors.New("a rollout's ID is a whole number"))
	}
	return s.Roster.Rollout(id)
}
