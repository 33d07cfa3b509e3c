package governor

import (
	"fmt"
	"slices"
	"time"
)

// PinnedReason explains a pinned variant.
const PinnedReason = "pinned by an operator"

// MemoryReason explains why a variant does not serve.
func MemoryReason(variant string) string { return "memory is short, so " + variant + " is not loaded" }

// Insight is what the governor has learned, for people to read.
type Insight struct {
	Reason           string  // for the board as a whole, in plain words
	TargetC          float64 // zero without a sensor
	FastTau, SlowTau time.Duration
	RiseC            float64              // that full load adds in the end; zero until some work has been seen
	HeatC            map[string][]float64 // that each model's variants would add, at its present rate
}

// Explain describes the last step.
func (p *Policy) Explain() Insight {
	h, r := &p.heat, p.reading
	in := Insight{Reason: p.temperature(), HeatC: map[string][]float64{}}
	switch {
	case r.Throttled:
		in.Reason = p.throttling()
	case !r.HasSensor:
		in.Reason = "no temperature sensor answers, so heat cannot be managed"
	case r.Celsius >= p.limitC():
		in.Reason = fmt.Sprintf("too hot: %.1f °C is at or above the limit of %.4g °C", r.Celsius, p.limitC())
	case h.limited > 0 && p.now-h.limited < turnsEndAfter && r.Celsius > p.limitC()-mostMargin:
		in.Reason = fmt.Sprintf("holding the board just under its limit: %.1f °C of %.4g °C", r.Celsius, p.limitC())
	case slices.ContainsFunc(p.models, func(m *model) bool { return m.choice.Cause == Heat }):
		in.Reason = fmt.Sprintf("%.1f °C, with lighter variants to stay under the limit of %.4g °C", r.Celsius, p.limitC())
	}
	if slices.ContainsFunc(p.models, func(m *model) bool { return m.choice.Cause == Power }) || p.pacing.cause == Power {
		in.Reason = "holding the board under its power budget: " + p.draw() + "; " + in.Reason
	}
	if p.pacing.duty < 1 {
		in.Reason += fmt.Sprintf("; pacing requests, so that models run %.0f%% of the time", 100*p.pacing.duty)
	}
	if r.HasSensor {
		in.TargetC = r.LimitC + h.target() - h.doubtC
	}
	if h.board.informed {
		die, body := h.board.die, h.board.body
		in.FastTau, in.SlowTau, in.RiseC = seconds(die.tau), seconds(body.tau), die.riseC+body.riseC
	}
	for _, m := range p.models {
		for variant := range m.rungs {
			in.HeatC[m.Name] = append(in.HeatC[m.Name], in.RiseC*p.load(m, variant, m.rate))
		}
	}
	return in
}

// limitC is the board's limit, less what its throttle flag has taught.
func (p *Policy) limitC() float64 {
	return p.heat.limitC - float64(int(10*p.heat.early))/10
}

func (p *Policy) temperature() string {
	switch r := p.reading; {
	case !r.HasSensor:
		return "the board is not throttling"
	case r.Celsius >= p.limitC():
		return fmt.Sprintf("%.1f °C is at or above the limit of %.4g °C", r.Celsius, p.limitC())
	default:
		return fmt.Sprintf("%.1f °C is below the limit of %.4g °C", r.Celsius, p.limitC())
	}
}

func (p *Policy) draw() string {
	if p.power.best == nil {
		return "no power budget is in force"
	}
	return fmt.Sprintf("%.1f W of %.4g W", p.power.average, p.power.limitW)
}

// state words how the board stands against one of its limits.
func (p *Policy) state(limit Cause) string {
	if limit == Power {
		return p.draw()
	}
	return p.temperature()
}

func (p *Policy) throttling() string {
	if p.reading.UnderVoltage {
		return "the board is throttling because its supply voltage is too low: use a stronger power supply"
	}
	return "the board says that it is throttling"
}
