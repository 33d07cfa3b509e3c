package web

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path"
	"strconv"
	"strings"

	"edged/fleet/internal/api"
	"edged/ota"
)

func (s *Server) startRollout(req *http.Request, request api.RolloutRequest) (any, error) {
	describe(req, request.Model, request.Version)
	if cmp.Or(request.Kind, api.KindRelease) == api.KindRelease {
		if err := s.Repository.Check(ota.Release{Name: request.Model, Version: request.Version, Digest: request.Digest}); err != nil {
			return nil, badRequest(err)
		}
	}
	r, err := s.Coordinator.Start(request)
	if err == nil {
		describe(req, fmt.Sprint("rollout ", r.ID), fmt.Sprintf("%s to %s (%d now), in waves of %s with %s",
			r.Title(), cmp.Or(r.Where, "every device"), r.Counts.Targets, strings.Join(r.Waves, ", "), r.SoakInWords(r.EndsEarly)))
	}
	return r, err
}

func rolloutID(req *http.Request) (int64, error) {
	id, err := strconv.ParseInt(req.PathValue("id"), 10, 64)
	if err != nil {
		return 0, badRequest(errors.New("a rollout's ID is a whole number"))
	}
	return id, nil
}

func (s *Server) rollout(req *http.Request) (any, error) {
	id, err := rolloutID(req)
	if err != nil {
		return nil, err
	}
	return s.Fleet.Rollout(id)
}

func (s *Server) rollouts(req *http.Request) (any, error) {
	before, limit, err := page(req)
	if err != nil {
		return nil, err
	}
	return s.Fleet.Rollouts(before, limit), nil
}

func (s *Server) steer(req *http.Request) (any, error) {
	id, err := rolloutID(req)
	if err != nil {
		return nil, err
	}
	r, err := s.Coordinator.Steer(id, path.Base(req.URL.Path), callOf(req).holder.Name)
	describe(req, fmt.Sprint("rollout ", id), strings.TrimSpace(r.Title()))
	return r, err
}

// accept needs no signature: like a push of a release that is already signed, it only chooses among those.
func (s *Server) accept(req *http.Request) (any, error) {
	id, err := rolloutID(req)
	if err != nil {
		return nil, err
	}
	subject := fmt.Sprint("rollout ", id)
	halted, err := s.Fleet.Rollout(id)
	describe(req, subject, strings.TrimSpace(halted.Title()))
	if err != nil {
		return nil, err
	}
	if halted.Kind == api.KindRelease && halted.HaltedBy != "" {
		if err := s.Repository.Check(ota.Release{Name: halted.Model, Version: halted.Version, Digest: halted.Digest}); err != nil {
			return nil, badRequest(err)
		}
	}
	r, err := s.Coordinator.Accept(id)
	if err == nil {
		describe(req, subject, fmt.Sprintf("%s goes on as rollout %d without the %s gate, which had found: %s", r.Title(), r.ID, halted.HaltedBy, halted.Reason))
	}
	return r, err
}

func (s *Server) releases(*http.Request) (any, error) { return s.Fleet.Releases(), nil }

func (s *Server) preview(_ *http.Request, request api.RolloutRequest) (any, error) {
	costs := map[string]int64{} // most devices hold the same releases
	return s.Fleet.Preview(request, func(held []ota.Release) int64 {
		key := fmt.Sprintf("%#v", held)
		if _, known := costs[key]; !known {
			costs[key] = s.bytesBeyond(held, request.Chunks)
		}
		return costs[key]
	})
}

func (s *Server) bytesBeyond(held []ota.Release, chunks map[string]int64) (bytes int64) {
	needed := maps.Clone(chunks)
	for _, release := range held {
		have, _ := s.Repository.Chunks(release) // one that the repository lacks saves nothing
		for hash := range have {
			delete(needed, hash)
		}
	}
	for _, size := range needed {
		bytes += size
	}
	return bytes
}
