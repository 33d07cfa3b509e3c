package api

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"edged/agent/internal/serving"
	"edged/internal/fair"
)

const (
	discardTimeout = 2 * time.Second
	hangUpPoll     = 100 * time.Millisecond
)

var errBodyTooLarge = refuse(http.StatusRequestEntityTooLarge,
	"the request is larger than the limit of %d MiB: send less at once, and tensors as binary", maxBodyBytes>>20)

// withBody takes a place in the queue of the model in the path, then memory for
// the body, and calls use, which must keep no part of the body.
func (s *server) withBody(w http.ResponseWriter, r *http.Request, use func(*serving.Lease, []byte) error) error {
	if err := checkBody(r); err != nil {
		return err
	}
	name := r.PathValue("name")
	return s.withLease(r, name, r.PathValue("version"), func(lease *serving.Lease) error {
		var lent []byte
		if tensorsAt, ok := binaryTensorsAt(r); ok {
			var done func()
			if lent, done = lease.Intake(int(r.ContentLength), tensorsAt); lent != nil {
				defer done()
			}
		}
		return s.holdBody(w, r, name, lent, func(body []byte) error { return use(lease, body) })
	})
}

// binaryTensorsAt finds the tensors of an inference whose body is large, and holds them as the worker takes them.
func binaryTensorsAt(r *http.Request) (offset int, ok bool) {
	offset, err := strconv.Atoi(r.Header.Get(headerLength))
	return offset, err == nil && r.ContentLength >= bufferStep/2 && r.Header.Get("Content-Encoding") == "" && strings.HasSuffix(r.Pattern, "/infer")
}

// withNamingBody is withBody for a route whose body names the model, which parse returns.
func (s *server) withNamingBody(w http.ResponseWriter, r *http.Request, parse func([]byte) (string, error), use func(*serving.Lease) error) error {
	if err := checkBody(r); err != nil {
		return err
	}
	return s.holdBody(w, r, r.Pattern, nil, func(body []byte) error {
		name, err := parse(body)
		if err != nil {
			return err
		}
		return s.withLease(r, name, "", use)
	})
}

func (s *server) withLease(r *http.Request, name, version string, use func(*serving.Lease) error) error {
	began := time.Now()
	lease, err := s.lease(r, name, version)
	if err != nil {
		return err
	}
	defer lease.Done()
	if err = use(lease); err == nil {
		s.traffic.timeRequest(name, time.Since(began))
	}
	return err
}

func checkBody(r *http.Request) error {
	if r.ContentLength > maxBodyBytes {
		return errBodyTooLarge
	}
	_, err := inflaterFor(r)
	return err
}

// holdBody reads the body into lent, or if that is nil into memory of its own.
func (s *server) holdBody(w http.ResponseWriter, r *http.Request, lane string, lent []byte, use func([]byte) error) error {
	reserved := r.ContentLength
	if reserved < 0 {
		reserved = maxBodyBytes
	}
	inflater, _ := inflaterFor(r) // checkBody has refused the unknown
	if inflater != nil {
		reserved += maxBodyBytes
	}
	claim, err := s.bodies.Join(lane, reserved)
	if err != nil {
		return refuse(http.StatusTooManyRequests, "%d requests already wait for memory: send fewer at once, and retry", maxUnread)
	}
	defer claim.Release()
	if err := awaitGrant(r, claim); err != nil {
		return err
	}
	body, err := readBody(w, r, lent)
	if err == nil && inflater != nil {
		body, err = inflater.inflate(body)
	}
	if err != nil {
		return err
	}
	claim.Shrink(int64(cap(body)))
	// After a failure, such as a hang-up, a worker may still be reading the body.
	if err = use(body); err == nil && lent == nil {
		recycle(body)
	}
	return err
}

func awaitGrant(r *http.Request, claim *fair.Claim) error {
	select {
	case <-claim.Granted(): // as it nearly always is, so set no timer
		return nil
	default:
	}
	for {
		select {
		case <-claim.Granted():
			return nil
		case <-r.Context().Done():
			return r.Context().Err()
		case <-time.After(hangUpPoll):
			if callerOf(r).hungUp() {
				return context.Canceled
			}
		}
	}
}

func readBody(w http.ResponseWriter, r *http.Request, lent []byte) (body []byte, err error) {
	conn := http.NewResponseController(w)
	_ = conn.SetReadDeadline(time.Now().Add(transferTimeout)) // a closed connection fails the read too
	if r.ContentLength >= 0 {
		if body = lent; body == nil {
			body = newBuffer(int(r.ContentLength))
		}
		_, err = io.ReadFull(r.Body, body)
	} else {
		body, err = io.ReadAll(io.LimitReader(r.Body, maxBodyBytes+1))
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, refuse(http.StatusRequestTimeout, "the body did not arrive within %s: check Content-Length", transferTimeout)
	case err != nil:
		return nil, serving.BadInput("read the body: %w", err)
	case len(body) > maxBodyBytes:
		return nil, errBodyTooLarge
	}
	_ = conn.SetReadDeadline(time.Time{}) // or it would cancel a request that waits its turn
	return body, nil
}

// A camera sends bodies of much the same size. Reusing their memory spares each
// the clearing, the page faults and its part of a collection.
const bufferStep = 64 << 10

var spareBuffers [128]sync.Pool // by capacity, in steps

func newBuffer(size int) []byte {
	steps := (size + bufferStep - 1) / bufferStep
	if size < bufferStep/2 || steps >= len(spareBuffers) {
		return make([]byte, size)
	}
	if spare, ok := spareBuffers[steps].Get().(*[]byte); ok {
		return (*spare)[:size]
	}
	return make([]byte, size, steps*bufferStep)
}

func recycle(buffer []byte) {
	if steps := cap(buffer) / bufferStep; steps > 0 && steps < len(spareBuffers) {
		spareBuffers[steps].Put(&buffer)
	}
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
