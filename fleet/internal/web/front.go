package web

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync/atomic"
	"time"

	"edged/fleet/internal/metrics"
)

const (
	// A request waits this long for a leader, which is longer than an election takes.
	leaderPatience = 30 * time.Second
	leaderPoll     = 50 * time.Millisecond
	dialTimeout    = 2 * time.Second
	forwarded      = "Edged-Forwarded"
)

// Front answers for a controller whether or not it leads. One that stands by passes requests on to the leader.
type Front struct {
	standby   *Server
	leading   atomic.Pointer[http.Handler]
	transport *http.Transport
}

// NewFront uses only the database, authority and log of standby. peers verifies the other controllers.
func NewFront(standby *Server, peers *tls.Config) *Front {
	return &Front{standby: standby, transport: &http.Transport{
		DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext, TLSClientConfig: peers, TLSHandshakeTimeout: 5 * dialTimeout,
		IdleConnTimeout: time.Second, ResponseHeaderTimeout: 5 * time.Minute,
	}}
}

// Lead answers with handler until resign is called.
func (f *Front) Lead(handler http.Handler) (resign func()) {
	f.leading.Store(&handler)
	return func() { f.leading.Store(nil) }
}

func (f *Front) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	for deadline := time.Now().Add(leaderPatience); time.Now().Before(deadline) && req.Context().Err() == nil; time.Sleep(leaderPoll) {
		switch handler, shared := f.leading.Load(), f.standby.DB.Shared(); {
		case req.URL.Path == "/healthz":
			answer(w, map[string]bool{"leader": handler != nil}, nil)
		case handler != nil:
			(*handler).ServeHTTP(w, req)
		case shared && req.URL.Path == "/metrics":
			f.standby.guard(metrics.Source{}.Handler()).ServeHTTP(w, req)
		case !shared || req.Header.Get(forwarded) != "" || !f.forward(w, req):
			continue
		}
		return
	}
	unavailable(w, req, withStatus{errors.New("no controller leads the fleet: see their logs, and check the database"), http.StatusServiceUnavailable})
}

// unavailable gives a browser that has asked for a page something that it can read, and has it ask again.
func unavailable(w http.ResponseWriter, req *http.Request, err error) {
	if !strings.HasPrefix(req.Header.Get("Accept"), "text/html") {
		answer(w, nil, err)
		return
	}
	w.Header().Set("Refresh", "5")
	http.Error(w, "This page cannot be shown yet, and reloads by itself: "+err.Error(), statusOf(err))
}

// forward reports false if no leader is there, having sent nothing.
func (f *Front) forward(w http.ResponseWriter, req *http.Request) bool {
	soon, cancel := context.WithTimeout(req.Context(), dialTimeout)
	defer cancel()
	leader, err := f.standby.DB.Leader(soon)
	if err != nil {
		return false
	}
	probe, err := f.transport.DialContext(soon, "tcp", leader)
	if err != nil {
		return false
	}
	_ = probe.Close()
	(&httputil.ReverseProxy{
		Transport: f.transport,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "https", leader
			r.Out.Header.Set(forwarded, "1")
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			unavailable(w, req, withStatus{fmt.Errorf("the leading controller stopped answering (%w): try again", err), http.StatusBadGateway})
		},
	}).ServeHTTP(w, req)
	return true
}
