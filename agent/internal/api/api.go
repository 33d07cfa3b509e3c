// Package api is the HTTP that a device's socket speaks.
package api

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"edged/agent/internal/events"
	"edged/agent/internal/metrics"
	"edged/agent/internal/serving"
	"edged/internal/fair"
)

const (
	maxBodyBytes    = 64 << 20 // also bounds a request's tensors once decoded
	maxHeldBytes    = 4 * maxBodyBytes
	maxModelBytes   = maxHeldBytes - maxBodyBytes // one model's flood leaves room for any other request
	maxUnread       = 128                         // requests to one model that wait for memory
	maxHeaderBytes  = 64 << 10
	maxTensors      = 256
	maxRank         = 16
	transferTimeout = 30 * time.Second // for a request to arrive, and for its answer to be taken
	idleTimeout     = 10 * time.Minute
)

// Config is what a server answers from.
type Config struct {
	Models  *serving.Registry
	Events  *events.Bus
	Status  func() any                      // the answer at /v1/status
	Metrics func(*metrics.Page)             // if set, adds the device's own figures to /metrics
	Import  func(io.Reader) (any, error)    // if set, installs a bundle
	Wrap    func(http.Handler) http.Handler // if set, surrounds the routes that run a model
}

type server struct {
	config    Config
	models    *serving.Registry
	began     time.Time
	bodies    fair.Queue // bytes of request bodies in memory, by model
	traffic   traffic
	listeners atomic.Int32
	stopping  context.Context // ends the answers that would never end by themselves
}

// NewServer returns a server for every route.
func NewServer(config Config) *Server {
	stopping, stop := context.WithCancel(context.Background())
	s := &server{config: config, models: config.Models, began: time.Now(), stopping: stopping,
		bodies: fair.Queue{Capacity: maxHeldBytes, Share: maxModelBytes, Waiting: maxUnread}}
	server := &Server{Server: &http.Server{Handler: s.mux(routes), ConnContext: rememberCaller,
		ReadHeaderTimeout: transferTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes}}
	server.ConnState = server.track
	server.RegisterOnShutdown(stop)
	return server
}

// adapt checks the caller's access, runs the route, and turns its error into an answer.
func (s *server) adapt(route route) http.HandlerFunc {
	var handle http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		code := http.StatusOK
		if err := route.handle(s, w, r); err != nil {
			code = statusCode(err)
			defer sendError(w, r, route, err)
		}
		s.traffic.countAnswer(route.path, code)
	})
	if route.runsModel() && s.config.Wrap != nil {
		handle = s.config.Wrap(handle)
	}
	return func(w http.ResponseWriter, r *http.Request) {
		if err := callerOf(r).may(r, route.access); err != nil {
			s.traffic.countAnswer(route.path, statusCode(err))
			sendError(w, r, route, err)
			return
		}
		handle.ServeHTTP(w, r)
	}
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
