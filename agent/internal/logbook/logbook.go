// Package logbook keeps a bounded copy of the daemon's log in the state folder, for operators to read from afar.
// The journal cannot serve for that: the service may not read it, and many boards lose it at each boot.
package logbook

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"edged/agent/internal/redact"
	"edged/internal/format"
	"edged/internal/protocol"
	"edged/internal/protocol/diagnosis"
)

// version starts each line of each file.
const version = 1

const (
	folderName = "log"
	// When newerFile would pass maxFileBytes, it becomes olderFile.
	newerFile, olderFile = "newer.jsonl", "older.jsonl"
	maxFileBytes         = 256 << 10
	// maxWaitingBytes bounds the lines that are only in memory. The oldest give way.
	maxWaitingBytes = 64 << 10
)

// Book is ready when zero, and holds its lines in memory until Open. Adding a line never waits for the disk.
type Book struct {
	// disk is held while the files are used. It is taken before mu.
	disk    sync.Mutex
	unsaved error // why the last attempt to save failed
	saving  sync.WaitGroup

	mu      sync.Mutex
	dir     string // empty unless it is open
	waiting []byte
	dropped int  // lines that gave way, and that the log does not yet tell of
	saveDue bool // a goroutine has yet to take what is waiting
}

// Add takes the secrets that URLs can hold out of message, and makes it one line.
func (b *Book) Add(at time.Time, level, source, message string) {
	line := encode(at, level, source, message)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.wait(append(b.waiting, line...))
	if b.dir == "" || b.saveDue {
		return
	}
	b.saveDue = true
	b.saving.Go(func() {
		b.disk.Lock()
		defer b.disk.Unlock()
		b.save()
	})
}

func encode(at time.Time, level, source, message string) []byte {
	line := diagnosis.Line{Time: at.UTC().Truncate(time.Millisecond), Level: level, Source: source}
	// Cutting comes last, since half of a URL may not show where its password ends.
	line.Message = protocol.Line(redact.URLs(message), protocol.MaxReasonLength)
	encoded, _ := format.Marshal(version, line) // only a year past 9999 fails, and leaves an empty line
	return append(encoded, '\n')
}

// wait needs b.mu.
func (b *Book) wait(lines []byte) {
	b.waiting = lastLines(lines, maxWaitingBytes)
	b.dropped += bytes.Count(lines[:len(lines)-len(b.waiting)], []byte("\n"))
}

// lastLines returns the last whole lines that fit in limit.
func lastLines(lines []byte, limit int) []byte {
	if len(lines) <= limit {
		return lines
	}
	_, rest, _ := bytes.Cut(lines[len(lines)-limit-1:], []byte("\n"))
	return rest
}

// withGap puts before lines a notice of those that were dropped, if any were.
func withGap(dropped int, lines []byte) []byte {
	if dropped == 0 {
		return lines
	}
	at := time.Now()
	for first := range decode(lines) {
		at = first.Time
		break
	}
	notice := fmt.Sprintf("%d lines are missing here, since they could not be stored in time", dropped)
	return append(encode(at, diagnosis.Warn, diagnosis.FromDaemon, notice), lines...)
}

// save needs b.disk. What cannot be saved waits for the next attempt.
func (b *Book) save() {
	b.mu.Lock()
	dir, lines, dropped := b.dir, b.waiting, b.dropped
	b.waiting = nil
	b.dropped = 0
	b.saveDue = false
	b.mu.Unlock()
	if len(lines) == 0 {
		return
	}
	if dir != "" {
		b.unsaved = appendLines(dir, withGap(dropped, lines))
	}
	if dir == "" || b.unsaved != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.dropped += dropped
		b.wait(append(lines, b.waiting...))
	}
}

// appendLines does not sync, since the last seconds before a power cut are not worth the wear on an SD card.
func appendLines(dir string, lines []byte) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	path := filepath.Join(dir, newerFile)
	var size int64
	if info, err := os.Stat(path); err == nil {
		size = info.Size()
	}
	if size+int64(len(lines)) > maxFileBytes {
		if err := os.Rename(path, filepath.Join(dir, olderFile)); err != nil {
			return err
		}
		size = 0
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(lines)
	if err != nil {
		_ = file.Truncate(size) // if not, some lines are there twice after the next attempt
	}
	return cmp.Or(err, file.Close())
}

// Open starts to store the lines, and tells of the last run's end unless that was a clean stop. Its caller holds the
// state folder's lock. With catchCrash, whatever this process prints as it crashes is kept for the next Open.
func (b *Book) Open(stateDir string, catchCrash bool) {
	b.disk.Lock()
	defer b.disk.Unlock()
	dir := filepath.Join(stateDir, folderName)
	opening := recordCrash(dir)
	_ = appendLines(dir, []byte("\n")) // ends any line that a power cut tore
	_ = markRunning(dir, catchCrash)   // the lines will fail likewise, and Read then says why
	b.mu.Lock()
	b.dir = dir
	b.wait(append(opening, b.waiting...))
	b.mu.Unlock()
	b.save()
}

// Close records a clean stop. Later lines stay in memory.
func (b *Book) Close() {
	defer b.saving.Wait()
	b.disk.Lock()
	defer b.disk.Unlock()
	b.save()
	b.mu.Lock()
	dir := b.dir
	b.dir = ""
	b.mu.Unlock()
	if dir != "" {
		_ = os.Remove(filepath.Join(dir, runningFile)) // if not, the next start takes this stop for a crash
	}
}

// causeOf leaves out the path, which is always the same.
func causeOf(err error) string {
	if err == nil {
		return ""
	}
	return cmp.Or(errors.Unwrap(err), err).Error()
}
