// Package api is the HTTP that a device's socket speaks.
package api

import (
	"context"
	"io"
	"net/http"
	"time"

	"edged/agent/internal/events"
	"edged/agent/internal/metrics"
	"edged/agent/internal/serving"
)

const (
	maxBodyBytes    = 64 << 20 // also bounds a request's tensors once decoded
	maxHeaderBytes  = 64 << 10
	maxTensors      = 256
	maxRank         = 16
	transferTimeout = 30 * time.Second // for a request to arrive, and for its answer to be taken
	idleTimeout     = 10 * time.Minute
)

// Handler answers a request whose body has arrived. It must keep no part of the body.
type Handler = func(w http.ResponseWriter, r *http.Request, body []byte)

// Config is what a server answers from.
type Config struct {
	Models  *serving.Registry
	Events  *events.Bus
	Status  func() any                                      // the answer at /v1/status
	Metrics func(*metrics.Page)                             // if set, adds the device's own figures to /metrics
	Import  func(_ io.Reader, anyAnswers bool) (any, error) // if set, installs a bundle
	Wrap    func(Handler) Handler                           // if set, surrounds the routes that run a model
}

type server struct {
	config   Config
	models   *serving.Registry
	began    time.Time
	requests *budget // for bodies, and what is decoded from them
	answers  *budget // for outputs that callers have yet to read
	sweeper  sweeper
	traffic  traffic
	stopping context.Context // ends the answers that would never end by themselves
}

// NewServer returns a server for every route.
func NewServer(config Config) *Server {
	stopping, stop := context.WithCancel(context.Background())
	s := &server{config: config, models: config.Models, began: time.Now(), stopping: stopping, requests: newRequestBudget(), answers: newAnswerBudget()}
	s.sweeper.inUse = s.memoryInUse
	server := newServer(s, routes)
	server.RegisterOnShutdown(stop)
	return server
}

func (s *server) memoryInUse() int64 {
	requests, _ := s.requests.Load()
	answers, _ := s.answers.Load()
	return requests + answers
}

// adapt checks the caller's access, runs the route, and turns its error into an answer.
func (s *server) adapt(route route) http.HandlerFunc {
	fail := func(w http.ResponseWriter, r *http.Request, err error) {
		s.traffic.countAnswer(route.path, statusCode(err))
		sendError(w, r, route, err)
	}
	handle := func(w http.ResponseWriter, r *http.Request, _ []byte) {
		if err := route.handle(s, w, r); err != nil {
			fail(w, r, err)
			return
		}
		s.traffic.countAnswer(route.path, http.StatusOK)
	}
	runsModel := route.runsModel()
	if runsModel && s.config.Wrap != nil {
		handle = s.config.Wrap(handle)
	}
	return func(w http.ResponseWriter, r *http.Request) {
		err := connectionOf(r).may(r, route.access)
		if err == nil && route.takesNoQuery() {
			err = checkQuery(r)
		}
		if err == nil && runsModel {
			err = s.runModel(w, r, route, handle)
		} else if err == nil {
			handle(w, r, nil)
		}
		if err != nil {
			fail(w, r, err)
		}
	}
}
