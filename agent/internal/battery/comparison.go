package battery

import (
	"math"
	"time"
)

const (
	// A model that runs for this much of the time is as busy as it can be.
	saturated = 0.9
	// A back end cannot keep up if it is saturated for this long by requests that left the other this much rest.
	saturatedLimit, leastRest = 6 * time.Second, 0.2
	// Two spells are alike if their rates of work are within this ratio, and other models' shares this close.
	alikeRatio, alikeShares = 1.25, 0.1
)

type outcome int

const (
	unfinished outcome = iota
	tooQuiet           // the model has too few requests to measure
	spoiled            // the spells cannot be compared
	tooSlow            // the other back end cannot serve these callers
	measured
)

// comparison measures a spell on the back end that serves, and then one on the other.
type comparison struct {
	subject       Model // as it began
	first, second *spell

	since  time.Duration // of this phase
	moved  bool
	start  *totals // of the spell in progress
	rested totals  // when the other back end was last seen not to be saturated
}

// totals are the counters at one moment.
type totals struct {
	at, busy, othersBusy time.Duration
	joules               float64
	answers, work        int64
}

// spell is the rates between two totals, each to the second.
type spell struct {
	watts, share, othersShare, answers, work float64
}

func totalsOf(now time.Duration, r Reading, m Model) totals {
	t := totals{at: now, busy: m.Busy, joules: r.Joules, answers: m.Answers, work: m.Work}
	for _, other := range r.Models {
		if other.Name != m.Name {
			t.othersBusy += other.Busy
		}
	}
	return t
}

func (t totals) since(start totals) *spell {
	seconds := (t.at - start.at).Seconds()
	return &spell{
		watts:       (t.joules - start.joules) / seconds,
		share:       (t.busy - start.busy).Seconds() / seconds,
		othersShare: (t.othersBusy - start.othersBusy).Seconds() / seconds,
		answers:     float64(t.answers-start.answers) / seconds,
		work:        float64(t.work-start.work) / seconds,
	}
}

func (c *comparison) step(now time.Duration, r Reading, m Model) outcome {
	current := totalsOf(now, r, m)
	switch {
	case c.first == nil:
		return c.measureFirst(current, m)
	case !c.moved:
		return c.awaitMove(current, m)
	}
	return c.measureSecond(current, m)
}

// measure returns nil until the spell is over.
func (c *comparison) measure(current totals) *spell {
	if c.start == nil && current.at-c.since >= settling {
		c.start = &current
	}
	if c.start == nil || current.at-c.start.at < measuring {
		return nil
	}
	return current.since(*c.start)
}

func (c *comparison) measureFirst(current totals, m Model) outcome {
	if m.Variant != c.subject.Variant || m.Backend != c.subject.Backend {
		return tooQuiet // nothing has moved, so starting again is free
	}
	c.first = c.measure(current)
	if c.first == nil {
		return unfinished
	}
	if c.first.share < leastShare || c.first.work <= 0 {
		return tooQuiet
	}
	c.since = current.at
	c.start = nil
	return unfinished
}

func (c *comparison) awaitMove(current totals, m Model) outcome {
	if m.Backend == c.subject.Other {
		c.moved = true
		c.since = current.at
		c.rested = current
		return c.measureSecond(current, m)
	}
	if current.at-c.since > movingLimit {
		return spoiled
	}
	return unfinished
}

func (c *comparison) measureSecond(current totals, m Model) outcome {
	if m.OverBudget || c.fallsBehind(current) {
		return tooSlow
	}
	if m.Variant != c.subject.Variant || m.Backend != c.subject.Other {
		return spoiled
	}
	c.second = c.measure(current)
	switch {
	case c.second == nil:
		return unfinished
	case !alike(*c.first, *c.second):
		return spoiled
	}
	return measured
}

func (c *comparison) fallsBehind(current totals) bool {
	if current.at == c.rested.at || c.first.share > 1-leastRest {
		return false
	}
	if current.since(c.rested).share < saturated {
		c.rested = current
	}
	return current.at-c.rested.at >= saturatedLimit
}

// alike reports whether the same callers asked for as much in both spells, or for all that they could get.
func alike(a, b spell) bool {
	if b.work <= 0 || math.Abs(a.othersShare-b.othersShare) > alikeShares {
		return false
	}
	sameRate := max(a.work, b.work) <= alikeRatio*min(a.work, b.work)
	return sameRate || min(a.share, b.share) > 1-leastRest
}

// cost is in joules for a unit of work. The board draws its idle power whatever runs, so that is left out.
func (s spell) cost(idleWatts float64) float64 { return max(s.watts-idleWatts, 0) / s.work }

// saving is the share of the first back end's energy that the second does without.
func (c *comparison) saving(idleWatts float64) float64 {
	before := c.first.cost(idleWatts)
	if before == 0 {
		return 0
	}
	// Where the idle power is unknown, more requests make each look cheaper, so the board must also draw less in all.
	if idleWatts == 0 && c.second.watts >= c.first.watts {
		return 0
	}
	return 1 - c.second.cost(idleWatts)/before
}
