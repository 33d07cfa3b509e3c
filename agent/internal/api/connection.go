package api

import (
	"errors"
	"net"
	"os"
	"sync/atomic"
	"time"
)

const (
	// A caller that moves fewer bytes in a second than this falls behind.
	expectedRate = 8 << 20
	// A transfer is timed in pieces of this size, so that a large one that keeps up never looks stalled.
	pieceBytes = 1 << 20
)

var epoch = time.Now()

// clock is monotonic, never zero, and fits an atomic integer.
func clock() time.Duration { return time.Since(epoch) + time.Nanosecond }

// connection knows whether the daemon is waiting for its caller, and for how long.
// That decides who gives way when descriptors or memory run short.
type connection struct {
	net.Conn
	caller
	pool *connectionPool

	// waitingSince is the clock when the caller began to keep the daemon waiting, or zero while the daemon works for it.
	waitingSince atomic.Int64
	// lag is how far the current request's transfers are behind expectedRate. It belongs to the handler's goroutine.
	lag time.Duration
	// softDeadline makes a read that passes its deadline return nothing, where net/http would end the connection.
	softDeadline atomic.Bool
}

// await notes that the next move is the caller's.
func (c *connection) await() {
	c.lag = 0
	c.waitingSince.Store(int64(clock()))
}

// work notes that the next move is the daemon's.
func (c *connection) work() { c.waitingSince.Store(0) }

// waited reports whether the daemon is waiting for the caller, and for how long it has.
func (c *connection) waited() (time.Duration, bool) {
	since := time.Duration(c.waitingSince.Load())
	return clock() - since, since != 0
}

// transfer moves up to one piece of data, and counts the time against the caller.
func (c *connection) transfer(move func([]byte) (int, error), data []byte) (int, error) {
	since := clock() - c.lag
	before := c.waitingSince.Swap(int64(since))
	n, err := move(data[:min(len(data), pieceBytes)])
	c.waitingSince.Store(before)
	c.lag = max(0, clock()-since-time.Duration(n)*time.Second/expectedRate)
	return n, err
}

// Read is not timed, since net/http also reads while the daemon works, to notice a hang-up.
func (c *connection) Read(into []byte) (int, error) {
	n, err := c.Conn.Read(into)
	if err != nil && c.softDeadline.Load() && errors.Is(err, os.ErrDeadlineExceeded) {
		return n, nil
	}
	return n, err
}

func (c *connection) Write(data []byte) (written int, err error) {
	for written < len(data) && err == nil {
		var n int
		n, err = c.transfer(c.Conn.Write, data[written:])
		written += n
	}
	return written, err
}

// CloseWrite lets a refusal reach a caller that is still sending.
func (c *connection) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return nil
}

func (c *connection) Close() error {
	c.pool.remove(c)
	return c.Conn.Close()
}
