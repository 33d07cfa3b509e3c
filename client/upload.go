package client

import (
	"io"
	"net"
	"slices"
)

// sendBuffer lets a camera frame's tensor leave in one write, where the system allows as much.
const sendBuffer = 1 << 20

// pieces is a body that is sent from where its parts lie, with no copy to join them.
type pieces struct {
	net.Buffers // what is still to send
	parts       [][]byte
	size        int64
}

func newPieces(parts ...[]byte) *pieces {
	p := &pieces{Buffers: slices.Clone(parts), parts: parts}
	for _, part := range parts {
		p.size += int64(len(part))
	}
	return p
}

func (p *pieces) Close() error { return nil }

func (p *pieces) again() (io.ReadCloser, error) { return newPieces(p.parts...), nil }

// uploadConn hands pieces to the kernel at once. By itself net/http would copy
// them through a small buffer, and wake the daemon for each.
type uploadConn struct{ net.Conn }

func newUploadConn(conn net.Conn) net.Conn {
	if socket, ok := conn.(*net.UnixConn); ok {
		_ = socket.SetWriteBuffer(sendBuffer) // a smaller one is only slower
	}
	return uploadConn{conn}
}

func (c uploadConn) ReadFrom(body io.Reader) (int64, error) {
	if limited, ok := body.(*io.LimitedReader); ok {
		if p, ok := limited.R.(*pieces); ok && limited.N == p.size {
			return p.WriteTo(c.Conn)
		}
	}
	return io.Copy(c.Conn, body)
}
