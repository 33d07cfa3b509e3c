// Package rawconn reads and writes a Unix socket without telling Go's scheduler of each call.
//
// In a process that is idle between requests, an ordinary call wakes the runtime's monitor thread,
// which then interrupts the request every 20 µs. These calls never block, so it has nothing to do.
package rawconn

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"
)

// A call cannot be preempted, so each moves no more than this.
const mostAtOnce = 1 << 20

// Conn keeps the socket's deadlines and all its other methods.
type Conn struct {
	*net.UnixConn
	raw syscall.RawConn
}

// Wrap returns any other kind of connection as it is.
func Wrap(conn net.Conn) net.Conn {
	if socket, ok := conn.(*net.UnixConn); ok {
		if raw, err := socket.SyscallConn(); err == nil {
			return &Conn{socket, raw}
		}
	}
	return conn
}

func (c *Conn) Read(into []byte) (n int, err error) {
	if len(into) == 0 {
		return 0, nil
	}
	if n, err = transfer(c.raw.Read, "read", syscall.SYS_READ, into); n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, err
}

func (c *Conn) Write(data []byte) (written int, err error) {
	for written < len(data) && err == nil {
		var n int
		n, err = transfer(c.raw.Write, "write", syscall.SYS_WRITE, data[written:])
		written += n
	}
	return written, err
}

// transfer makes the call once the socket is ready for it.
func transfer(whenReady func(func(fd uintptr) bool) error, name string, call uintptr, data []byte) (int, error) {
	var n uintptr
	var errno syscall.Errno
	err := whenReady(func(fd uintptr) (done bool) {
		for errno = syscall.EINTR; errno == syscall.EINTR; {
			n, _, errno = syscall.RawSyscall(call, fd, uintptr(unsafe.Pointer(&data[0])), uintptr(min(len(data), mostAtOnce)))
		}
		return errno != syscall.EAGAIN
	})
	switch {
	case err != nil:
		return 0, err
	case errno != 0:
		return 0, &net.OpError{Op: name, Net: "unix", Err: os.NewSyscallError(name, errno)}
	}
	return int(n), nil
}
