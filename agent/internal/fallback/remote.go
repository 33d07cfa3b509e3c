package fallback

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"edged/agent/internal/config"
	"edged/agent/internal/redact"
	"edged/agent/internal/serving"
	"edged/internal/plaintext"
)

const (
	// An answer is held back up to this size, in case the remote fails. The rest passes straight through.
	maxHeldBytes  = 4 << 20
	maxTokenBytes = 16 << 10
	maxForwarded  = 16 // at once

	firstRest, longestRest = time.Second, 30 * time.Second // after the remote could not be reached

	// With any value, this keeps a request on the device. It also stops two devices passing one back and forth.
	localHeader = "Edged-Local-Only"
)

// remote follows no redirect, since the data may go only where the device's owner said.
type remote struct {
	mu        sync.Mutex
	transport *http.Transport
	forwarded int
	rest      time.Duration
	restUntil time.Time
	failure   error
}

func (c *Chain) fromRemote(w http.ResponseWriter, r *http.Request, body []byte, settings config.Fallback, began time.Time) error {
	if r.Header.Get(localHeader) != "" {
		return errors.New("the request may not leave the device")
	}
	lent := &loan{body: body}
	defer lent.end()
	request, cancel, err := forward(r, lent, settings, began)
	if err != nil {
		return fmt.Errorf("the remote endpoint was not asked: %w", err)
	}
	defer cancel()
	err = c.askInSpace(request, r.URL.Path, settings.Remote, c.Local(r), func(a answer) {
		c.tell("remote", "sending requests to "+redact.Address(settings.Remote)+", since the model could not answer them")
		a.send(w)
	})
	if err != nil {
		err = fmt.Errorf("the remote endpoint failed too: %w", err)
		if r.Context().Err() == nil {
			c.tell("failed", err.Error())
		}
	}
	return err
}

// forward copies a request without its caller's credentials.
func forward(r *http.Request, body *loan, settings config.Fallback, began time.Time) (*http.Request, context.CancelFunc, error) {
	header, timeout := http.Header{localHeader: {"true"}}, settings.RemoteTimeout
	for _, name := range meaningful {
		header[name] = r.Header[name]
	}
	if allowed, _ := serving.ParseDeadline(r.Header.Get(serving.DeadlineHeader)); allowed > 0 {
		if timeout = min(timeout, allowed-time.Since(began)); timeout < time.Millisecond {
			return nil, nil, errors.New("no time is left")
		}
		header.Set(serving.DeadlineHeader, fmt.Sprintf("%dms", timeout.Milliseconds()))
	}
	if settings.RemoteTokenFile != "" {
		token, err := plaintext.ReadFile(settings.RemoteTokenFile, maxTokenBytes)
		if err != nil {
			return nil, nil, fmt.Errorf("read its token: %w", err)
		}
		header.Set("Authorization", "Bearer "+strings.TrimSpace(string(plaintext.UTF8(token))))
	}
	request, err := http.NewRequest(r.Method, settings.Remote+r.URL.RequestURI(), nil)
	if err != nil {
		return nil, nil, err
	}
	request.Header = header
	body.attach(request)
	cause := errSilent
	if timeout < settings.RemoteTimeout {
		cause = errors.New("it did not answer within the request's deadline")
	}
	ctx, cancel := context.WithTimeoutCause(r.Context(), timeout, cause)
	return request.WithContext(ctx), cancel, nil
}

var errSilent = errors.New("it did not answer within remote_timeout")

// ask keeps its place among those forwarded until deliver returns, which bounds the answers in memory.
func (m *remote) ask(request *http.Request, deliver func(answer) error) error {
	if err := m.enter(); err != nil {
		return err
	}
	defer m.leave()
	response, err := m.transport.RoundTrip(request)
	var body []byte
	if err == nil {
		defer response.Body.Close()
		body, err = io.ReadAll(io.LimitReader(response.Body, maxHeldBytes))
	}
	cause := context.Cause(request.Context())
	if err != nil && !errors.Is(err, cause) {
		err = redact.HTTPError(err)
	}
	// One caller's haste or hang-up says nothing about the remote.
	m.note(err, cause == nil || errors.Is(cause, errSilent))
	switch {
	case err != nil:
		return err
	case response.StatusCode != http.StatusOK:
		return fmt.Errorf("it answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	header := http.Header{markHeader: {"remote"}}
	for name, values := range response.Header {
		if slices.Contains(meaningful, name) || name == spaceHeader {
			header[name] = values
		}
	}
	for _, name := range []string{versionHeader, "Edged-Variant", "Edged-Backend"} { // another server has none
		header.Set(name, cmp.Or(response.Header.Get(name), "unknown"))
	}
	a := answer{code: http.StatusOK, header: header, body: body}
	if len(body) == maxHeldBytes {
		a.rest = response.Body
	}
	return deliver(a)
}

func (m *remote) enter() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case time.Now().Before(m.restUntil):
		return m.failure
	case m.forwarded == maxForwarded:
		return fmt.Errorf("it already has %d requests from this device", maxForwarded)
	case m.transport == nil:
		m.transport = &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: maxForwarded, IdleConnTimeout: time.Minute}
	}
	m.forwarded++
	return nil
}

func (m *remote) leave() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.forwarded--
}

// note rests a remote that could not be reached.
func (m *remote) note(failure error, telling bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if failure == nil {
		m.rest = 0
	} else if telling && time.Now().After(m.restUntil) {
		m.rest = min(max(2*m.rest, firstRest), longestRest)
		m.restUntil, m.failure = time.Now().Add(m.rest), failure
	}
}
