package governor

// A model that mixes is shown on the lightest variant that has had shownFrom of its recent
// requests, until that falls under shownUntil. So its status does not change with each request.
const shownFrom, shownUntil = 0.15, 0.03

// settle follows the plan with the variant that the model is shown on, and why.
func (p *Policy) settle(m *model) {
	before := max(m.shown, m.top)
	m.shown = m.variant()
	if m.mixing && !m.pinned {
		m.shown = p.steadily(m, before)
		if m.mix.Quota == 0 { // all get the planned variant, whichever is shown
			m.mix = Mix{Better: m.variant(), Lighter: m.variant(), Quota: 1}
		}
	}
	if m.refused && (m.shown > before || m.heldFor == Best || m.objection == overBudget || m.objection == wouldOverheat) {
		m.heldFor, m.heldReason = p.explain(m)
	}
	switch {
	case m.shown > before:
		m.steppedDown = p.now
	case m.shown < before:
		m.steppedUp = p.now
	}
	if m.shown < before || m.refused && m.mix.Quota > 0 {
		p.heat.raised = p.moment()
	}
	if m.variant() == m.top {
		m.cooled = 0
	}
	if m.shown == m.top {
		m.shown = 0
	}
}

// steadily is the variant to show for a model that mixes, and was shown on before.
func (p *Policy) steadily(m *model, before int) int {
	planned := m.variant()
	if planned > before && (m.recent.from(planned) >= shownFrom || p.heeded() && p.heat.now.level > p.heat.target()+relapseC) {
		return planned
	}
	if planned >= before || p.now-m.steppedUp < p.cycle() || p.now-m.steppedDown < p.cycle() {
		return before
	}
	for before > planned && (m.recent.from(before) < shownUntil || p.now-m.refusedAt > p.cycle()) {
		before--
	}
	for before > planned && m.rungs[before].noCooler {
		before--
	}
	return before
}
