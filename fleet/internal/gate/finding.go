package gate

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"edged/fleet/internal/api"
)

// sumUp gives the verdict on canaries that have been compared, out of a wave of so many. where names their group, if they are one.
func (m measure) sumUp(limit float64, canaries, controls []reading, wave int, where string) Outcome {
	shown := only(canaries, unmasked)
	o := Outcome{Finding: api.Finding{Gate: m.gate, Measure: m.name, Verdict: api.Passed, Unit: m.unit, Worse: len(worse(shown)), Judged: len(shown),
		Limit: strings.Replace(fmt.Sprintf("+%g%s", limit, units[m.gate]), "+1 points", "+1 point", 1)}}
	if m.blamed(canaries, controls, wave) {
		shown = worse(canaries)
		o.Verdict = api.Failed
		o.Judged += len(shown) - o.Worse
		o.Worse = len(shown)
	}
	if len(shown) == 0 {
		o.Verdict = api.NoData
		return o
	}
	// The typical canary is one that has a peer to stand beside, if any has.
	if paired := only(shown, func(r reading) bool { return len(r.peers(controls)) > 0 }); len(paired) > 0 {
		typical := m.middle(paired)
		o.Canaries = typical.figures()
		o.Controls = m.middle(typical.peers(controls)).figures()
	} else {
		o.Canaries = m.middle(shown).figures()
	}
	if o.Verdict == api.Failed {
		o.Reason = m.reason(o.Finding, controls, where)
		for _, r := range shown {
			o.Strength += min(r.excess, MostStrength) * (1 - m.discount)
		}
	}
	return o
}

// peers returns the controls whose figures can stand beside the canary's: those of its hardware, on the same variant.
func (r reading) peers(controls []reading) []reading {
	return only(controls, func(c reading) bool { return c.Class == r.Class && c.variant == r.variant })
}

func (m measure) reason(f api.Finding, controls []reading, where string) string {
	reason := fmt.Sprintf("%s rose on %d of %d canaries%s, typically %s", m.name, f.Worse, f.Judged, where, m.phrase(f.Canaries))
	switch {
	case f.Controls != nil:
		reason += ", while like devices without the change went " + m.phrase(f.Controls)
	case len(controls) > 0: // their own figures would mislead, so only their drift is given
		reason += ", while other kinds of device without the change moved by " + m.drift(median(controls, m.change))
	}
	return fmt.Sprintf("%s; the %s gate allows %s", reason, m.gate, f.Limit)
}

func (m measure) drift(rise float64) string {
	if m.relative {
		return fmt.Sprintf("%+.0f%%", 100*math.Expm1(rise))
	}
	return fmt.Sprintf("%+.1f%s", rise, units[m.gate])
}

// middle returns the device whose figure rose by the median amount.
func (m measure) middle(group []reading) reading {
	return slices.SortedFunc(slices.Values(group), func(a, b reading) int { return cmp.Compare(m.change(a), m.change(b)) })[len(group)/2]
}

func (r reading) figures() *api.Change {
	return &api.Change{Before: r.before.value, After: r.after.value}
}

func (m measure) phrase(c *api.Change) string {
	return fmt.Sprintf("from %s to %s%s", api.Figure(c.Before), api.Figure(c.After), m.unit)
}
