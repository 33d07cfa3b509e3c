package web

import (
	"bufio"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"time"
)

// tlsHandshake is the first byte that a TLS client sends, and that no HTTP request starts with.
const tlsHandshake = 0x16

// Listen takes TLS and plain HTTP on one port, so that a browser on the controller's own
// machine needs no certificate. Use it with RequireTLS, which turns the rest away.
func Listen(inner net.Listener, config *tls.Config, patience time.Duration) net.Listener {
	l := &listener{Listener: inner, config: config, patience: patience, ready: make(chan accepted), closed: make(chan struct{})}
	go l.run()
	return l
}

type listener struct {
	net.Listener
	config   *tls.Config
	patience time.Duration
	ready    chan accepted
	closed   chan struct{}
	closing  sync.Once
}

type accepted struct {
	conn net.Conn
	err  error
}

func (l *listener) run() {
	for {
		if conn, err := l.Listener.Accept(); err == nil {
			go l.sort(conn)
		} else if !l.offer(accepted{err: err}) {
			return
		}
	}
}

func (l *listener) offer(a accepted) bool {
	select {
	case l.ready <- a:
		return true
	case <-l.closed:
		return false
	}
}

func (l *listener) sort(raw net.Conn) {
	in := bufio.NewReaderSize(raw, 16)
	_ = raw.SetReadDeadline(time.Now().Add(l.patience)) // a connection that cannot take it fails the Peek
	first, err := in.Peek(1)
	_ = raw.SetReadDeadline(time.Time{})
	var conn net.Conn = peeked{raw, in}
	if err == nil && first[0] == tlsHandshake {
		conn = tls.Server(conn, l.config)
	}
	if err != nil || !l.offer(accepted{conn: conn}) {
		_ = raw.Close()
	}
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case a := <-l.ready:
		return a.conn, a.err
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.closing.Do(func() { close(l.closed) })
	return l.Listener.Close()
}

type peeked struct {
	net.Conn
	in *bufio.Reader
}

func (p peeked) Read(into []byte) (int, error) { return p.in.Read(into) }

// RequireTLS refuses plain HTTP from other machines.
func RequireTLS(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if host, _, _ := net.SplitHostPort(req.RemoteAddr); req.TLS == nil && !net.ParseIP(host).IsLoopback() {
			http.Error(w, "Plain HTTP is only for the controller's own machine. Use https:// instead.", http.StatusBadRequest)
			return
		}
		next.ServeHTTP(w, req)
	})
}
