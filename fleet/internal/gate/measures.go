package gate

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"edged/internal/protocol"
)

const (
	// A device with fewer requests than this says nothing about latency.
	leastRequests = 20
	// Bounds lie this many standard errors from an estimate.
	confidence = 2.0

	medianLatency = "median latency"
	moreRequests  = "more requests"
	moreHeat      = "more temperatures"
)

// estimate is a figure, and the bounds that chance leaves on it.
type estimate struct{ low, value, high float64 }

func exactly(value float64) estimate { return estimate{value, value, value} }

// measure is a check that compares one number with a limit.
type measure struct {
	gate, name, unit string
	estimate         func(Figures) (_ estimate, known bool)
	relative         bool // the limit is a percentage of the earlier figure
	fromZero         bool // a device with no earlier figure counts as having had none of the trouble
	followsWeather   bool // the limit doubles when no unchanged device shows the drift
	tips             bool // it jumps when a device reaches its temperature limit
	bursts           bool // a few seconds of another program's work can move it
	steppedDown      bool // it reads the lighter variant of devices that have no figure for their best
	// discount is taken off the strength of a failure, since this one is often only a sign of another.
	discount float64

	// clear reports whether the rest of the soak cannot be expected to take a canary past the limit.
	clear func(reading, Look) bool
	// expects reports whether a canary that has no figure yet is likely to get one.
	expects func(Subject) bool
	// awaits is what the canaries that are not clear need.
	awaits string
	// anyHolds says that one canary that is not clear keeps the soak going, since the trouble strikes by chance.
	anyHolds bool
}

var measures = []measure{
	{gate: Crashes, name: "worker crashes", estimate: crashes, fromZero: true,
		clear: noCrash, anyHolds: true, awaits: "the soak's end, since a worker crashed"},
	{gate: Errors, name: "failed requests", unit: "%", estimate: errorRate, fromZero: true,
		clear: fewErrors, expects: expectsErrorRate, awaits: moreRequests},
	{gate: Latency, name: "p99 latency", unit: " ms", estimate: quantile(0.99), relative: true, bursts: true, discount: 0.1,
		clear: fewSlow(0.99), expects: expectsLatency, awaits: moreRequests},
	{gate: Latency, name: medianLatency, unit: " ms", estimate: quantile(0.5), relative: true,
		clear: fewSlow(0.5), expects: expectsLatency, awaits: moreRequests},
	{gate: Latency, name: "median latency while stepped down", unit: " ms", estimate: quantile(0.5), relative: true, steppedDown: true,
		clear: fewSlow(0.5), expects: expectsLighterLatency, awaits: moreRequests},
	{gate: Temperature, name: "temperature", unit: " °C", estimate: temperature, followsWeather: true, discount: 0.2,
		clear: staysCool, awaits: moreHeat},
	{gate: Fallback, name: "time on fallback variants", unit: "%", estimate: fallback, tips: true, discount: 0.3,
		clear: staysUp, awaits: moreHeat},
}

func errorRate(f Figures) (estimate, bool) {
	if f.Requests == 0 {
		return estimate{}, false
	}
	share := wilson(float64(f.Errors)/float64(f.Requests), float64(f.Requests))
	return estimate{100 * share.low, 100 * share.value, 100 * share.high}, true
}

// wilson gives Wilson's interval for a share that was seen among n requests.
func wilson(share, n float64) estimate {
	z2 := confidence * confidence
	middle := (share + z2/(2*n)) / (1 + z2/n)
	spread := confidence * math.Sqrt(share*(1-share)/n+z2/(4*n*n)) / (1 + z2/n)
	return estimate{middle - spread, share, middle + spread}
}

func crashes(f Figures) (estimate, bool) {
	return exactly(float64(f.Restarts)), f.ServingMs > 0 || f.Restarts > 0
}

// quantile takes its bounds from the ranks on either side.
func quantile(q float64) func(Figures) (estimate, bool) {
	return func(f Figures) (estimate, bool) {
		n := float64(f.Latency.Count())
		if n < leastRequests {
			return estimate{}, false
		}
		spread := rankSpread(q, n)
		return estimate{f.Latency.QuantileMs(q - spread), f.Latency.QuantileMs(q), f.Latency.QuantileMs(q + spread)}, true
	}
}

func rankSpread(q, n float64) float64 { return confidence*math.Sqrt(q*(1-q)/n) + 1/n }

// timesBest reports whether the device has a latency for its best variant on both sides of the change.
func (s Subject) timesBest() bool {
	return min(s.Before.Latency.Count(), s.After.Latency.Count()) >= leastRequests
}

// sharedVariant names the lighter variant with the most requests on both sides of the change, if one has enough.
func (s Subject) sharedVariant() string {
	shared := ""
	most := int64(leastRequests - 1)
	for _, name := range slices.Sorted(maps.Keys(s.Before.Lighter)) {
		if count := min(s.Before.Lighter[name].Count(), s.After.Lighter[name].Count()); count > most {
			shared = name
			most = count
		}
	}
	return shared
}

// withoutBursts is the latency of all but the slowest third of the intervals. A release's own slow requests are in all of them.
func withoutBursts(f Figures) protocol.Sketch {
	intervals := only(f.Intervals, func(s protocol.Sketch) bool { return len(s) > 0 })
	slices.SortStableFunc(intervals, func(a, b protocol.Sketch) int { return cmp.Compare(a.QuantileMs(0.99), b.QuantileMs(0.99)) })
	var kept protocol.Sketch
	for _, s := range intervals[:len(intervals)-len(intervals)/3] {
		kept.Merge(s)
	}
	return kept
}

// temperature reaches up to the last reading, so that a board that was warming before a change is not blamed on it.
func temperature(f Figures) (estimate, bool) {
	if f.TemperatureC == nil {
		return estimate{}, false
	}
	heat := exactly(*f.TemperatureC)
	if n := len(f.Temperatures); n > 0 {
		heat.high = max(heat.high, f.Temperatures[n-1].Celsius)
	}
	return heat, true
}

func fallback(f Figures) (estimate, bool) {
	return exactly(100 * float64(f.FallbackMs) / float64(max(f.ServingMs, 1))), f.ServingMs > 0
}
