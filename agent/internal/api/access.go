package api

import (
	"context"
	"net"
	"net/http"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"edged/agent/internal/brisk"
)

// caller is who is at the other end of a connection.
type caller struct {
	socket        syscall.RawConn // nil if there is none to watch
	port          *Port           // nil on the Unix socket, whose file permissions decide who connects
	administrator bool
}

type callerKey struct{}

func rememberCaller(ctx context.Context, conn net.Conn) context.Context {
	var c caller
	if socket, ok := conn.(syscall.Conn); ok {
		c.socket, _ = socket.SyscallConn() // fails only once closed
	}
	if tcp, ok := conn.(*portConn); ok {
		c.port = tcp.port
	} else if _, ok := conn.(*brisk.Conn); ok && c.socket != nil {
		_ = c.socket.Control(func(fd uintptr) { // an unknown peer gets the least access
			peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
			c.administrator = err == nil && (peer.Uid == 0 || int(peer.Uid) == os.Geteuid())
		})
	}
	return context.WithValue(ctx, callerKey{}, c)
}

func callerOf(r *http.Request) caller {
	c, _ := r.Context().Value(callerKey{}).(caller)
	return c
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
