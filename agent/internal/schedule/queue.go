package schedule

import (
	"cmp"
	"slices"
	"time"
)

const (
	// longestPatience is how long a job lets later ones with deadlines go first, unless the latency budget is shorter.
	longestPatience = time.Second
	// A job that pacing holds looks this often whether the duty has risen.
	paceSlice = 100 * time.Millisecond
)

// queue is the policy by which waiting jobs go. It has no lock, clock or goroutine.
//
// The highest priority goes first, and within a priority the job that is due soonest. A job is due at its deadline,
// or once it has waited for patience. So jobs without deadlines go in order of arrival, and deadlines cannot starve them.
type queue struct {
	patience time.Duration
	waiting  []*entry // the next to go comes first
	arrivals uint64
}

// entry is a job that waits.
type entry struct {
	Job
	seat    *seat // nil unless the job is a step of a batch
	due     time.Time
	arrival uint64
	verdict chan verdict
}

func newQueue(budget time.Duration) queue {
	if budget <= 0 {
		return queue{patience: longestPatience}
	}
	return queue{patience: min(budget, longestPatience)}
}

func goesBefore(a, b *entry) int {
	return cmp.Or(cmp.Compare(b.Priority, a.Priority), a.due.Compare(b.due), cmp.Compare(a.arrival, b.arrival))
}

// add returns the job that is no longer worth running, if there is one. That may be e itself.
func (q *queue) add(e *entry, now time.Time) (superseded *entry) {
	q.arrivals++
	e.arrival = q.arrivals
	e.due = now.Add(q.patience)
	if !e.Deadline.IsZero() && e.Deadline.Before(e.due) {
		e.due = e.Deadline
	}

	superseded = q.inStream(e.Stream)
	if superseded != nil && superseded.Frame > e.Frame {
		return e
	}
	if superseded != nil {
		q.remove(superseded)
		// The stream keeps its place, or a fast camera would go to the back for ever.
		e.arrival = superseded.arrival
		if superseded.due.Before(e.due) {
			e.due = superseded.due
		}
	}
	at, _ := slices.BinarySearchFunc(q.waiting, e, goesBefore)
	q.waiting = slices.Insert(q.waiting, at, e)
	return superseded
}

func (q *queue) inStream(stream string) *entry {
	for _, e := range q.waiting {
		if stream != "" && e.Stream == stream {
			return e
		}
	}
	return nil
}

// remove reports whether e was still waiting.
func (q *queue) remove(e *entry) bool {
	at := slices.Index(q.waiting, e)
	if at >= 0 {
		q.waiting = slices.Delete(q.waiting, at, at+1)
	}
	return at >= 0
}

// next removes the job that goes now, followed by the steps that go with it.
// If none may go yet, it says how soon to ask again, which is zero for an empty queue.
func (q *queue) next(now time.Time, p pace) (going []*entry, askIn time.Duration) {
	for _, e := range q.waiting {
		gathering := e.seat.gatheringFor(now)
		if gathering > 0 { // others may use the time
			askIn = sooner(askIn, gathering)
			continue
		}
		resting := p.holds(e.Job)
		if resting > 0 { // nothing overtakes it
			return nil, sooner(askIn, resting)
		}
		return q.takeWith(e), 0
	}
	return nil, askIn
}

func (q *queue) takeWith(first *entry) []*entry {
	going := []*entry{first}
	q.remove(first)
	if first.seat == nil {
		return going
	}
	q.waiting = slices.DeleteFunc(q.waiting, func(e *entry) bool {
		together := e.seat != nil && e.seat.round == first.seat.round
		if together {
			going = append(going, e)
		}
		return together
	})
	return going
}

// sooner takes a zero for no time at all.
func sooner(known, other time.Duration) time.Duration {
	if known == 0 {
		return other
	}
	return min(known, other)
}

// pace is what the governor allows at one moment.
type pace struct {
	pacing bool
	rest   time.Duration // until the next run may start
}

// holds is how long a job waits before the pace is looked at again. It is zero if the job may go.
func (p pace) holds(job Job) time.Duration {
	switch {
	case job.Unpaced:
		return 0
	case job.Priority == Idle && p.pacing:
		return paceSlice
	}
	return min(p.rest, paceSlice)
}
