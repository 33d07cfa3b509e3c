package agent

import (
	"log"
	"log/slog"
	"strings"
	"time"

	"edged/agent/internal/logbook"
	"edged/agent/internal/redact"
	"edged/internal/protocol/diagnosis"
)

// keepLog makes all that the daemon logs go to its logbook too.
func (o *Options) keepLog() {
	o.book = new(logbook.Book)
	o.Log = slog.New(slog.NewMultiHandler(o.Log.Handler(), o.book.Handler()))
	if o.OwnsProcess {
		log.SetFlags(0)
		log.SetOutput(libraryLog{o.Log})
	}
}

// closeLog records why the daemon stops, if it failed. Its command prints that only after the logbook has closed.
func (d *device) closeLog(failure error) {
	if failure != nil {
		d.book.Add(time.Now(), diagnosis.Error, diagnosis.FromDaemon, "stopped: "+failure.Error())
	}
	d.book.Close()
}

// libraryLog takes what libraries print through package log, without what they quote or dump of callers and servers.
type libraryLog struct{ log *slog.Logger }

func (l libraryLog) Write(text []byte) (int, error) {
	var lines []string
	for line := range strings.Lines(redact.Quoted(string(text))) {
		lines = append(lines, redact.TraceLine(strings.TrimSpace(line)))
	}
	l.log.Error(strings.Join(lines, "\n"))
	return len(text), nil
}
