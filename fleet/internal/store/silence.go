package store

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// A large write goes in pieces of this size, each of which counts as a sign of life.
const writePiece = 64 << 10

// watchedConn closes itself when a read or write has waited too long for the server. Without that, a server
// that vanishes holds its callers until TCP gives up after 15 minutes, and one that freezes holds them for ever.
// Deadlines cannot do this, since pgx uses them for contexts.
type watchedConn struct {
	net.Conn
	patience time.Duration
	expired  atomic.Bool

	mu      sync.Mutex
	timer   *time.Timer
	waiting int // reads and writes in progress
}

func watchSilence(dial pgconn.DialFunc, patience time.Duration) pgconn.DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		c := &watchedConn{Conn: conn, patience: patience}
		c.timer = time.AfterFunc(patience, func() {
			c.expired.Store(true)
			_ = conn.Close() // the waiting call reports it
		})
		c.timer.Stop()
		return c, nil
	}
}

func (c *watchedConn) Read(into []byte) (int, error) { return c.watch(c.Conn.Read, into) }

func (c *watchedConn) Write(data []byte) (written int, err error) {
	for piece := range slices.Chunk(data, writePiece) {
		n, err := c.watch(c.Conn.Write, piece)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

func (c *watchedConn) watch(transfer func([]byte) (int, error), data []byte) (int, error) {
	c.addWaiting(1)
	defer c.addWaiting(-1)
	n, err := transfer(data)
	if err != nil && c.expired.Load() {
		return n, fmt.Errorf("PostgreSQL was silent for %s: %w", c.patience, err)
	}
	return n, err
}

func (c *watchedConn) addWaiting(change int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting += change
	if c.waiting == 0 {
		c.timer.Stop()
		return
	}
	c.timer.Reset(c.patience)
}
