// Package journal logs to systemd's journal, with a priority and a field for each attribute.
package journal

import (
	"context"
	"log/slog"
	"maps"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/coreos/go-systemd/v22/journal"
	"github.com/spf13/cobra"

	"edged/internal/cli"
	"edged/internal/logqueue"
)

// Start returns the logger of a command that runs as a daemon. From here on, nothing that the process
// logs waits for a reader, be it through this logger, the default one or the command's final error.
func Start(cmd *cobra.Command) *slog.Logger {
	if cmd.ErrOrStderr() != os.Stderr {
		return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
	}
	// Go ends a program that writes to a closed standard error, unless it takes the signal.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	cmd.Root().SetErr(logqueue.Stderr)
	log := slog.New(slog.NewTextHandler(logqueue.Stderr, nil))
	if connected, _ := journal.StderrIsJournalStream(); connected {
		log = slog.New(handler{Handler: slog.NewTextHandler(os.Stderr, nil), queue: logqueue.Stderr, send: journal.Send,
			fields: map[string]string{"SYSLOG_IDENTIFIER": cmd.Root().Name()}})
	}
	slog.SetDefault(log)
	return log
}

type handler struct {
	slog.Handler // for when the journal cannot be reached
	queue        *logqueue.Queue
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
	message := cli.Cell(record.Message + h.details)
	record = record.Clone()
	// The fields hold the same text again.
	h.queue.Send(2*len(message), func() error {
		if h.send(message, priority(record.Level), h.fields) != nil {
			return h.Handler.Handle(ctx, record)
		}
		return nil
	})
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
