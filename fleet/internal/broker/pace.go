package broker

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"runtime"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/time/rate"
)

const (
	handshakesPerCore = 45 // a second, which leaves room for the reports of those already back
	longestQueue      = 8 * time.Second
)

var (
	errBusy   = errors.New("too many clients are connecting at once")
	errHungUp = errors.New("the client has stopped waiting")
)

// paceHandshakes admits a returning fleet at a rate that the processors can keep up with. Otherwise
// all its handshakes would crawl along together, time out together, and start again.
// A client that offers pass as an ALPN protocol does not queue.
func paceHandshakes(pass string) func(*tls.ClientHelloInfo) (*tls.Config, error) {
	perSecond := handshakesPerCore * runtime.GOMAXPROCS(0)
	pace := rate.NewLimiter(rate.Limit(perSecond), perSecond)
	return func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if slices.Contains(hello.SupportedProtos, pass) {
			return nil, nil
		}
		// While the process was frozen, the kernel kept every attempt that devices made and gave up. Those would fill the queue.
		if hungUp(hello.Conn) {
			return nil, errHungUp
		}
		soon, cancel := context.WithTimeout(hello.Context(), longestQueue)
		defer cancel()
		if pace.Wait(soon) != nil {
			return nil, errBusy
		}
		return nil, nil
	}
}

// hungUp reports whether the end of a connection is all that is left to read from it.
func hungUp(conn net.Conn) (ended bool) {
	socket, isSocket := conn.(syscall.Conn)
	if !isSocket {
		return false
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return true
	}
	err = raw.Control(func(fd uintptr) {
		n, _, err := unix.Recvfrom(int(fd), make([]byte, 1), unix.MSG_PEEK|unix.MSG_DONTWAIT)
		ended = n == 0 && err == nil || errors.Is(err, unix.ECONNRESET)
	})
	return ended || err != nil
}
