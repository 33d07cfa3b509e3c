package web

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/archive"
	"edged/fleet/internal/selector"
	"edged/internal/protocol/enroll"
)

func (s *Server) token(req *http.Request, request api.TokenRequest) (any, error) {
	if err := request.Check(); err != nil {
		return nil, badRequest(err)
	}
	secret := make([]byte, enroll.SecretBytes)
	_, _ = rand.Read(secret) // never fails
	expires := time.Now().Add(time.Duration(request.LifetimeSeconds) * time.Second)
	describe(req, fmt.Sprintf("%.*x", enroll.TokenIDBytes, sha256.Sum256(secret)), fmt.Sprintf("uses: %d, until %s", request.Uses, expires.UTC().Format(time.RFC3339)))
	return api.TokenResponse{Secret: secret, Addresses: s.Folder.Addresses(s.Folder.HTTP)}, s.DB.AddToken(req.Context(), secret, request.Uses, expires)
}

func (s *Server) devices(req *http.Request) (any, error) {
	where, err := selector.Parse(req.FormValue("where"))
	if err != nil {
		return nil, badRequest(err)
	}
	return s.Fleet.Devices(where), nil
}

func (s *Server) device(req *http.Request) (any, error) {
	return s.Fleet.Device(req.PathValue("name"))
}

func (s *Server) samples(req *http.Request) (any, error) {
	device, err := s.Fleet.Device(req.PathValue("name"))
	if err != nil {
		return nil, err
	}
	since, sinceErr := time.ParseDuration(cmp.Or(req.FormValue("since"), "1h"))
	step, stepErr := time.ParseDuration(cmp.Or(req.FormValue("step"), "0"))
	if sinceErr != nil || stepErr != nil || since <= 0 || step < 0 {
		return nil, badRequest(errors.New("since and step are lengths of time, such as 24h and 5m"))
	}
	samples, err := s.Archive.Read(req.Context(), device.ID, time.Now().Add(-since), time.Now())
	if step > 0 {
		samples = archive.Thin(samples, step)
	}
	return samples, err
}

func (s *Server) label(req *http.Request, request api.Labels) (any, error) {
	var changes []string
	for _, key := range slices.Sorted(maps.Keys(request.Labels)) {
		changes = append(changes, key+"="+request.Labels[key])
	}
	describe(req, cmp.Or(s.deviceName(request.Device), request.Where), strings.Join(changes, ", "))
	changed, err := s.Coordinator.Label(req.Context(), request)
	return api.Changed{Devices: changed}, err
}

func (s *Server) remove(req *http.Request) (any, error) {
	keepTokens, err := strconv.ParseBool(cmp.Or(req.FormValue("keep_tokens"), "false"))
	if err != nil {
		return nil, badRequest(errors.New("keep_tokens is true or false"))
	}
	removal, err := s.Coordinator.Remove(req.Context(), req.PathValue("name"), keepTokens)
	if err != nil {
		return nil, err
	}
	if err := s.Folder.SaveRemoved(context.WithoutCancel(req.Context()), s.DB); err != nil {
		s.Log.Error("cannot list a removed device in the folder, so a restore could bring it back", "id", removal.ID, "error", err)
	}
	detail := "ID " + removal.ID
	for _, token := range removal.Tokens {
		if removal.TokensClosed {
			detail += ", closed token " + token.ID
		} else {
			detail += ", left token " + token.ID + " open"
		}
	}
	describe(req, callOf(req).subject, detail)
	if err := s.Evict(removal.ID); err != nil {
		s.Log.Warn("cannot disconnect a removed device, whose messages are ignored from now on", "id", removal.ID, "error", err)
	}
	return removal, nil
}
