package api

import (
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	"edged/agent/internal/rawconn"
)

const (
	// The socket may use half of the process's descriptors, and the port a quarter, up to these numbers.
	// Any local user can connect to a port, so its callers never displace the socket's.
	maxSocketConnections = 1024
	maxPortConnections   = 512

	// A connection gives way to a new one only once it has kept the daemon waiting this long.
	connectionGrace = 100 * time.Millisecond
)

// connectionPool bounds the open connections of one kind.
type connectionPool struct {
	limit int

	mu   sync.Mutex
	open []*connection // oldest first
}

// newConnectionPool allows most connections, or one descriptor in every part if that is fewer.
func newConnectionPool(most, part uint64) *connectionPool {
	var descriptors syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &descriptors) // fails only for an unknown resource
	return &connectionPool{limit: int(min(most, descriptors.Cur/part))}
}

// admit makes room for c if it must. It fails if the daemon is working for every caller.
func (p *connectionPool) admit(c *connection) bool {
	for !p.add(c) {
		victim, waited := p.chooseVictim()
		switch {
		case victim == nil:
			return p.add(c)
		case waited < connectionGrace:
			time.Sleep(connectionGrace - waited)
		default:
			_ = victim.Close() // its caller may have closed it already
		}
	}
	return true
}

func (p *connectionPool) add(c *connection) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.open) >= p.limit {
		return false
	}
	c.await()
	p.open = append(p.open, c)
	return true
}

func (p *connectionPool) remove(c *connection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.open, c); i >= 0 {
		p.open = slices.Delete(p.open, i, i+1)
	}
}

// chooseVictim looks at the process that keeps the most connections waiting, and takes the one that has waited longest.
// It spares the older half of them, which holds the connections that were in use before a leak began.
func (p *connectionPool) chooseVictim() (victim *connection, longest time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	byProcess := map[int32][]*connection{}
	var most []*connection
	for _, c := range p.open {
		if _, waiting := c.waited(); !waiting {
			continue
		}
		byProcess[c.process] = append(byProcess[c.process], c)
		if len(byProcess[c.process]) > len(most) {
			most = byProcess[c.process]
		}
	}
	for _, c := range most[len(most)/2:] {
		waited, waiting := c.waited()
		if !waiting { // it has only just begun a request
			waited = 0
		}
		if waited >= longest {
			victim = c
			longest = waited
		}
	}
	return victim, longest
}

// turnAway answers a caller for whom there is no room, without reading its request.
func (p *connectionPool) turnAway(c *connection) {
	defer c.Close()
	body := fmt.Sprintf(`{"error":"all %d connections have requests in progress: send fewer at once, and retry"}`+"\n", p.limit)
	_ = c.SetDeadline(time.Now().Add(connectionGrace)) // a closed connection fails the write too
	_, _ = fmt.Fprintf(c, "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nRetry-After: 1\r\n"+
		"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
	_, _ = io.Copy(io.Discard, c) // closing under a caller that is still writing would hide the answer
}

// pooledListener accepts only what its pool admits.
type pooledListener struct {
	net.Listener
	pool *connectionPool
	port *Port // nil on the socket
}

func (l pooledListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		c := &connection{Conn: rawconn.Wrap(conn), caller: identify(conn, l.port), pool: l.pool}
		if l.pool.admit(c) {
			return c, nil
		}
		l.pool.turnAway(c)
	}
}
