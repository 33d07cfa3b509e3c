package governor

import "fmt"

// choose settles a model's variant, and announces any change.
func (p *Policy) choose(m *model) Choice {
	before := m.choice
	c := Choice{Variant: max(m.shown, m.top), First: m.keep, Cause: m.topCause, Latency: make(Ladder, len(m.rungs))}
	for i, r := range m.rungs {
		c.Latency[i] = seconds(r.latency())
	}
	if m.mix.Better != c.Variant || m.mix.Lighter != c.Variant {
		c.Mix = m.mix
	}
	if c.Variant > m.top {
		c.Cause = m.heldFor
	}
	changed := c.Variant != before.Variant || (c.Cause == Pinned) != (before.Cause == Pinned)
	c.Reason = before.Reason
	if changed || c.Cause != before.Cause || c.Reason == "" {
		c.Reason = p.reason(m, c.Cause)
	}
	forLimit := changed && (c.Cause.isLimit() || before.Cause.isLimit() && c.Variant == m.top && !m.pinned)
	routine, news := m.turns.follow(p, m, before.Variant, c.Variant, forLimit)
	if news != "" {
		p.events = append(p.events, Event{m.Name, m.Variants[c.Variant].Name, m.heldFor, false, news})
	} else if changed && !routine {
		p.events = append(p.events, p.announce(m, before, c))
	}
	m.choice = c

	settled := c.Cause.isLimit() && p.now-m.steppedDown > p.cycle()
	// A model may be shown on its best variant while a few of its requests get another.
	partly := c.Variant == m.top && m.mixing && !m.pinned && m.heldFor.isLimit() && p.now-m.refusedAt < p.cycle()
	switch {
	case m.blended() && (settled || partly || m.turns.steady()):
		c.Cause, c.Reason = m.heldFor, p.describeShares(m)
	case settled && p.reading.HasSensor && m.refused: // the figures in it are old by now
		_, c.Reason = p.explain(m)
	}
	c.Reason = p.withSkips(m, c)
	return c
}

func (c Cause) isLimit() bool { return c == Heat || c == Power }

// withSkips adds to a reason the variants that a step down has passed over, or that pacing stands in for.
func (p *Policy) withSkips(m *model, c Choice) string {
	reason := c.Reason
	wantsLighter := c.Cause != Best || m.topCause == Best && (p.pacing.duty < 1 || p.heat.hot || p.lowBattery || m.budget.stuck)
	for _, r := range m.rungs {
		switch {
		case !r.noCooler || !wantsLighter || m.pinned:
		case reason == "":
			reason = r.skipReason
		default:
			reason += "; " + r.skipReason
		}
	}
	return reason
}

func (p *Policy) reason(m *model, cause Cause) string {
	switch cause {
	case Heat, Power:
		return m.heldReason
	case Latency:
		return m.budget.reason
	case Memory:
		return MemoryReason(m.Variants[m.top-1].Name)
	case Battery:
		return fmt.Sprintf("the battery is low: %.0f%% and discharging", p.reading.BatteryPercent)
	case Pinned:
		return PinnedReason
	}
	return ""
}

func (p *Policy) announce(m *model, before, now Choice) Event {
	e := Event{m.Name, m.Variants[now.Variant].Name, now.Cause, now.Variant > before.Variant, p.withSkips(m, now)}
	if now.Cause == Pinned || e.Down && before.Cause != Pinned {
		return e
	}
	e.Cause, e.Reason = before.Cause, map[Cause]string{
		Heat:    "there is room again: " + p.temperature(),
		Power:   "there is room again: " + p.draw(),
		Latency: fmt.Sprintf("it may meet the latency budget of %s again", m.Budget),
		Memory:  "it fits in memory again",
		Battery: "the battery is no longer low",
		Pinned:  "no longer pinned",
	}[before.Cause]
	if left := m.rungs[before.Variant]; left.noCooler && before.Cause != Pinned && before.Cause != Memory {
		e.Reason = left.skipReason
	}
	return e
}
