package api

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/coreos/go-systemd/v22/activation"
)

const maxSocketPath = len(syscall.RawSockaddrUnix{}.Path) - 1

// Listen takes the socket that systemd passed, which outlives the daemon. Otherwise it
// creates one, for its owner and group, in place of nothing but a file left by a daemon that died.
func Listen(path string) (net.Listener, error) {
	if passed := activation.Files(true); len(passed) > 0 {
		return adopt(passed)
	}
	if len(path) > maxSocketPath {
		return nil, fmt.Errorf("the socket path %s is %d bytes long, and Linux allows %d: give a shorter --socket", path, len(path), maxSocketPath)
	}
	listener, err := listen(path)
	if err != nil {
		return nil, fmt.Errorf("listen on %s: %w, or give another --socket", path, err)
	}
	return listener, nil
}

// adopt refuses a TCP socket, whose callers would need neither a token nor a group.
func adopt(passed []*os.File) (net.Listener, error) {
	defer passed[0].Close()
	listener, err := net.FileListener(passed[0])
	if _, ok := listener.(*net.UnixListener); !ok || len(passed) > 1 {
		return nil, errors.Join(errors.New("systemd must pass one Unix stream socket: fix ListenStream= in edged.socket, and use api.listen for TCP"), err)
	}
	return listener, nil
}

func listen(path string) (net.Listener, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, fmt.Errorf("%w: create the folder", err)
	}
	if info, err := os.Lstat(path); err == nil {
		if info.Mode().Type() != fs.ModeSocket {
			return nil, errors.New("something other than a socket is there: move it")
		}
		conn, err := net.DialTimeout("unix", path, time.Second)
		if err == nil {
			_ = conn.Close()
		}
		if !errors.Is(err, syscall.ECONNREFUSED) {
			return nil, errors.New("the socket is already in use, most likely by a running edged: stop that one")
		}
		if err := os.Remove(path); err != nil {
			return nil, fmt.Errorf("%w: remove the stale socket", err)
		}
	}
	listener, err := net.Listen("unix", path)
	if err == nil {
		if err = os.Chmod(path, 0o660); err == nil {
			return listener, nil
		}
		_ = listener.Close()
	}
	return nil, fmt.Errorf("%w: check the folder's permissions", err)
}
