package mqttconn

import (
	"net"
	"sync"
	"time"
)

const (
	gatherFor   = 2 * time.Millisecond
	gatherBytes = 16 << 10 // one TLS record
)

// gatheredConn holds small packets back for a moment, so that a burst of them costs one write at this end and one read at the other.
type gatheredConn struct {
	net.Conn
	mu      sync.Mutex
	pending []byte
	err     error // of a write that was held back; the next one reports it
}

func (c *gatheredConn) Write(packet []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.pending)+len(packet) > gatherBytes {
		c.flush()
	}
	switch {
	case c.err != nil:
		return 0, c.err
	case len(packet) > gatherBytes:
		return c.send(packet)
	case len(c.pending) == 0:
		time.AfterFunc(gatherFor, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.flush()
		})
	}
	c.pending = append(c.pending, packet...)
	return len(packet), nil
}

func (c *gatheredConn) flush() {
	if len(c.pending) > 0 && c.err == nil {
		_, c.err = c.send(c.pending)
	}
	c.pending = c.pending[:0]
}

func (c *gatheredConn) send(data []byte) (int, error) {
	if err := c.Conn.SetWriteDeadline(time.Now().Add(ioTimeout)); err != nil {
		return 0, err
	}
	return c.Conn.Write(data)
}

// SetWriteDeadline does nothing, since paho's deadlines end before its packets are sent.
func (*gatheredConn) SetWriteDeadline(time.Time) error { return nil }
