package web

import (
	"errors"
	"net/http"
	"syscall"
	"time"

	"edged/fleet/internal/api"
	"edged/ota/keyring"
)

func (s *Server) signingKeys(req *http.Request) (any, error) {
	state, err := s.Repository.State(req.Context())
	return api.Keys{State: state, Warnings: s.Repository.Warnings()}, err
}

func (s *Server) amendKeys(req *http.Request, request api.Amendment) (any, error) {
	if request.Abandon {
		return struct{}{}, blameCaller(s.Repository.AbandonLaterRoots())
	}
	if request.Root == nil && request.Targets == nil && request.Roots == nil {
		return nil, badRequest(errors.New("the request has neither a root nor targets"))
	}
	proposal := keyring.Proposal{Base: keyring.State{Roots: request.Roots}, Root: request.Root, Targets: request.Targets}
	return struct{}{}, blameCaller(s.Repository.Apply(req.Context(), proposal))
}

func (s *Server) nextOnlineKey(*http.Request) (any, error) {
	public, err := s.Repository.NextOnlineKey()
	return api.OnlineKey{Public: public}, err
}

func (s *Server) sealBundle(req *http.Request, request api.BundleRequest) (any, error) {
	describe(req, request.Name, request.Version)
	if err := request.Check(); err != nil {
		return nil, badRequest(err)
	}
	header, err := s.Repository.SealBundle(request.Release, request.Devices, time.Duration(request.LifetimeSeconds)*time.Second)
	if err != nil {
		return nil, blameCaller(err)
	}
	return api.BundleHeader{Header: header}, s.Entitlements.RecordBundle(request.Release, request.Devices)
}

// blameCaller takes every error but the disk's for a bad request.
func blameCaller(err error) error {
	if _, onDisk := errors.AsType[syscall.Errno](err); onDisk {
		return err
	}
	return badRequest(err)
}
