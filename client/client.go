// Package client talks to the edged daemon on the same device, through its Unix socket.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"time"
)

// Client is safe for concurrent use.
type Client struct {
	socket    string
	transport *http.Transport
}

// Origin says which release, variant and back end produced an answer.
type Origin struct {
	Version string `json:"version"`
	Variant string `json:"variant"`
	Backend string `json:"backend"`
}

// Error is the daemon's refusal of a request.
type Error struct {
	StatusCode int    // 429 and 503 are worth retrying
	Message    string `json:"error"`
}

func (e *Error) Error() string { return e.Message }

// New returns a client for the daemon at socket. An empty path means the
// user's own daemon if its socket exists, and otherwise the system's.
func New(socket string) *Client {
	c := &Client{socket: socket}
	c.transport = &http.Transport{DialContext: c.dial, MaxIdleConnsPerHost: 16, IdleConnTimeout: time.Minute}
	return c
}

// Close releases idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

func defaultSocket() string {
	base := os.Getenv("XDG_RUNTIME_DIR")
	if !filepath.IsAbs(base) {
		base = filepath.Join(os.Getenv("HOME"), ".local/state")
	}
	own := filepath.Join(base, "edged/edged.sock")
	if _, err := os.Stat(own); err == nil && os.Geteuid() != 0 {
		return own
	}
	return "/run/edged/edged.sock"
}

func (c *Client) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	socket := c.socket
	if socket == "" {
		socket = defaultSocket()
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("cannot reach edged: %w: join the group that owns the socket", err)
	} else if err != nil {
		return nil, fmt.Errorf("cannot reach edged: %w: start 'edged serve', or name the socket it listens on", err)
	}
	return conn, nil
}

// call returns the headers and body of a successful answer.
func (c *Client) call(ctx context.Context, method, path string, header http.Header, body []byte) (http.Header, []byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://edged"+path, bytes.NewReader(body))
	if err != nil {
		return nil, nil, err
	}
	request.Header = header
	// The empty key is not sent. It lets the transport repeat a request on a connection that went stale.
	request.Header["Idempotency-Key"] = nil
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, nil, fmt.Errorf("read edged's answer: %w", err)
	}
	if response.StatusCode != http.StatusOK {
		refusal := &Error{}
		if json.Unmarshal(answer, refusal) != nil || refusal.Message == "" {
			refusal.Message = "edged answered " + response.Status
		}
		refusal.StatusCode = response.StatusCode
		return nil, nil, refusal
	}
	return response.Header, answer, nil
}

func decode[T any](answer []byte) (*T, error) {
	value := new(T)
	if err := json.Unmarshal(answer, value); err != nil {
		return nil, fmt.Errorf("read edged's answer: %w", err)
	}
	return value, nil
}

// Prediction is what a model made of an image.
type Prediction struct {
	Model string `json:"model"`
	Origin
	Labels []Label `json:"labels"` // best first
}

// Label is one class, and how well the image fits it.
type Label struct {
	Label string  `json:"label"`
	Index int     `json:"index"`
	Score float32 `json:"score"`
}

// Predict sends a JPEG, PNG or WebP file to a model whose task is classify.
func (c *Client) Predict(ctx context.Context, model string, image []byte) (*Prediction, error) {
	_, answer, err := c.call(ctx, http.MethodPost, "/v1/models/"+url.PathEscape(model)+"/predict", http.Header{}, image)
	if err != nil {
		return nil, err
	}
	return decode[Prediction](answer)
}
