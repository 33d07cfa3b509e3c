// Package tail reads a bundle that may still be on its way to the disk.
// No event says that a copy has finished, so it goes by the file itself.
package tail

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"edged/internal/backoff"
)

const (
	// A file that has not grown for this long is all there is.
	patience = 5 * time.Second
	poll     = 100 * time.Millisecond
	// A tar file ends with this many zeros.
	trailerBytes = 1024
)

// Stamp changes whenever a file is written to.
type Stamp struct{ Size, Modified int64 }

// StampOf fails for anything but an ordinary file.
func StampOf(path string) (Stamp, error) {
	info, err := os.Stat(path)
	if err != nil {
		return Stamp{}, err
	}
	if !info.Mode().IsRegular() {
		return Stamp{}, fmt.Errorf("%s is not an ordinary file", path)
	}
	return Stamp{info.Size(), info.ModTime().UnixNano()}, nil
}

// Read hands use a reader that waits for the rest of the file. Some programs size a file first and
// fill it later, so if use fails while the file changes, it is called again. The stamp is from before the last call.
func Read(ctx context.Context, path string, use func(io.Reader) error) (Stamp, error) {
	for {
		stamp, err := StampOf(path)
		if err != nil {
			return stamp, err
		}
		file, err := os.Open(path)
		if err != nil {
			return stamp, err
		}
		err = use(&reader{ctx: ctx, file: file})
		_ = file.Close()
		if err == nil || !backoff.Sleep(ctx, 3*poll) {
			return stamp, err
		}
		if now, gone := StampOf(path); gone != nil || now == stamp {
			return stamp, err
		}
	}
}

type reader struct {
	ctx   context.Context
	file  *os.File
	zeros int // at the end of what has been read
}

func (r *reader) Read(buffer []byte) (int, error) {
	for start := time.Now(); ; {
		n, err := r.file.Read(buffer)
		zeros := 0
		for zeros < n && buffer[n-1-zeros] == 0 {
			zeros++
		}
		if r.zeros += zeros; zeros < n {
			r.zeros = zeros
		}
		if !errors.Is(err, io.EOF) || r.zeros >= trailerBytes || time.Since(start) > patience || !backoff.Sleep(r.ctx, poll) {
			return n, err
		}
	}
}
