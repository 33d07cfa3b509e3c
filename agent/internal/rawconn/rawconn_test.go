package rawconn

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"syscall"
	"testing"
	"time"
)

func pair(t *testing.T) (a, b net.Conn) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	end := func(fd int) net.Conn {
		file := os.NewFile(uintptr(fd), "socket")
		defer file.Close()
		conn, err := net.FileConn(file)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		return Wrap(conn).(*Conn)
	}
	return end(fds[0]), end(fds[1])
}

func TestMoreThanTheSocketHoldsArrivesWhole(t *testing.T) {
	a, b := pair(t)
	sent := make([]byte, 3*mostAtOnce+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	go func() {
		defer a.Close()
		if n, err := a.Write(sent); n != len(sent) || err != nil {
			t.Errorf("wrote %d bytes: %v", n, err)
		}
	}()
	if got, err := io.ReadAll(b); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("read %d bytes: %v", len(got), err)
	}
}

// net/http tells these apart to know a slow caller from one that has gone.
func TestErrorsAreThoseOfAPlainConnection(t *testing.T) {
	a, b := pair(t)
	_ = a.SetDeadline(time.Now().Add(10 * time.Millisecond))
	var failure net.Error
	if _, err := a.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) || !errors.As(err, &failure) || !failure.Timeout() {
		t.Errorf("a late read: %v", err)
	}
	_ = a.SetDeadline(time.Now().Add(50 * time.Millisecond))
	if n, err := a.Write(make([]byte, 64<<20)); !errors.Is(err, os.ErrDeadlineExceeded) || n == 64<<20 {
		t.Errorf("a write that nobody reads: %d bytes, %v", n, err)
	}
	_ = a.Close()
	if _, err := a.Read(make([]byte, 1)); !errors.Is(err, net.ErrClosed) {
		t.Errorf("a read after closing: %v", err)
	}
	if _, err := b.Write([]byte{1}); !errors.Is(err, syscall.EPIPE) {
		t.Errorf("a write after a hang-up: %v", err)
	}
}
