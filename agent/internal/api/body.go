package api

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"edged/agent/internal/serving"
)

const discardTimeout = 2 * time.Second

var errBodyTooLarge = refuse(http.StatusRequestEntityTooLarge,
	"the request is larger than the limit of %d MiB: send less at once, and tensors as binary", maxBodyBytes>>20)

// withBody takes a place in the queue of the model in the path, then memory for the body, and calls use.
func (s *server) withBody(w http.ResponseWriter, r *http.Request, use func(*serving.Lease, []byte) error) error {
	if err := checkBody(r); err != nil {
		return err
	}
	lease, err := s.lease(r, r.PathValue("name"), r.PathValue("version"))
	if err != nil {
		return err
	}
	defer lease.Done()
	return s.holdBody(w, r, func(body []byte) error { return use(lease, body) })
}

// withNamingBody is withBody for a route whose body names the model, which parse returns.
func (s *server) withNamingBody(w http.ResponseWriter, r *http.Request, parse func([]byte) (string, error), use func(*serving.Lease) error) error {
	if err := checkBody(r); err != nil {
		return err
	}
	return s.holdBody(w, r, func(body []byte) error {
		name, err := parse(body)
		if err != nil {
			return err
		}
		lease, err := s.lease(r, name, "")
		if err != nil {
			return err
		}
		defer lease.Done()
		return use(lease)
	})
}

func checkBody(r *http.Request) error {
	if r.ContentLength > maxBodyBytes {
		return errBodyTooLarge
	}
	if coding := r.Header.Get("Content-Encoding"); coding != "" && !strings.EqualFold(coding, "identity") {
		return refuse(http.StatusUnsupportedMediaType, "Content-Encoding %.40q is not supported: send the body uncompressed", coding)
	}
	return nil
}

func (s *server) holdBody(w http.ResponseWriter, r *http.Request, use func([]byte) error) error {
	reserved := r.ContentLength
	if reserved < 0 {
		reserved = maxBodyBytes
	}
	if err := s.held.Acquire(r.Context(), reserved); err != nil {
		return err
	}
	defer func() { s.held.Release(reserved) }()
	body, err := readBody(w, r)
	if err != nil {
		return err
	}
	s.held.Release(reserved - int64(len(body)))
	reserved = int64(len(body))
	return use(body)
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	conn := http.NewResponseController(w)
	_ = conn.SetReadDeadline(time.Now().Add(transferTimeout)) // a closed connection fails the read too
	body := bytes.NewBuffer(make([]byte, 0, max(r.ContentLength, 0)+bytes.MinRead))
	_, err := body.ReadFrom(io.LimitReader(r.Body, maxBodyBytes+1))
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, refuse(http.StatusRequestTimeout, "the body did not arrive within %s: check Content-Length", transferTimeout)
	case err != nil:
		return nil, serving.BadInput("read the body: %w", err)
	case body.Len() > maxBodyBytes:
		return nil, errBodyTooLarge
	}
	_ = conn.SetReadDeadline(time.Time{}) // or it would cancel a request that waits its turn
	return body.Bytes(), nil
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
