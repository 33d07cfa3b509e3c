package answers

import (
	"slices"
	"sync"
	"time"
)

const (
	// A summary lasts at least this long, as well as Least answers.
	leastSpan = 2 * time.Second
	// A Recorder keeps this many summaries, which is five minutes or more.
	maxRecent = 150
)

// Recorder cuts one release's answers into summaries, and keeps the latest. It is safe for concurrent use.
type Recorder struct {
	// Closed, if set, is given each summary, which it must not change.
	Closed func(Summary)

	mu     sync.Mutex
	open   Summary
	began  time.Time
	recent []Summary
}

// Record has count add one answer to the open summary.
func (r *Recorder) Record(now time.Time, count func(*Summary)) {
	if closed, isClosed := r.add(now, count); isClosed && r.Closed != nil {
		r.Closed(closed)
	}
}

func (r *Recorder) add(now time.Time, count func(*Summary)) (closed Summary, isClosed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.open.Count == 0 {
		r.began = now
	}
	count(&r.open)
	if r.open.Count < Least || now.Sub(r.began) < leastSpan {
		return Summary{}, false
	}
	closed = r.open
	closed.Cut(MaxLabels)
	r.open = Summary{}
	if len(r.recent) == maxRecent {
		r.recent = slices.Delete(r.recent, 0, 1)
	}
	r.recent = append(r.recent, closed)
	return closed, true
}

// Recent returns the latest summaries, in order of time. The caller must not change them.
func (r *Recorder) Recent() []Summary {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.recent)
}
