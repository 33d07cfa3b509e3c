// Package learned stores what the governor knows of a board. Losing the file costs only the time to learn it again.
package learned

import (
	"errors"
	"fmt"
	"path/filepath"

	"edged/agent/governor"
	"edged/internal/durable"
	"edged/internal/format"
	"edged/internal/plaintext"
)

// Name is the file's, in the state folder.
const Name = "governor.json"

const version, maxBytes = 1, 16 << 10

// File is for one goroutine at a time.
type File struct {
	Path  string
	Board string // the name of the one that the daemon runs on

	held  *governor.Knowledge // as last read or written
	newer error               // set if a later release wrote the file, which must then be left alone
}

type content struct {
	Board string `json:"board"`
	governor.Knowledge
}

// Load fails for a file that is missing, damaged, or from another board.
func (f *File) Load() (*governor.Knowledge, error) {
	data, err := plaintext.ReadFile(f.Path, maxBytes)
	if err != nil {
		return nil, err
	}
	f.held, err = parse(data, f.Board)
	if err != nil {
		err = fmt.Errorf("%s: %w", f.Path, err)
	}
	if errors.Is(err, format.ErrNewer) {
		f.newer = err
	}
	return f.held, err
}

func parse(data []byte, board string) (*governor.Knowledge, error) {
	var c content
	if err := format.Unmarshal(data, version, &c); err != nil {
		return nil, err
	}
	if err := c.Check(); err != nil {
		return nil, err
	}
	if c.Board != board {
		return nil, fmt.Errorf("it is about another board, %.80q", c.Board)
	}
	return &c.Knowledge, nil
}

// Holds reports whether the file already says much the same.
func (f *File) Holds(known *governor.Knowledge) bool {
	return f.held != nil && f.held.Resembles(known)
}

// Save replaces the file so that a power cut leaves the old one or the new.
func (f *File) Save(known *governor.Knowledge) error {
	if f.newer != nil {
		return f.newer
	}
	if err := durable.MkdirAll(filepath.Dir(f.Path), 0o700); err != nil {
		return err
	}
	if err := format.Save(f.Path, version, content{f.Board, *known}); err != nil {
		return err
	}
	f.held = known
	return nil
}
