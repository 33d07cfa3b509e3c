package api

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	// How long a caller that has connected gets to send its request, once the daemon is stopping.
	firstRequestPatience = time.Second
	drainPoll            = 5 * time.Millisecond
)

// Server answers on any number of listeners.
type Server struct {
	*http.Server
	*server
	onSocket, onPort *connectionPool
	unheard          sync.Map // connections that have yet to send a request
}

func newServer(handlers *server, table []route) *Server {
	s := &Server{server: handlers, onSocket: newConnectionPool(maxSocketConnections, 2), onPort: newConnectionPool(maxPortConnections, 4)}
	s.Server = &http.Server{Handler: handlers.mux(table), ConnContext: rememberConnection, ConnState: s.track,
		ReadTimeout: transferTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes}
	return s
}

// Serve answers on listener until it is closed.
func (s *Server) Serve(listener net.Listener) error {
	if port, ok := listener.(*Port); ok {
		return s.Server.Serve(pooledListener{listener, s.onPort, port})
	}
	return s.Server.Serve(pooledListener{listener, s.onSocket, nil})
}

func (s *Server) track(conn net.Conn, state http.ConnState) {
	if state == http.StateActive || state == http.StateIdle {
		conn.(*connection).await()
	}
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
