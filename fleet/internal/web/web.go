// Package web is the controller's HTTPS API.
package web

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"

	"edged/fleet/internal/folder"
	"edged/fleet/internal/roster"
	"edged/fleet/internal/store"
	"edged/internal/enroll"
	"edged/internal/jsonhttp"
	"edged/internal/pki"
	"edged/ota"
)

const (
	smallBody = 64 << 10
	largeBody = 64 << 20 // the chunk list of the largest file, in base 64
)

// Server holds what the routes act on.
type Server struct {
	Folder     folder.Folder
	Authority  pki.Authority
	DB         *store.DB
	Roster     *roster.Roster
	Repository *ota.Repository
	Evict      func(deviceID string) error
	Log        *slog.Logger
}

type route struct {
	pattern string
	public  bool
	maxBody int64
	handle  func(*http.Request) (any, error)
}

// Handler serves every route.
func (s *Server) Handler() http.Handler {
	mux := http.NewServeMux()
	for _, r := range append([]route{
		{"POST " + enroll.Route, true, smallBody, withBody(s.enroll)},
		{"POST /v1/tokens", false, smallBody, withBody(s.token)},
		{"GET /v1/devices", false, 0, s.devices},
		{"DELETE /v1/devices/{name}", false, 0, s.remove},
		{"POST /v1/blobs/missing", false, smallBody, withBody(s.missing)},
		{"POST /v1/blobs", false, largeBody, withBody(s.put)},
		{"GET /v1/releases", false, 0, s.targets},
		{"POST /v1/releases", false, largeBody, withBody(s.publish)},
		{"POST /v1/rollouts", false, smallBody, withBody(s.startRollout)},
		{"GET /v1/rollouts/{id}", false, 0, s.rollout},
	}, s.trustRoutes()...) {
		mux.HandleFunc(r.pattern, func(w http.ResponseWriter, req *http.Request) { s.serve(r, w, req) })
	}
	return mux
}

func (s *Server) serve(r route, w http.ResponseWriter, req *http.Request) {
	req.Body = http.MaxBytesReader(w, req.Body, r.maxBody)
	var answer any
	err := s.authorize(r, req)
	if err == nil {
		answer, err = r.handle(req)
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if err != nil {
		status := statusOf(err)
		if status == http.StatusInternalServerError {
			s.Log.Error("a request failed", "route", r.pattern, "error", err)
		}
		w.WriteHeader(status)
		answer = jsonhttp.Refusal{Message: err.Error()}
	}
	_ = json.NewEncoder(w).Encode(answer) // fails only if the caller has gone
}

func (s *Server) authorize(r route, req *http.Request) error {
	if r.public {
		return nil
	}
	scheme, token, _ := strings.Cut(req.Header.Get("Authorization"), " ")
	known, err := s.DB.IsOperator(req.Context(), strings.TrimSpace(token))
	if err == nil && (!known || !strings.EqualFold(scheme, "Bearer")) {
		return withStatus{fmt.Errorf("the controller refused the credentials: send the content of its %s as a bearer token", folder.APIToken), http.StatusUnauthorized}
	}
	return err
}

func withBody[T any](handle func(*http.Request, T) (any, error)) func(*http.Request) (any, error) {
	return func(req *http.Request) (any, error) {
		var body T
		err := json.NewDecoder(req.Body).Decode(&body)
		if large, ok := errors.AsType[*http.MaxBytesError](err); ok {
			return nil, withStatus{fmt.Errorf("the request is over the limit of %d KiB", large.Limit>>10), http.StatusRequestEntityTooLarge}
		}
		if err != nil {
			return nil, badRequest(fmt.Errorf("the request is not the JSON that this route takes: %w", err))
		}
		return handle(req, body)
	}
}

type withStatus struct {
	error
	status int
}

func badRequest(err error) error {
	if err == nil {
		return nil
	}
	return withStatus{err, http.StatusBadRequest}
}

func statusOf(err error) int {
	explicit, isExplicit := errors.AsType[withStatus](err)
	switch {
	case isExplicit:
		return explicit.status
	case errors.Is(err, store.ErrToken):
		return http.StatusForbidden
	case errors.Is(err, roster.ErrConflict):
		return http.StatusConflict
	case errors.Is(err, roster.ErrUnknown):
		return http.StatusNotFound
	}
	return http.StatusInternalServerError
}
