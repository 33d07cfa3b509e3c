package governor

import (
	"fmt"
	"time"
)

const (
	// Three misses among about the last hundred answers are too many.
	missMemory, missesAllowed = 100.0, 3.0

	firstHold, longestHold = 10.0, 600.0 // seconds on the lighter variant
	// If the figures say that the better variant is still too slow, it is tried after this many holds all the same.
	holdsBeforeProbe = 6
	relapseWithin    = 60.0
)

// budget keeps a model within its latency budget.
type budget struct {
	top            int
	reason         string
	misses         float64
	slowest        float64 // of late, in seconds
	stepped, tried float64
	hold           float64
	stuck          bool // it misses the budget, and no variant is quicker
}

func (m *model) watchBudget(now float64) {
	b, serving := &m.budget, max(m.choice.For(0), m.top)
	if m.Budget == 0 || m.pinned {
		*b = budget{}
		return
	}
	if b.top > 0 && now-b.stepped < 2*Period.Seconds() {
		return // these answers were queued for the slower variant
	}
	if m.Answered > 0 {
		b.slowest = max(m.Slowest.Seconds(), 0.9*b.slowest)
	}
	// One stall makes several requests late, and counts once.
	b.misses = b.misses*max(1-float64(m.Answered)/missMemory, 0) + float64(min(m.Late, 1))
	mostlyLate := m.Late >= missesAllowed && 2*m.Late > m.Answered
	missing := m.Late > 0 && (b.misses > missesAllowed-0.5 || mostlyLate)
	quicker, hasQuicker := m.quicker(serving)
	b.stuck = !hasQuicker && b.misses >= 1
	switch {
	case b.top > 0 && m.rungs[b.top].noQuicker: // it has turned out so
		if next, exists := m.quicker(b.top); exists {
			b.top = next
		} else {
			b.top = m.slower(b.top)
		}
	case missing && hasQuicker:
		if b.hold = min(2*b.hold, longestHold); b.tried == 0 || now-b.tried > relapseWithin {
			b.hold = firstHold
		}
		b.reason = fmt.Sprintf("%s cannot keep to the latency budget of %s: its answers take up to %s",
			m.Variants[serving].Name, m.Budget, seconds(b.slowest).Round(10*time.Microsecond))
		b.top, b.stepped, b.misses, b.slowest = quicker, now, 0, 0
	case b.top > 0 && now-b.stepped >= b.hold && b.misses < 1:
		better := m.slower(b.top)
		expected := b.slowest * m.latency(better) / m.latency(serving)
		if max(expected, m.latency(better)) <= m.Budget.Seconds() || now-b.stepped >= holdsBeforeProbe*b.hold {
			b.top, b.stepped, b.tried = better, now, now
		}
	}
}
