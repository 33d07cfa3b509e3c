package governor

import (
	"fmt"
	"math"
	"strings"
)

const (
	// Heat's switches among variants that have all served lately are one decision from
	// the second on, until none has come for mixEndsAfter seconds.
	mixSwitches  = 2
	mixEndsAfter = 120.0
	mixMemory    = 60.0 // seconds over which the shares are averaged
)

// mix recognises when a model takes turns between variants to hold the temperature.
type mix struct {
	turns        []turn // of each variant; nil unless heat has moved the model lately
	returns      int
	switched, at float64
}

type turn struct {
	served float64 // seconds, fading
	last   float64 // when it last did
}

func (x *mix) steady() bool { return x.returns >= mixSwitches }

// follow reports whether a switch is part of a mix already announced, and any news of the mix itself.
func (x *mix) follow(p *Policy, m *model, from, to int, forHeat bool) (routine bool, news string) {
	if x.turns == nil && !forHeat {
		return false, ""
	}
	if x.turns == nil {
		x.turns, x.at = make([]turn, len(m.rungs)), p.now
	}
	elapsed := p.now - x.at
	for i := range x.turns {
		x.turns[i].served *= max(1-elapsed/mixMemory, 0)
	}
	x.at, x.turns[from] = p.now, turn{x.turns[from].served + elapsed, p.now}
	switch {
	case m.pinned || m.topCause == Battery || from != to && !forHeat:
		*x = mix{}
	case from == to && p.now-x.switched > mixEndsAfter:
		if x.steady() {
			news = "no longer taking turns: " + p.temperature()
		}
		*x = mix{}
	case from == to:
	case x.turns[to].last == 0 || p.now-x.turns[to].last > mixEndsAfter:
		x.switched = p.now
	default:
		routine, x.switched = x.steady(), p.now
		if x.returns++; !routine && x.steady() {
			news = x.describe(p, m)
		}
	}
	return routine, news
}

func (x *mix) describe(p *Policy, m *model) string {
	total := 1e-9
	for _, t := range x.turns {
		total += t.served
	}
	var shares []string
	for i, t := range x.turns {
		if percent := 5 * math.Round(20*t.served/total); percent > 0 {
			shares = append(shares, fmt.Sprintf("%s %.0f%%", m.Variants[i].Name, percent))
		}
	}
	return fmt.Sprintf("taking turns to stay under %.4g °C: %s of the time", p.limitC(), strings.Join(shares, ", "))
}
