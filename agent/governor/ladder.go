package governor

import "time"

// Room is left for a run that takes a little longer than usual.
const jitterAllowance = 1.2

// Ladder is how long each variant is expected to run, best first. Zero is unknown.
type Ladder []time.Duration

// Fit returns the best variant, from first to last, that would answer within allowed after
// waiting that long for its turn. If none would, it returns the quickest and false.
func (l Ladder) Fit(first, last int, wait, allowed time.Duration) (variant int, fits bool) {
	quickest := first
	for variant = first; variant <= last; variant++ {
		if variant > first && l[quickest].Seconds() >= shortestTelling && l[variant].Seconds() >= skipFrom*l[quickest].Seconds() {
			continue // it is no lighter on this device
		}
		if wait+time.Duration(jitterAllowance*float64(l[variant])) <= allowed {
			return variant, true
		}
		quickest = variant
	}
	return quickest, false
}

// WithinBudget lightens one request that a queue would otherwise make late, and reports whether that
// is enough. With no queue the governor's choice stands, which is how it learns that a variant has become faster.
func (l Ladder) WithinBudget(chosen, last int, wait, budget time.Duration) (variant int, fits bool) {
	if wait == 0 || budget == 0 {
		return chosen, true
	}
	return l.Fit(chosen, last, wait, budget)
}

// Rest is the pause that must follow a run to keep to a duty.
func Rest(ran time.Duration, duty float64) time.Duration {
	return time.Duration(float64(ran) * (1/duty - 1))
}
