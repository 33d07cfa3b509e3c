package serving

import (
	"context"
	"errors"
	"math/bits"
	"sync"
	"time"

	"edged/agent/internal/schedule"
	"edged/agent/internal/worker"
	"edged/task"
)

// usualShare of a release's answers are of its usual size or smaller.
const usualShare = 0.95

// sizes sums up the requests that a release has answered, in classes that double.
type sizes [bits.UintSize + 1]struct {
	count    int
	largest  int
	quickest time.Duration // of the largest
}

func (s *sizes) add(size int, took time.Duration) {
	class := &s[bits.Len(uint(size))]
	if class.count == 0 || size > class.largest || size == class.largest && took < class.quickest {
		class.largest = size
		class.quickest = took
	}
	class.count++
}

// usual is zero if there were no answers.
func (s *sizes) usual() int {
	total := 0
	for _, class := range s {
		total += class.count
	}
	seen := 0
	for _, class := range s {
		seen += class.count
		if class.count > 0 && float64(seen) >= usualShare*float64(total) {
			return class.largest
		}
	}
	return 0
}

// quickest is the least time in which a request at least that large was answered.
func (s *sizes) quickest(size int) (least time.Duration, known bool) {
	for _, class := range s[bits.Len(uint(size)):] {
		if class.count > 0 && class.largest >= size && (!known || class.quickest < least) {
			least = class.quickest
			known = true
		}
	}
	return least, known
}

// traffic tells a release that is slow or heavy from a caller who asks for more: by what the release before it did.
type traffic struct {
	before    sizes
	usualSize int // of those

	mu  sync.Mutex
	own sizes
}

// follow must come before the first request. A release that is loaded again keeps its yardstick.
func (t *traffic) follow(old *traffic, same bool) {
	old.mu.Lock()
	defer old.mu.Unlock()
	t.before = old.own
	if same {
		t.own = old.own
	}
	if same || old.own.usual() == 0 {
		t.before = old.before
	}
	t.usualSize = t.before.usual()
}

func (t *traffic) add(size int, took time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.own.add(size, took)
}

// abandoned reports whether a request ended because its caller would wait no longer.
func abandoned(outcome error) bool {
	return errors.Is(outcome, context.Canceled) || errors.Is(outcome, errDeadline) || errors.Is(outcome, schedule.ErrSuperseded)
}

// isEvidence reports whether an outcome says anything about the release.
func isEvidence(outcome error) bool {
	return !task.BlamesCaller(outcome) && !abandoned(outcome) && !errors.Is(outcome, worker.ErrExcused)
}

// testify gives the device's trial and the controller's gates what a request shows of the release itself. They
// get its own time: no wait in a queue or for pacing, no compiling for a new shape, and no share of other models' work.
func (l *Lease) testify(p plan, a attempt, outcome error) {
	r := l.release
	source := r.sourceOf(a, p.pinned)
	// The latency gate counts a fallback's requests but not their times, as suits one that is larger than those it is compared with.
	if usual := r.traffic.usualSize; usual > 0 && a.size > usual && !a.sizedByRelease {
		source.Fallback = true
	}
	// The same goes for an answer from the CPU while it only stands in for the GPU.
	if r.workers.State().Interim {
		source.Fallback = true
	}
	before, known := r.traffic.before.quickest(a.size)
	late := r.LatencyBudget > 0 && a.own > r.LatencyBudget
	// Size explains a late answer, unless the release before was in time with as much, or no model's work grows that fast.
	wasInTime := known && before <= r.LatencyBudget
	lateBySize := late && !wasInTime && float64(a.own) <= a.allowance*float64(r.LatencyBudget)

	switch {
	case outcome == nil:
		r.traffic.add(a.size, a.own)
		l.registry.Meter.Request(source, a.own, false)
		if r.Chat == nil {
			l.charge(source, a, 0)
		}
		if !lateBySize {
			r.timeAnswer(a.variant, late)
		}
	case abandoned(outcome):
		// Otherwise a release so slow that every caller gives up would never be found out.
		if known && a.own > 2*before && r.Chat == nil {
			l.registry.Meter.Request(source, a.own, false)
		}
		if late && !lateBySize {
			r.timeAnswer(a.variant, late)
		}
	case isEvidence(outcome):
		l.registry.Meter.Request(source, a.own, true)
	}
}
