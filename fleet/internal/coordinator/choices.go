package coordinator

import (
	"maps"

	"edged/fleet/internal/rollout"
)

// Undoing says what a rollback of one rollout would do, or has done.
func (v *View) Undoing(id int64) rollout.Undoing {
	p := v.dispatcher
	s := p.snapshot()
	p.mu.Lock()
	admitted := maps.Clone(p.admitted)
	p.mu.Unlock()
	return s.state.Undoing(id, s.fleet, admitted)
}

// Acceptance says whether a rollout's halt can be accepted, or has been.
func (v *View) Acceptance(id int64) rollout.Acceptance {
	s := v.dispatcher.snapshot()
	return s.state.Acceptance(id, s.fleet, s.time)
}
