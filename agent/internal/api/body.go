package api

import (
	"errors"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"edged/agent/internal/serving"
)

const (
	discardTimeout = 2 * time.Second
	// A body's memory starts at no more than this, and doubles each time it is full.
	firstBufferBytes = 16 << 10
)

var (
	errBodyTooLarge = refuse(http.StatusRequestEntityTooLarge,
		"the request is larger than the limit of %d MiB: send less at once, and tensors as binary", maxBodyBytes>>20)
	errBodyLate = refuse(http.StatusRequestTimeout, "the body did not arrive within %s: check Content-Length", transferTimeout)
	errBodySlow = refuse(http.StatusRequestTimeout, "the body arrived too slowly while other requests waited for its memory: send it without pauses")
)

func (c *call) errTooLarge() error {
	if c.bodyLimit == maxTextBytes {
		return errTextTooLarge
	}
	return errBodyTooLarge
}

// binaryTensorsAt finds the tensors of an inference whose body is large, and holds them as the worker takes them.
func binaryTensorsAt(r *http.Request) (offset int, ok bool) {
	offset, err := strconv.Atoi(r.Header.Get(headerLength))
	return offset, err == nil && r.ContentLength >= bufferStep/2 && r.Header.Get("Content-Encoding") == "" && strings.HasSuffix(r.Pattern, "/infer")
}

// receive reads the body into c.sent.
func (c *call) receive(w http.ResponseWriter, r *http.Request) error {
	if r.ContentLength > c.bodyLimit {
		return c.errTooLarge()
	}
	if _, err := inflaterFor(r); err != nil {
		return err
	}
	intake, err := c.borrowIntake(r)
	if err != nil || r.ContentLength == 0 {
		return err
	}
	if intake != nil {
		err = c.receiveShared(r, intake)
	}
	if err == nil && int64(len(c.sent)) != r.ContentLength {
		err = c.receiveGrowing(r)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		w.Header().Set("Connection", "close") // net/http has cancelled all that would follow on it
		if c.requestMemory.evicted.Load() {
			return errBodySlow
		}
		return errBodyLate
	}
	return err
}

// readMore reads once into the spare capacity of c.sent, up to size in all, and reports whether the body has ended.
func (c *call) readMore(r *http.Request, size int) (ended bool, _ error) {
	n, err := c.conn.transfer(r.Body.Read, c.sent[len(c.sent):size])
	c.sent = c.sent[:len(c.sent)+n]
	switch {
	case int64(len(c.sent)) > c.bodyLimit:
		return false, c.errTooLarge()
	case errors.Is(err, io.EOF):
		return true, nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		return false, err
	case err != nil:
		return false, serving.BadInput("read the body: %w", err)
	}
	return int64(len(c.sent)) == r.ContentLength, nil
}

// receiveShared reads into a worker's intake for up to maxLag. A caller that takes longer goes on in memory of its own.
func (c *call) receiveShared(r *http.Request, intake []byte) error {
	deadline := time.Now().Add(maxLag)
	_ = c.conn.SetReadDeadline(deadline) // a closed connection fails the read too
	c.conn.softDeadline.Store(true)
	defer c.conn.softDeadline.Store(false)
	c.sent = intake[:0]
	for time.Now().Before(deadline) {
		ended, err := c.readMore(r, len(intake))
		if ended || err != nil {
			return err
		}
	}
	return nil
}

// receiveGrowing takes memory only as the body arrives: at most twice what has come so far.
// Once the body has ended, net/http clears the deadline.
func (c *call) receiveGrowing(r *http.Request) error {
	most := int(r.ContentLength)
	if most < 0 {
		most = int(c.bodyLimit) + 1
	}
	c.requestMemory.bodySize = int64(most)
	left := transferTimeout
	for {
		size := nextBufferSize(len(c.sent), most)
		if err := c.requestMemory.grow(r.Context(), c.lane, int64(size)-c.requestMemory.size); err != nil {
			return err
		}
		c.moveBody(size)
		deadline := time.Now().Add(left)     // waiting for memory is not the caller's fault
		_ = c.conn.SetReadDeadline(deadline) // a closed connection fails the read too
		for len(c.sent) < size {
			ended, err := c.readMore(r, size)
			if ended || err != nil {
				return err
			}
		}
		left = time.Until(deadline)
	}
}

// nextBufferSize halves down from most, so that the last buffer is no larger than the body.
func nextBufferSize(received, most int) int {
	size := most
	for size/2 > max(received, firstBufferBytes/2) {
		size = (size + 1) / 2
	}
	return size
}

func (c *call) moveBody(size int) {
	old := c.sent
	c.sent = append(newBuffer(size)[:0], old...)
	if c.returnIntake == nil {
		recycle(old)
		return
	}
	c.returnIntake()
	c.returnIntake = nil
}

// body is the request's body, decompressed.
func (c *call) body(r *http.Request) ([]byte, error) {
	inflater, _ := inflaterFor(r) // receive has refused the unknown
	if inflater == nil {
		return c.sent, nil
	}
	return inflater.inflate(c.sent, c.bodyLimit, func(size int64) error {
		if size > c.bodyLimit {
			return c.errTooLarge()
		}
		return c.reserve(r, int(size))
	})
}

// discardBody sends the refusal, then takes what the caller is still writing.
// Many clients read nothing until then, and would see only a broken pipe.
func discardBody(w http.ResponseWriter, r *http.Request) {
	conn := http.NewResponseController(w)
	if conn.Flush() == nil && conn.SetReadDeadline(time.Now().Add(discardTimeout)) == nil {
		if _, err := io.Copy(io.Discard, r.Body); err != nil {
			hangUp(conn)
		}
	}
}

// hangUp keeps the rest of an unread body from being taken for the next request.
func hangUp(conn *http.ResponseController) {
	if raw, _, err := conn.Hijack(); err == nil {
		_ = raw.Close()
	}
}
