package logbook

import (
	"context"
	"io"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"edged/internal/protocol/diagnosis"
)

const (
	// A worker may add so many lines in a minute, so that one crash's list of goroutines does not push the log out.
	workerLines, workerPeriod = 40, time.Minute
	maxWorkerLineBytes        = 4 << 10
)

// Handler adds what is logged at the level of information or above.
func (b *Book) Handler() slog.Handler { return handler{book: b} }

type handler struct {
	book    *Book
	group   string
	details string
}

func (handler) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }

func (h handler) WithGroup(name string) slog.Handler {
	h.group += name + "."
	return h
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	for _, attr := range attrs {
		h.add(attr)
	}
	return h
}

func (h *handler) add(attr slog.Attr) bool {
	value := attr.Value.Resolve().String()
	if value == "" || strings.ContainsAny(value, ` "=`) {
		value = strconv.Quote(value)
	}
	h.details += " " + h.group + attr.Key + "=" + value
	return true
}

func (h handler) Handle(_ context.Context, record slog.Record) error {
	record.Attrs(h.add)
	level := diagnosis.Info
	switch {
	case record.Level >= slog.LevelError:
		level = diagnosis.Error
	case record.Level >= slog.LevelWarn:
		level = diagnosis.Warn
	}
	h.book.Add(record.Time, level, diagnosis.FromDaemon, record.Message+h.details)
	return nil
}

// WorkerOutput returns a writer for what one worker prints. It is for one goroutine.
func (b *Book) WorkerOutput() io.Writer { return &workerOutput{book: b} }

type workerOutput struct {
	book  *Book
	line  []byte // the start of one whose end has yet to come
	began time.Time
	lines int // since it began
}

func (w *workerOutput) Write(data []byte) (int, error) {
	for _, c := range data {
		if c == '\n' {
			w.add(cleanOutput(string(w.line)))
			w.line = w.line[:0]
		} else if len(w.line) < maxWorkerLineBytes {
			w.line = append(w.line, c)
		}
	}
	return len(data), nil
}

func (w *workerOutput) add(line string) {
	if line == "" {
		return
	}
	now := time.Now()
	if now.Sub(w.began) > workerPeriod {
		w.began = now
		w.lines = 0
	}
	w.lines++
	if w.lines == workerLines+1 {
		line = "(the rest is only in the device's journal)"
	}
	if w.lines <= workerLines+1 {
		w.book.Add(now, diagnosis.Warn, diagnosis.FromWorker, line)
	}
}
