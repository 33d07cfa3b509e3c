package governor

import (
	"fmt"
	"math"
)

const (
	// Heat's switches between the same two variants are one decision from the third on,
	// until none has come for mixEndsAfter seconds.
	mixSwitches  = 3
	mixEndsAfter = 120.0
	mixMemory    = 60.0 // seconds over which the share is averaged
)

// mix recognises when a model takes turns between two variants to hold the temperature.
type mix struct {
	better, lighter int
	switches        int
	switched, at    float64
	onBetter, total float64 // seconds, fading
	steady          bool
}

// follow reports whether a switch is part of a mix already announced, and any news of the mix itself.
func (x *mix) follow(p *Policy, m *model, from, to int, forHeat bool) (routine bool, news string) {
	elapsed := p.now - x.at
	fade := max(1-elapsed/mixMemory, 0)
	x.at, x.onBetter, x.total = p.now, fade*x.onBetter, fade*x.total+elapsed
	if from == x.better {
		x.onBetter += elapsed
	}
	switch {
	case from == to && x.switches > 0 && (p.now-x.switched > mixEndsAfter || m.pinned || m.top > x.better):
		if x.steady && !m.pinned {
			news = "staying on it: " + p.temperature()
		}
		*x = mix{at: p.now}
	case from == to:
	case !forHeat:
		*x = mix{at: p.now}
	case x.switches == 0 || min(from, to) != x.better || max(from, to) != x.lighter:
		*x = mix{better: min(from, to), lighter: max(from, to), switches: 1, switched: p.now, at: p.now}
	default:
		x.switches, x.switched = x.switches+1, p.now
		if routine = x.steady; !routine && x.switches >= mixSwitches {
			x.steady, news = true, x.describe(p, m)
		}
	}
	return routine, news
}

func (x *mix) describe(p *Policy, m *model) string {
	return fmt.Sprintf("taking turns between %s (%.0f%% of the time) and %s to stay under %.4g °C",
		m.Variants[x.better].Name, 5*math.Round(20*x.onBetter/x.total), m.Variants[x.lighter].Name, p.limitC())
}
