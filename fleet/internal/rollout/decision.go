package rollout

import (
	"maps"
	"math"
	"slices"
	"time"

	"edged/fleet/internal/store"
)

// unnumbered marks a withdrawal that has yet to get its number. Like that number, it is above every order so far.
const unnumbered = math.MaxInt64

// Decision is the next State, and the effects of going to it.
type Decision struct {
	Next State
	// Rows are those of the database that differ in Next.
	Rows Rows
	// Events are for the log and the audit log.
	Events []Event
	// Reassign reports that devices' assignments may differ in Next.
	Reassign bool

	before State
	// stopped lists the rollouts that it halts, pauses, aborts, rolls back, or takes from a device on which they failed.
	stopped []int64
}

// Event is something that the controller did to a rollout by itself.
type Event struct {
	Time    time.Time
	Rollout int64
	Title   string // of the change
	Action  string // advanced, widened, completed, halted or continued
	Detail  string
}

// Numbered gives each withdrawal in the decision a number from next. It must come before the decision is stored or acted on.
func (d Decision) Numbered(next func() int64) Decision {
	for _, id := range d.stopped {
		ro := *d.Next.get(id)
		if ro.WithdrawnAt == unnumbered {
			ro.WithdrawnAt = next()
			d.Next = d.Next.with(&ro)
		}
	}
	return d
}

// OnlyStops returns the part of the decision that keeps a change from spreading, or sends devices back.
// That part goes ahead even if the database refuses it, since a full disk must not keep a bad release on the fleet.
func (d Decision) OnlyStops() Decision {
	stops := Decision{Next: d.before, Rows: d.Rows, before: d.before}
	for _, id := range d.stopped {
		if d.before.get(id) != nil {
			stops.Next = stops.Next.with(d.Next.get(id))
			stops.stopped = append(stops.stopped, id)
			stops.Reassign = true
		}
	}
	stops.Events = filter(d.Events, func(e Event) bool { return slices.Contains(stops.stopped, e.Rollout) })
	return stops
}

// draft is a Decision in the making. It copies each part of the State before it changes that.
type draft struct {
	Decision
	fleet Fleet
	now   time.Time
}

func newDraft(s State, fleet Fleet, now time.Time) *draft {
	return &draft{Decision: Decision{Next: s, before: s}, fleet: fleet, now: now}
}

// edit returns the draft's own copy of a rollout.
func (dr *draft) edit(id int64) *rollout {
	ro := dr.Next.get(id)
	if ro != dr.before.get(id) {
		return ro
	}
	copied := *ro
	copied.members = maps.Clone(ro.members)
	copied.failures = maps.Clone(ro.failures)
	dr.Next = dr.Next.with(&copied)
	return &copied
}

// save marks the rollout's own record as changed.
func (dr *draft) save(ro *rollout) { dr.Rows.rollouts = append(dr.Rows.rollouts, ro.ID) }

// announce saves the rollout, and says what has happened to it.
func (dr *draft) announce(ro *rollout, action, detail string) {
	dr.save(ro)
	dr.Events = append(dr.Events, Event{Time: dr.now, Rollout: ro.ID, Title: ro.title(), Action: action, Detail: detail})
}

func (dr *draft) markStopped(ro *rollout) {
	if !slices.Contains(dr.stopped, ro.ID) {
		dr.stopped = append(dr.stopped, ro.ID)
	}
	dr.Reassign = true
}

func (dr *draft) setMember(ro *rollout, m store.Member) {
	ro.members[m.Device] = m
	dr.Rows.members = append(dr.Rows.members, deviceRow{ro.ID, m.Device})
}

func (dr *draft) dismiss(ro *rollout, device string) {
	delete(ro.members, device)
	dr.Rows.members = append(dr.Rows.members, deviceRow{ro.ID, device})
}

func (dr *draft) finish() Decision {
	dr.Rows = dr.Rows.Union(Rows{})
	return dr.Decision
}
