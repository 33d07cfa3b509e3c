// Package health keeps the one list of what is wrong with this device, and judges the readings that feed it.
// The kinds of problem are rows of problem.Table, which the controller shares.
package health

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"time"

	"edged/client"
	"edged/internal/protocol/problem"
)

// List holds the problems that a device has now. It is safe for concurrent use,
// and calls nothing but its logger, so it may be used under any lock.
//
// A part that meets a failure tells the list with Set or Raise, and clears it later.
// What shows in readings comes through Observe, and goes when they no longer show it.
type List struct {
	log *slog.Logger

	mu      sync.Mutex
	entries map[key]entry
}

type key struct{ code, subject string }

type entry struct {
	problem.Problem
	began    time.Time // with its monotonic reading
	observed bool      // it came through Observe
}

// NewList returns an empty list that logs what is raised.
func NewList(log *slog.Logger) *List {
	return &List{log: log, entries: map[key]entry{}}
}

// Set raises a problem with cause as its text, or with nil clears it. It reports whether that changed anything.
func (l *List) Set(code, subject string, cause error) (changed bool) {
	if cause == nil {
		return l.Clear(code, subject)
	}
	return l.Raise(problem.New(code, subject, "%v", cause))
}

// Raise adds p, or rewords it and keeps its start. If either is news, it logs p and reports true.
func (l *List) Raise(p problem.Problem) (changed bool) {
	l.mu.Lock()
	changed = l.put(p, false)
	l.mu.Unlock()
	if !changed {
		return false
	}
	level := slog.LevelWarn
	if p.Severity == client.SeverityError {
		level = slog.LevelError
	}
	l.log.Log(context.Background(), level, p.Text, "problem", p.Code)
	return true
}

// Clear forgets a problem, and reports whether the list had it.
func (l *List) Clear(code, subject string) (changed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, changed = l.entries[key{code, subject}]
	delete(l.entries, key{code, subject})
	return changed
}

// Observe replaces all that the last call found. It logs nothing, since a reading's figures keep changing.
func (l *List) Observe(found []problem.Problem) {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.entries, func(_ key, e entry) bool {
		return e.observed && problem.Index(found, e.Problem) < 0
	})
	for _, p := range found {
		l.put(p, true)
	}
}

// put needs l.mu.
func (l *List) put(p problem.Problem, observed bool) (changed bool) {
	k := key{p.Code, p.Subject}
	e, known := l.entries[k]
	if !known {
		e.began = time.Now()
	}
	changed = !known || e.Text != p.Text
	e.Problem = p
	e.observed = observed
	l.entries[k] = e
	return changed
}

// Text says what is wrong, or is empty if the list lacks this problem.
func (l *List) Text(code, subject string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.entries[key{code, subject}].Text
}

// All returns every problem, the gravest first, even one that is too young to show.
func (l *List) All() []problem.Problem {
	return l.list(func(entry, time.Duration) bool { return true })
}

// Due returns the problems that have outlasted their kind's delay, the gravest first. It is never nil.
// Those that another hides are among them, so that the controller can still count them.
func (l *List) Due() []problem.Problem {
	return l.list(func(e entry, age time.Duration) bool {
		kind, _ := problem.KindOf(e.Code)
		return age >= kind.Delay
	})
}

func (l *List) list(wanted func(e entry, age time.Duration) bool) []problem.Problem {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	list := []problem.Problem{}
	for _, e := range l.entries {
		age := now.Sub(e.began)
		if wanted(e, age) {
			// Counting back from now stays right when a board that booted in 1970 learns the time.
			e.Since = now.Add(-age).UTC().Truncate(time.Second)
			list = append(list, e.Problem)
		}
	}
	problem.Sort(list)
	return list
}
