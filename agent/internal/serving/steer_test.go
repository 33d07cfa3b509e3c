package serving

import "edged/internal/governor"

// choose stands in for the governor.
func (f *fixture) choose(variant int) {
	f.Steer(func(loads []governor.Load) governor.Decision {
		return governor.Decision{Duty: 1, Models: []governor.Choice{{Variant: variant, First: loads[0].First}}}
	})
}
