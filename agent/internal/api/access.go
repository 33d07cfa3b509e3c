package api

import (
	"context"
	"net"
	"net/http"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// caller is who is at the other end of a connection.
type caller struct {
	socket        syscall.RawConn // nil if there is none to watch
	port          *Port           // nil on the Unix socket, whose file permissions decide who connects
	process       int32           // zero if unknown
	user          int             // -1 if unknown
	administrator bool
}

func identify(conn net.Conn, port *Port) caller {
	c := caller{port: port, user: -1}
	if socket, ok := conn.(syscall.Conn); ok {
		c.socket, _ = socket.SyscallConn() // fails only once closed
	}
	if _, ok := conn.(*net.UnixConn); !ok || c.socket == nil {
		return c
	}
	_ = c.socket.Control(func(fd uintptr) { // an unknown peer gets the least access
		peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
		if err == nil {
			c.process = peer.Pid
			c.user = int(peer.Uid)
			c.administrator = peer.Uid == 0 || int(peer.Uid) == os.Geteuid()
		}
	})
	return c
}

type connectionKey struct{}

func rememberConnection(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connectionKey{}, conn)
}

func connectionOf(r *http.Request) *connection {
	return r.Context().Value(connectionKey{}).(*connection)
}

func (c caller) may(r *http.Request, needed access) error {
	if c.port != nil && !c.port.accepts(r.Header.Get("Authorization")) {
		return refuse(http.StatusUnauthorized, "the token is missing or wrong: send the header 'Authorization: Bearer TOKEN', with the text of edged's token file")
	}
	if needed == administration && !c.administrator {
		return refuse(http.StatusForbidden, "%s %.200q is for administrators: call it on the socket, as root or as the user that runs edged", r.Method, r.URL.Path)
	}
	return nil
}

// hungUp asks the kernel, since net/http notices only once a request's body has been read.
func (c caller) hungUp() (gone bool) {
	if c.socket == nil {
		return false
	}
	err := c.socket.Control(func(fd uintptr) {
		ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}, 0) // if interrupted, the next look tells
		gone = ready > 0
	})
	return gone || err != nil
}
