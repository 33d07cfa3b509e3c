// Package journal logs to systemd's journal, with a priority and a field for each attribute.
package journal

import (
	"context"
	"io"
	"log/slog"
	"maps"
	"os"
	"strconv"
	"strings"

	"github.com/coreos/go-systemd/v22/journal"

	"edged/internal/cli"
)

// NewLogger writes to the journal if out is a standard error that systemd has connected there, and otherwise to out.
func NewLogger(out io.Writer, program string) *slog.Logger {
	text := slog.NewTextHandler(out, nil)
	if connected, _ := journal.StderrIsJournalStream(); !connected || out != os.Stderr {
		return slog.New(text)
	}
	return slog.New(handler{Handler: text, send: journal.Send, fields: map[string]string{"SYSLOG_IDENTIFIER": program}})
}

type handler struct {
	slog.Handler // for when the journal cannot be reached
	send         func(string, journal.Priority, map[string]string) error
	group        string
	details      string // repeated in the message, since journalctl shows no fields by default
	fields       map[string]string
}

func (h handler) WithGroup(name string) slog.Handler {
	h.Handler, h.group = h.Handler.WithGroup(name), h.group+name+"."
	return h
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.Handler, h.fields = h.Handler.WithAttrs(attrs), maps.Clone(h.fields)
	for _, attr := range attrs {
		h.add(attr)
	}
	return h
}

func (h *handler) add(attr slog.Attr) bool {
	key, value := h.group+attr.Key, attr.Value.Resolve().String()
	h.fields[fieldName(key)] = value
	if value == "" || strings.ContainsAny(value, ` "=`) {
		value = strconv.Quote(value)
	}
	h.details += " " + key + "=" + value
	return true
}

func (h handler) Handle(ctx context.Context, record slog.Record) error {
	h.fields = maps.Clone(h.fields)
	record.Attrs(h.add)
	if h.send(cli.Cell(record.Message+h.details), priority(record.Level), h.fields) != nil {
		return h.Handler.Handle(ctx, record)
	}
	return nil
}

func fieldName(key string) string {
	return "EDGED_" + strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, strings.ToUpper(key))
}

func priority(level slog.Level) journal.Priority {
	switch {
	case level >= slog.LevelError:
		return journal.PriErr
	case level >= slog.LevelWarn:
		return journal.PriWarning
	}
	return journal.PriInfo
}
