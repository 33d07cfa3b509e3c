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
)

const maxSocketPath = len(syscall.RawSockaddrUnix{}.Path) - 1

// Listen creates the socket, for its owner and group. It replaces a file left
// by a daemon that died, and nothing else. Closing the listener removes the file.
func Listen(path string) (net.Listener, error) {
	if len(path) > maxSocketPath {
		return nil, fmt.Errorf("the socket path %s is %d bytes long, and Linux allows %d: give a shorter --socket", path, len(path), maxSocketPath)
	}
	listener, err := listen(path)
	if err != nil {
		return nil, fmt.Errorf("listen on %s: %w, or give another --socket", path, err)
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
