package gate

import (
	"math"
	"time"

	"edged/internal/protocol"
)

const (
	// A device's temperature wanders this far by itself, and this far when no unchanged device shows the weather.
	wanderC, blindWanderC = 3, 10
	// A board is taken to near its final temperature no more slowly than with this time constant.
	heatLag = 2 * time.Minute
	// A release that does more work is likelier to heat, so it is held to a slower curve, and for longer.
	cautiousHeatLag, cautiousSoak = 5 * time.Minute, time.Minute
	// A release that takes this many times the running time or energy for a request may heat more.
	moreWork = 1.1
	// A device that gets this many times its earlier requests warms whatever it serves.
	moreLoad = 2
	// With no control, the doubled limit covers this much of a day that warms by so many degrees an hour.
	coveredWeather, fastWarmingC = 10 * time.Minute, 24
)

// weather is how much hotter than before a device might be without the change.
func weather(controls []Subject) float64 {
	heat := measure{estimate: temperature}
	readings, _ := heat.read(only(controls, Subject.showsWeather), 0)
	if len(readings) == 0 {
		return blindWanderC
	}
	return wanderC + max(median(readings, heat.change), 0)
}

// showsWeather is false for a device whose governor holds its temperature, since that hides a warming day.
func (s Subject) showsWeather() bool { return s.Before.FallbackMs+s.After.FallbackMs == 0 }

// unseenWeatherC is how much more the day may have warmed when shadow runs or a widening have left the baseline far behind.
func (s Subject) unseenWeatherC() float64 {
	before, after := s.Before.Temperatures, s.After.Temperatures
	if len(before) == 0 || len(after) == 0 {
		return 0
	}
	age := time.Duration(after[len(after)-1].TimeMs-before[len(before)-1].TimeMs) * time.Millisecond
	return fastWarmingC * max(age-coveredWeather, 0).Hours()
}

// onBrink reports whether the device could reach its limit without the change.
func (s Subject) onBrink(weatherC float64) bool {
	near := s.LimitC != nil && s.Before.TemperatureC != nil && *s.Before.TemperatureC+weatherC >= *s.LimitC
	return near || s.Before.FallbackMs > 0 || s.Before.TemperatureC != nil && s.wasWarming()
}

// wasWarming reports whether the device would have warmed without the change, as when its traffic has only just begun.
func (s Subject) wasWarming() bool {
	if s.After.Requests >= leastRequests && s.After.rate() > moreLoad*s.Before.rate() && s.Before.ServingMs > 0 {
		return true
	}
	last := s.Before.lastTemperatures(time.Minute)
	if len(last) < 2 {
		return false
	}
	from, to := last[0], last[len(last)-1]
	minutes := float64(to.TimeMs-from.TimeMs) / float64(time.Minute.Milliseconds())
	return to.Celsius-from.Celsius > wanderC*minutes && to.Celsius-from.Celsius > 1
}

func (f Figures) rate() float64 { return float64(f.Requests) / float64(max(f.WatchedMs, 1)) }

func (f Figures) lastTemperatures(span time.Duration) []Thermometry {
	return only(f.Temperatures, func(t Thermometry) bool {
		return f.Temperatures[len(f.Temperatures)-1].TimeMs-t.TimeMs <= span.Milliseconds()
	})
}

// warmed is how far the latest readings lie above those just before the change.
func (r reading) warmed() float64 {
	before, after := r.Before.lastTemperatures(LeastSoak), r.After.lastTemperatures(LeastSoak/6)
	if len(before) == 0 || len(after) == 0 {
		return 0
	}
	return meanC(after) - meanC(before)
}

func meanC(readings []Thermometry) float64 {
	var sum float64
	for _, t := range readings {
		sum += t.Celsius
	}
	return sum / float64(len(readings))
}

// staysCool reports whether a canary is under the curve that would take it to the limit.
// That it does no more work would not be enough: on other cores or another back end, the same running time can draw more power.
func staysCool(r reading, _ Look) bool {
	if r.Before.TemperatureC == nil {
		return true
	}
	watched := time.Duration(r.After.WatchedMs) * time.Millisecond
	lag := heatLag
	if r.worksMore() {
		if watched < cautiousSoak {
			return false
		}
		lag = cautiousHeatLag
	}
	return r.warmingC <= r.mayWarmC*(1-math.Exp(-float64(watched)/float64(lag)))
}

// worksMore reports whether a request surely takes longer than it did, or takes more energy.
func (s Subject) worksMore() bool {
	before, after := s.Before, s.After
	if !s.timesBest() {
		variant := s.sharedVariant()
		before.Latency = before.Lighter[variant]
		after.Latency = after.Lighter[variant]
	}
	took, hadTimes := quantile(0.5)(before)
	takes, hasTimes := quantile(0.5)(after)
	if hadTimes && hasTimes && takes.low > moreWork*took.value {
		return true
	}
	metered := min(before.Energy.Answers, after.Energy.Answers) >= leastRequests
	return metered && joules(after.Energy) > moreWork*joules(before.Energy)
}

// joules is the cost of a token for a model that writes them, and otherwise of an answer.
func joules(e protocol.Energy) float64 { return e.Joules / float64(max(e.Tokens, e.Answers)) }
