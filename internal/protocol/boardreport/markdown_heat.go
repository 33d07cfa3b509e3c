package boardreport

import (
	"fmt"
	"math"
)

func (p *page) heat(h Heat) {
	p.line("\n## Heat\n")
	if len(h.Samples) == 0 {
		p.line("There was no heat run: %s.", h.Detail)
		return
	}
	how := "at full load"
	if h.Outcome != HeatDone {
		how = "stopping short of the limit"
	}
	p.line("The %s model ran on %s for %.0f s, %s. %s went from %.1f °C to a peak of %.1f °C, and its limit is %s °C.\n",
		h.Kind, h.Backend, h.LoadSeconds, how, h.Sensor, h.Samples[0].Celsius, h.PeakC, figure(h.LimitC))
	p.line("- Full rate: %s answers a second at first, and %s at the end", figure(h.FirstRate), figure(h.LastRate))
	if h.LoadWatts > 0 {
		p.line("- Power: %s W at rest, and %s W under load", figure(h.IdleWatts), figure(h.LoadWatts))
	}
	if h.Model == nil {
		p.line("- No time constants: %s", h.Detail)
		return
	}
	m := h.Model
	p.line("- At rest: %.0f °C", m.IdleC)
	for _, node := range m.Nodes {
		p.line("- Time constant: %s, for a rise of %s", node.Seconds.in("s"), node.RiseC.in("°C"))
	}
	p.line("- Full load would settle at: %s", m.SteadyC.in("°C"))
	p.line("- Sustained rate under the limit: %s", m.SustainedRate.rateIn("answers a second"))
	p.line("- Sensor: %s s late, in steps of %s °C; the model is out by %.2f °C", figure(m.DelaySeconds), figure(m.QuantumC), m.NoiseC)
	p.line("\nEach range holds the values that fit about as well. The last two figures extrapolate from %.0f s, "+
		"and cannot foresee a fan that had not started or a closed case that warms for an hour. A longer `--duration` narrows them.", h.Samples[len(h.Samples)-1].Seconds)
}

// rough keeps two digits, or all that are before the point.
func rough(value float64) string {
	if math.Abs(value) >= 10 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.2g", value)
}

// in writes an estimate whose upper end may be open.
func (e Estimate) in(unit string) string {
	if e.Open {
		return fmt.Sprintf("at least %s %s (the run was too short to tell how much more; %s fits best)", rough(e.Low), unit, rough(e.Value))
	}
	if rough(e.Low) == rough(e.High) {
		return rough(e.Value) + " " + unit
	}
	return fmt.Sprintf("%s %s (%s to %s)", rough(e.Value), unit, rough(e.Low), rough(e.High))
}

// rateIn writes an estimate whose lower end may be open.
func (e Estimate) rateIn(unit string) string {
	if e.Open {
		return fmt.Sprintf("at most %s %s (the run was too short to tell how much less; %s fits best)", rough(e.High), unit, rough(e.Value))
	}
	return e.in(unit)
}
