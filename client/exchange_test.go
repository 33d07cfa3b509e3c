package client

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

// serve returns a client of handler, the server, and its count of connections.
func serve(t *testing.T, handler http.HandlerFunc) (*Client, *httptest.Server, *atomic.Int32) {
	server, connections := httptest.NewUnstartedServer(handler), new(atomic.Int32)
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	c := NewTCP(server.Listener.Addr().String(), "secret")
	t.Cleanup(server.Close)
	t.Cleanup(c.Close)
	return c, server, connections
}

func TestAConnectionIsKeptAndReplacedOnceStale(t *testing.T) {
	c, server, connections := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
	})
	for round := range int32(3) {
		for range 3 {
			if _, got, err := c.call(t.Context(), http.MethodPost, "/", nil, []byte("ab"), nil, []byte("c")); string(got) != "abc" || err != nil {
				t.Fatalf("got %q, %v", got, err)
			}
		}
		if connections.Load() != round+1 {
			t.Errorf("%d connections in %d rounds", connections.Load(), round+1)
		}
		server.CloseClientConnections()
	}
}

func TestAHangUpOnANewConnectionIsNotRepeated(t *testing.T) {
	c, _, connections := serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	if _, err := c.get(t.Context(), "/"); err == nil || !strings.Contains(err.Error(), "hung up") || connections.Load() != 1 {
		t.Errorf("got %v after %d connections", err, connections.Load())
	}
}

func TestARefusalIsHeardBeforeTheBodyIsAllSent(t *testing.T) {
	c, _, _ := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"error": "too large"}`, http.StatusRequestEntityTooLarge)
	})
	var refusal *Error
	if _, _, err := c.call(t.Context(), http.MethodPost, "/", nil, make([]byte, 64<<20)); !errors.As(err, &refusal) || refusal.Message != "too large" {
		t.Errorf("got %v", err)
	}
}

func TestCancellingHangsUp(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	noticed := make(chan struct{})
	c, _, _ := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
		close(noticed)
	})
	if _, err := c.get(ctx, "/"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	<-noticed
}

func TestTextStaysInItsHeaderAndItsPath(t *testing.T) {
	const text = "a b\r\nEdged-Local-Only: 1"
	var path, added atomic.Value
	c, _, _ := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		path.Store(r.URL.Path)
		added.Store(r.Header.Get("Edged-Local-Only"))
	})
	if err := c.Ready(WithLowestVariant(t.Context(), text), text); err != nil || path.Load() != "/v2/models/"+text+"/ready" || added.Load() != "" {
		t.Errorf("got the path %q and the header %q: %v", path.Load(), added.Load(), err)
	}
}
