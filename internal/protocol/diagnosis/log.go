package diagnosis

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

// UsualLines and MaxLines are the default and the limit of LogQuery.Lines.
const UsualLines, MaxLines = 200, 10_000

// The levels of a Line.
const (
	Info  = "info"
	Warn  = "warn"
	Error = "error"
)

var levels = []string{Info, Warn, Error}

// The sources of a Line.
const (
	FromDaemon = "edged"
	FromWorker = "worker" // what a worker or its driver printed
	FromCrash  = "crash"  // what the daemon printed as it crashed
)

// LogQuery picks the last lines of a log. Each zero field takes its default.
type LogQuery struct {
	Lines        int    `json:"lines,omitempty"`
	SinceSeconds int64  `json:"since_seconds,omitempty"` // before now, by the device's clock
	Level        string `json:"level,omitempty"`         // the least
	// Crash picks from the lines that led up to the last run's end that was not a clean stop.
	Crash bool `json:"crash,omitempty"`
}

// Check enforces the limits.
func (q LogQuery) Check() error {
	switch {
	case q.Lines < 0 || q.Lines > MaxLines:
		return fmt.Errorf("a log cannot have %d lines: ask for 1 to %d", q.Lines, MaxLines)
	case q.SinceSeconds < 0:
		return fmt.Errorf("a log cannot go back %d seconds: give a time above zero", q.SinceSeconds)
	case q.Level != "" && !slices.Contains(levels, q.Level):
		return fmt.Errorf("there is no level %.40q: use info, warn or error", q.Level)
	}
	return nil
}

// Matches applies all of the query but Lines and Crash.
func (q LogQuery) Matches(line Line, now time.Time) bool {
	if q.SinceSeconds > 0 && now.Sub(line.Time).Seconds() > float64(q.SinceSeconds) {
		return false
	}
	return slices.Index(levels, line.Level) >= slices.Index(levels, q.Level)
}

// Line is one line of a device's log.
type Line struct {
	Time    time.Time `json:"time"` // by the device's clock
	Level   string    `json:"level"`
	Source  string    `json:"source"`
	Message string    `json:"message"`
}

// Log is the lines that a LogQuery picked, oldest first.
type Log struct {
	// Time is what the device's clock read when it answered.
	Time  time.Time `json:"time"`
	Lines []Line    `json:"lines"`
	// Earlier counts the lines that match too, but came before these.
	Earlier int `json:"earlier"`
	// LastCrash is when the daemon last started after a run that had not stopped cleanly.
	LastCrash *time.Time `json:"last_crash"`
	// Unsaved says why the latest lines are only in memory, if they are.
	Unsaved string `json:"unsaved,omitempty"`
}

// Bound makes every text one printable line of limited length.
func (l *Log) Bound() {
	l.Lines = append([]Line{}, l.Lines[max(len(l.Lines)-MaxLines, 0):]...)
	for i := range l.Lines {
		line := &l.Lines[i]
		line.Time = boundTime(line.Time)
		boundLines(&line.Message)
		if !slices.Contains(levels, line.Level) {
			line.Level = Info
		}
		if line.Source != FromWorker && line.Source != FromCrash {
			line.Source = FromDaemon
		}
	}
	l.Time = boundTime(l.Time)
	if l.LastCrash != nil {
		l.LastCrash = new(boundTime(*l.LastCrash))
	}
	l.Earlier = max(l.Earlier, 0)
	boundLines(&l.Unsaved)
}

// boundTime gives a time in UTC that JSON can hold.
func boundTime(t time.Time) time.Time {
	t = t.UTC()
	if t.Year() < 0 || t.Year() > 9999 {
		return time.Time{}
	}
	return t
}

// Notes says what a reader of a bounded log should know beside its lines. now is when it arrived.
func (l Log) Notes(now time.Time) (notes []string) {
	if l.Time.Sub(now).Abs() > 2*time.Minute {
		notes = append(notes, "The times are by the device's clock, which is wrong: it reads "+l.Time.Format(time.RFC3339)+".")
	}
	if l.Unsaved != "" {
		notes = append(notes, "The device cannot store its log, so a restart would lose the latest lines: "+l.Unsaved+".")
	}
	return notes
}

// Stamp is the line's time, in a fixed width.
func (l Line) Stamp() string { return l.Time.Format("2006-01-02T15:04:05.000Z07:00") }

// Text is the line's message, with its source unless that is the daemon's own log.
func (l Line) Text() string {
	if l.Source == FromDaemon {
		return l.Message
	}
	return l.Source + "| " + l.Message
}

// WriteText prints the lines of a bounded log.
func (l Log) WriteText(out io.Writer) error {
	var text strings.Builder
	for _, line := range l.Lines {
		fmt.Fprintf(&text, "%s %-5s %s\n", line.Stamp(), strings.ToUpper(line.Level), line.Text())
	}
	_, err := io.WriteString(out, text.String())
	return err
}
