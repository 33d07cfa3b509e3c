package api

import (
	"context"
	"net"
	"net/http"
	"os"

	"golang.org/x/sys/unix"
)

type peerKey struct{}

// rememberPeer notes the user at the other end of a Unix socket, as the kernel names it.
func rememberPeer(ctx context.Context, conn net.Conn) context.Context {
	socket, ok := conn.(*net.UnixConn)
	if !ok {
		return ctx
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return ctx
	}
	_ = raw.Control(func(fd uintptr) { // an unknown peer gets the least access
		if peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
			ctx = context.WithValue(ctx, peerKey{}, int(peer.Uid))
		}
	})
	return ctx
}

func (s *server) authorize(r *http.Request, needed access) error {
	uid, known := r.Context().Value(peerKey{}).(int)
	if needed == administration && (!known || uid != 0 && uid != os.Geteuid()) {
		return refuse(http.StatusForbidden, "%s %.200q is for administrators: call it on the socket, as root or as the user that runs edged", r.Method, r.URL.Path)
	}
	return nil
}
