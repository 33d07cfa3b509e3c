package api

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"

	"edged/agent/internal/brisk"
)

const (
	// How long a caller that has connected gets to send its request, once the daemon is stopping.
	firstRequestPatience = time.Second
	drainPoll            = 5 * time.Millisecond
)

// Server answers on any number of listeners.
type Server struct {
	*http.Server
	unheard sync.Map // connections that have yet to send a request
}

// Serve answers on listener until it is closed.
func (s *Server) Serve(listener net.Listener) error {
	return s.Server.Serve(brisk.Listener{Listener: listener})
}

func (s *Server) track(conn net.Conn, state http.ConnState) {
	if state == http.StateNew {
		s.unheard.Store(conn, nil)
	} else {
		s.unheard.Delete(conn)
	}
}

// Drain closes listener, and waits for the answers to all who had connected.
// Shutdown alone would drop a request that it had accepted but not yet read.
func (s *Server) Drain(ctx context.Context, listener net.Listener) error {
	_ = listener.Close() // it may be closed already
	for began, waiting := time.Now(), true; waiting && time.Since(began) < firstRequestPatience; {
		time.Sleep(drainPoll)
		waiting = false
		for range s.unheard.Range {
			waiting = true
		}
	}
	time.Sleep(drainPoll) // a request that was just read reaches its handler
	return s.Shutdown(ctx)
}
