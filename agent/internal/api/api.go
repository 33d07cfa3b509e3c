// Package api is the HTTP that a device's socket speaks.
package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"edged/agent/internal/events"
	"edged/agent/internal/serving"
	"edged/agent/internal/worker"
	"edged/engine"
	"edged/internal/task"
)

const (
	maxBodyBytes    = 64 << 20 // also bounds a request's tensors once decoded
	maxHeldBytes    = 4 * maxBodyBytes
	maxHeaderBytes  = 64 << 10
	maxTensors      = 256
	maxRank         = 16
	transferTimeout = 30 * time.Second // for a request to arrive, and for its answer to be taken
	idleTimeout     = 10 * time.Minute
)

// Config is what a server answers from.
type Config struct {
	Models *serving.Registry
	Events *events.Bus
	Status func() any // the answer at /v1/status
}

type server struct {
	models    *serving.Registry
	events    *events.Bus
	status    func() any
	held      *semaphore.Weighted // bytes of request bodies in memory; others wait
	listeners atomic.Int32
	stopping  context.Context // ends the answers that would never end by themselves
}

// NewServer returns a server for every route.
func NewServer(config Config) *http.Server {
	stopping, stop := context.WithCancel(context.Background())
	s := &server{models: config.Models, events: config.Events, status: config.Status,
		held: semaphore.NewWeighted(maxHeldBytes), stopping: stopping}
	server := &http.Server{Handler: s.mux(routes), ConnContext: rememberPeer,
		ReadHeaderTimeout: transferTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes}
	server.RegisterOnShutdown(stop)
	return server
}

func (s *server) adapt(needed access, handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		err := s.authorize(r, needed)
		if err == nil {
			err = handle(s, w, r)
		}
		if err == nil {
			return
		}
		code := statusCode(err)
		if code == http.StatusTooManyRequests || code == http.StatusServiceUnavailable {
			w.Header().Set("Retry-After", "1")
		}
		_ = http.NewResponseController(w).EnableFullDuplex()           // for discardBody
		_ = sendJSON(w, code, map[string]string{"error": err.Error()}) // text always encodes
		discardBody(w, r)
	}
}

// refusal is an error that knows its status code.
type refusal struct {
	code int
	error
}

func refuse(code int, format string, args ...any) error {
	return refusal{code, fmt.Errorf(format, args...)}
}

func statusCode(err error) int {
	var known refusal
	switch {
	case errors.As(err, &known):
		return known.code
	case errors.Is(err, worker.ErrUnavailable):
		return http.StatusServiceUnavailable
	case errors.Is(err, engine.ErrInput), errors.Is(err, task.ErrImage):
		return http.StatusBadRequest
	case errors.Is(err, serving.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, task.ErrImageSize):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, serving.ErrBusy):
		return http.StatusTooManyRequests
	}
	return http.StatusInternalServerError
}

func sendJSON(w http.ResponseWriter, code int, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	send(w, code, append(body, '\n'))
	return nil
}

// send ignores write errors, since nobody is left to tell.
func send(w http.ResponseWriter, code int, parts ...[]byte) {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	w.Header().Set("Content-Type", cmp.Or(w.Header().Get("Content-Type"), "application/json"))
	w.Header().Set("Content-Length", strconv.Itoa(size))
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(transferTimeout))
	w.WriteHeader(code)
	for _, part := range parts {
		_, _ = w.Write(part)
	}
}
