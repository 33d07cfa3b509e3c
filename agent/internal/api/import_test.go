package api

import (
	"errors"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"
)

func TestABundleMayBeSlowButNotATrickle(t *testing.T) {
	for piece, want := range map[int]error{leastImportBytes / 2: nil, 1: errImportStalled} {
		synctest.Test(t, func(t *testing.T) {
			daemon, caller := net.Pipe()
			go func() {
				defer caller.Close()
				for range 10 {
					time.Sleep(transferTimeout / 4)
					_, _ = caller.Write(make([]byte, piece))
				}
			}()
			_, err := io.Copy(io.Discard, &stallReader{body: daemon, conn: daemon})
			if !errors.Is(err, want) {
				t.Errorf("in pieces of %d bytes: got %v", piece, err)
			}
			_ = daemon.Close()
			time.Sleep(time.Hour) // the caller finishes
		})
	}
}
