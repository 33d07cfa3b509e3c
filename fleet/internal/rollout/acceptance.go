package rollout

import "time"

// Acceptance says where the accepting of a halt stands.
type Acceptance struct {
	// Possible reports that Accept would start a new rollout.
	Possible bool
	// As is the ID of the latest rollout that has taken the halted one on again, or 0.
	As int64
}

// Acceptance changes nothing.
func (s State) Acceptance(id int64, fleet Fleet, now time.Time) Acceptance {
	var a Acceptance
	_, started, err := Accept(s, fleet, id, s.LastOrder()+1, now)
	a.Possible = err == nil && s.get(started) == nil
	for _, ro := range s.rollouts {
		if ro.Accepts == id {
			a.As = ro.ID
		}
	}
	return a
}
