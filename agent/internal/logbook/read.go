package logbook

import (
	"bytes"
	"cmp"
	"iter"
	"path/filepath"
	"slices"
	"time"

	"edged/internal/format"
	"edged/internal/plaintext"
	"edged/internal/protocol/diagnosis"
)

// Read returns the lines that query picks, from this run and those before it.
func (b *Book) Read(query diagnosis.LogQuery) diagnosis.Log {
	b.disk.Lock()
	defer b.disk.Unlock()
	b.save()
	b.mu.Lock()
	dir := b.dir
	waiting := withGap(b.dropped, bytes.Clone(b.waiting))
	b.mu.Unlock()

	log := diagnosis.Log{Time: time.Now().UTC(), Lines: []diagnosis.Line{}, Unsaved: causeOf(b.unsaved)}
	lines := readFile(dir, crashFile)
	for line := range decode(lines) {
		log.LastCrash = &line.Time
	}
	if !query.Crash {
		lines = append(readStored(dir), waiting...)
	}
	for line := range decode(lines) {
		if query.Matches(line, log.Time) {
			log.Lines = append(log.Lines, line)
		}
	}
	log.Earlier = max(len(log.Lines)-cmp.Or(query.Lines, diagnosis.UsualLines), 0)
	log.Lines = log.Lines[log.Earlier:]
	return log
}

func readStored(dir string) []byte {
	return slices.Concat(readFile(dir, olderFile), []byte("\n"), readFile(dir, newerFile), []byte("\n"))
}

// readFile returns nothing for a file that cannot be read, since the rest of the log is still worth having.
func readFile(dir, name string) []byte {
	if dir == "" {
		return nil
	}
	content, _ := plaintext.ReadFile(filepath.Join(dir, name), maxFileBytes)
	return content
}

// decode skips lines that are damaged, or of a later format.
func decode(lines []byte) iter.Seq[diagnosis.Line] {
	return func(yield func(diagnosis.Line) bool) {
		for text := range bytes.Lines(lines) {
			var line diagnosis.Line
			if format.Unmarshal(text, version, &line) == nil && !yield(line) {
				return
			}
		}
	}
}
