package governor

import "cmp"

// refresh tells a sensor's new readings from repeats, since many sensors take a reading less often than they
// are asked for one. A repeat taken for new would make the sensor seem far less noisy than it is.
type refresh struct {
	started        bool
	value          float64
	changed, taken float64 // when the value last did, and when one last was
	every          float64 // about the shortest time between two changes; zero until there have been two
}

// fresh reports whether a reading is new. No sensor is taken to be slower than one in longest seconds.
func (r *refresh) fresh(now, value, longest float64) bool {
	const forgetting = 0.02
	if r.started && value == r.value && now-r.taken < r.patience(longest) {
		return false
	}
	if r.started && value != r.value {
		if gap := min(now-r.changed, longest); r.changed > 0 {
			r.every = min(gap, cmp.Or(r.every, gap)*(1-forgetting)+gap*forgetting)
		}
		r.changed = now
	}
	r.started, r.value, r.taken = true, value, now
	return true
}

// patience is how long a value must stand to count again. A slow sensor keeps its own time, so it is given one step more.
func (r *refresh) patience(longest float64) float64 {
	every, period := cmp.Or(r.every, longest), Period.Seconds()
	if every < 1.6*period {
		return 0
	}
	return every + period/2
}
