// Package client talks to the edged daemon on the same device, through its Unix socket.
//
// Infer, Metadata and Ready also take a model as "name@version", and then fail unless that version serves.
package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// Client is safe for concurrent use.
type Client struct {
	socket         string
	address, token string // for TCP
	idle           idleConnections
	transport      *http.Transport // for streams
}

// Origin says which release, variant and back end produced an answer.
type Origin struct {
	Version string `json:"version"`
	Variant string `json:"variant"`
	Backend string `json:"backend"`
	// Fallback is "cache" or "remote" if the device did not run the model for this answer.
	Fallback string `json:"fallback,omitempty"`
}

// Error is the daemon's refusal of a request.
type Error struct {
	StatusCode int           // 429 and 503 are worth retrying
	Message    string        `json:"error"`
	RetryAfter time.Duration `json:"-"` // how long to wait before that
	Code       string        `json:"-"` // on OpenAI's routes, such as "context_length_exceeded"; may be empty
}

func (e *Error) Error() string { return e.Message }

// New returns a client for the daemon at socket. An empty path means the
// user's own daemon if its socket exists, and otherwise the system's.
func New(socket string) *Client {
	c := &Client{socket: socket}
	c.transport = &http.Transport{DialContext: c.dial, MaxIdleConnsPerHost: maxIdle, IdleConnTimeout: time.Minute}
	return c
}

// NewTCP returns a client for the daemon's loopback port, such as "127.0.0.1:8000".
func NewTCP(address, token string) *Client {
	c := New("")
	c.address, c.token = address, strings.TrimSpace(token)
	return c
}

// Close releases idle connections.
func (c *Client) Close() {
	c.transport.CloseIdleConnections()
	for conn := c.idle.take(); conn != nil; conn = c.idle.take() {
		_ = conn.Close()
	}
}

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
	if c.address != "" {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", c.address)
		if err != nil {
			return nil, fmt.Errorf("cannot reach edged: %w: set api.listen in its configuration", err)
		}
		return conn, nil
	}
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

// open is for a request or an answer that streams. The caller closes the body of a successful one.
func (c *Client) open(ctx context.Context, method, path string, header http.Header, body io.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://edged"+path, body)
	if err != nil {
		return nil, err
	}
	request.Header = c.headers(ctx, header)
	// The empty key is not sent. It lets the transport repeat a request on a connection that went stale.
	request.Header["Idempotency-Key"] = nil
	response, err := c.transport.RoundTrip(request)
	if err != nil || response.StatusCode == http.StatusOK {
		return response, err
	}
	defer response.Body.Close()
	return nil, refusalOf(response, response.Body)
}

// refusalOf reads an error in either form: text, or OpenAI's object.
func refusalOf(response *http.Response, body io.Reader) *Error {
	var answer struct{ Error any }
	_ = json.NewDecoder(body).Decode(&answer) // the status line stands in for a body that cannot be read
	var code string
	if described, ok := answer.Error.(map[string]any); ok {
		answer.Error = described["message"]
		code, _ = described["code"].(string)
	}
	message, _ := answer.Error.(string)
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	return &Error{response.StatusCode, cmp.Or(message, "edged answered "+response.Status), time.Duration(seconds) * time.Second, code}
}

func originOf(header http.Header) Origin {
	return Origin{header.Get("Edged-Version"), header.Get("Edged-Variant"), header.Get("Edged-Backend"), header.Get("Edged-Fallback")}
}

func decode[T any](answer []byte) (*T, error) {
	value := new(T)
	if err := json.Unmarshal(answer, value); err != nil {
		return nil, fmt.Errorf("read edged's answer: %w", err)
	}
	return value, nil
}
