package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"net/http"
	"sync"
)

const (
	// maxPresized bounds the memory taken on the word of a Content-Length.
	maxPresized = 64 << 20
	// sendBuffer lets a camera frame's tensor leave in one write, where the system allows as much.
	sendBuffer = 1 << 20
	maxIdle    = 16
)

// connection carries one request at a time, in the caller's goroutine. An http.Transport
// would pass each through two more, and waking them costs more than the daemon's own work.
type connection struct {
	net.Conn
	in   *bufio.Reader
	head bytes.Buffer
}

// idleConnections are kept for the next requests.
type idleConnections struct {
	mu   sync.Mutex
	kept []*connection
}

func (i *idleConnections) take() (conn *connection) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if last := len(i.kept) - 1; last >= 0 {
		conn, i.kept = i.kept[last], i.kept[:last]
	}
	return conn
}

func (i *idleConnections) keep(conn *connection) (kept bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if kept = len(i.kept) < maxIdle; kept {
		i.kept = append(i.kept, conn)
	}
	return kept
}

// call returns the headers and body of a successful answer. The body's parts are sent from where they lie.
func (c *Client) call(ctx context.Context, method, path string, header http.Header, body ...[]byte) (http.Header, []byte, error) {
	header = c.headers(ctx, header)
	for ctx.Err() == nil {
		conn := c.idle.take()
		reused := conn != nil
		if !reused {
			dialled, err := c.dial(ctx, "", "")
			if err != nil {
				return nil, nil, err
			}
			if socket, ok := dialled.(*net.UnixConn); ok {
				_ = socket.SetWriteBuffer(sendBuffer) // a smaller one is only slower
			}
			conn = &connection{Conn: dialled, in: bufio.NewReader(dialled)}
		}
		stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
		got, err := conn.exchange(method, path, header, body)
		if !stop() || !got.reusable || !c.idle.keep(conn) {
			_ = conn.Close()
		}
		// A kept connection that says nothing has gone stale, as when the daemon restarts.
		if err == nil || ctx.Err() == nil && (got.begun || !reused) {
			return got.header, got.body, err
		}
	}
	return nil, nil, context.Cause(ctx)
}

func (c *Client) headers(ctx context.Context, own http.Header) http.Header {
	header := headersOf(ctx)
	maps.Copy(header, own)
	if c.address != "" {
		header.Set("Authorization", "Bearer "+c.token)
	}
	return header
}

type answer struct {
	header          http.Header
	body            []byte
	begun, reusable bool
}

func (c *connection) exchange(method, path string, header http.Header, body [][]byte) (answer, error) {
	size := 0
	for _, part := range body {
		size += len(part)
	}
	c.head.Reset()
	fmt.Fprintf(&c.head, "%s %s HTTP/1.1\r\nHost: edged\r\nContent-Length: %d\r\n", method, path, size)
	_ = header.Write(&c.head) // a buffer takes everything
	c.head.WriteString("\r\n")
	request := append(net.Buffers{c.head.Bytes()}, body...)
	// The daemon may refuse a request and hang up before it has all been sent.
	_, unsent := request.WriteTo(c.Conn)
	if _, err := c.in.Peek(1); err != nil {
		return answer{}, fmt.Errorf("edged hung up without an answer: %w", cmp.Or(unsent, err))
	}
	response, err := http.ReadResponse(c.in, nil)
	if err != nil {
		return answer{begun: true}, fmt.Errorf("read edged's answer: %w", err)
	}
	defer response.Body.Close()
	content := bytes.NewBuffer(make([]byte, 0, min(max(response.ContentLength, 0), maxPresized)+bytes.MinRead))
	_, err = content.ReadFrom(response.Body)
	got := answer{begun: true, reusable: err == nil && unsent == nil && !response.Close}
	switch {
	case response.StatusCode != http.StatusOK:
		return got, refusalOf(response, content)
	case err != nil:
		return got, fmt.Errorf("read edged's answer: %w", err)
	}
	got.header, got.body = response.Header, content.Bytes()
	return got, nil
}
