// Package web is the controller's HTTPS API.
package web

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"strings"

	"edged/fleet/ca"
	"edged/fleet/internal/api"
	"edged/fleet/internal/archive"
	"edged/fleet/internal/coordinator"
	"edged/fleet/internal/dashboard"
	"edged/fleet/internal/folder"
	"edged/fleet/internal/metrics"
	"edged/fleet/internal/requests"
	"edged/fleet/internal/store"
	"edged/internal/plaintext"
	"edged/internal/protocol/jsonhttp"
	"edged/ota/repository"
)

const defaultPage, maxPage = 100, 1000

// Server holds what the routes act on.
type Server struct {
	Folder    folder.Folder
	Authority ca.Authority
	DB        *store.DB
	coordinator.Parts
	Archive    *archive.Archive
	Repository *repository.Repository
	Requests   *requests.Table
	Evict      func(deviceID string) error
	Share      func(context.Context) error // passes the repository's new files to the other controllers
	Log        *slog.Logger
}

// Handler serves every route.
func (s *Server) Handler() http.Handler {
	routes := http.NewServeMux()
	for _, r := range s.routes() {
		routes.HandleFunc(r.pattern, func(w http.ResponseWriter, req *http.Request) { s.serve(r, w, req) })
	}
	mux := http.NewServeMux()
	mux.Handle("/v1/", routes)
	mux.Handle("GET /metrics", s.guard(metrics.Source{Fleet: s.Fleet, Archive: s.Archive, Warnings: s.Repository.Warnings}.Handler()))
	dashboard.Dashboard{Fleet: s.Fleet, Archive: s.Archive, DB: s.DB, Requests: s.Requests, Warnings: s.Repository.Warnings, Identify: s.identify, Cookie: s.cookieName(), Log: s.Log}.Mount(mux)
	return mux
}

// guard admits viewers and operators.
func (s *Server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if _, err := s.authorize(viewing, req); err != nil {
			answer(w, nil, err)
			return
		}
		next.ServeHTTP(w, req)
	})
}

// call is what a handler may know of its request, and say about it.
type call struct {
	holder          api.Holder
	header          http.Header // of the answer
	subject, detail string
}

type callKey struct{}

func callOf(req *http.Request) *call {
	c, _ := req.Context().Value(callKey{}).(*call)
	return c
}

// describe fills in the request's line of the audit log. Without it, the subject is what the path names.
func describe(req *http.Request, subject, detail string) {
	callOf(req).subject, callOf(req).detail = subject, detail
}

// subjectOf is known before the request is authorised, so that a refusal has the same subject as a success.
func (s *Server) subjectOf(req *http.Request) string {
	if id, err := rolloutID(req); err == nil && strings.HasPrefix(req.URL.Path, "/v1/rollouts/") {
		return fmt.Sprint("rollout ", id)
	}
	if strings.HasPrefix(req.URL.Path, "/v1/devices/") {
		return s.deviceName(req.PathValue("name"))
	}
	return cmp.Or(req.PathValue("name"), req.PathValue("id"))
}

// deviceName returns the name of the device with this name or ID, or else what it was given.
func (s *Server) deviceName(nameOrID string) string {
	if device, err := s.Devices.Find(nameOrID); err == nil {
		return device.Name
	}
	return nameOrID
}

func (s *Server) serve(r route, w http.ResponseWriter, req *http.Request) {
	c := &call{header: w.Header(), subject: s.subjectOf(req)}
	req = req.WithContext(context.WithValue(req.Context(), callKey{}, c))
	req.Body = http.MaxBytesReader(w, req.Body, r.maxBody)
	var result any
	var err error
	if c.holder, err = s.authorize(r.access, req); err == nil {
		result, err = r.handle(req)
	}
	regardless := context.WithoutCancel(req.Context()) // of a caller that hangs up
	if err == nil && r.access.publishes {
		err = s.Share(regardless)
	}
	if r.access.action != "" && c.holder.Role != "" {
		entry := api.Entry{Actor: c.holder.Name, Action: r.access.action, Subject: c.subject, Detail: c.detail}
		if err != nil {
			entry.Refusal = err.Error()
		}
		if err := s.DB.Audit(regardless, entry); err != nil {
			s.Log.Error("cannot add to the audit log", "entry", entry, "error", err)
		}
	}
	if err != nil && statusOf(err) == http.StatusInternalServerError {
		s.Log.Error("a request failed", "route", r.pattern, "error", err)
	}
	answer(w, result, err)
}

func answer(w http.ResponseWriter, result any, err error) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	if err != nil {
		w.WriteHeader(statusOf(err))
		result = jsonhttp.Refusal{Message: err.Error()}
	}
	_ = plaintext.NewJSONEncoder(w).Encode(result) // fails only if the caller has gone
}

// page reads the parameters of a list that goes from newest to oldest.
func page(req *http.Request) (before int64, limit int, err error) {
	before, beforeErr := strconv.ParseInt(cmp.Or(req.FormValue("before"), "0"), 10, 64)
	limit, limitErr := strconv.Atoi(cmp.Or(req.FormValue("limit"), strconv.Itoa(defaultPage)))
	if beforeErr != nil || limitErr != nil || limit < 1 || limit > maxPage {
		return 0, 0, badRequest(fmt.Errorf("before must be an ID, and limit from 1 to %d", maxPage))
	}
	return before, limit, nil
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
	case errors.Is(err, api.ErrInvalid):
		return http.StatusBadRequest
	case errors.Is(err, api.ErrConflict), errors.Is(err, store.ErrNameTaken), errors.Is(err, store.ErrLastOperator):
		return http.StatusConflict
	case errors.Is(err, api.ErrUnknown), errors.Is(err, store.ErrNoHolder):
		return http.StatusNotFound
	}
	return http.StatusInternalServerError
}
