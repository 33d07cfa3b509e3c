package gate

import (
	"math"

	"edged/fleet/internal/archive"
	"edged/internal/protocol"
)

const (
	// A device with fewer requests than this says nothing about latency.
	leastRequests = 20
	// Bounds lie this many standard errors from an estimate.
	confidence = 2.0
)

// Figures is what one device measured for one model over a stretch of time.
type Figures struct {
	Requests, Errors, Restarts int64
	ServingMs, FallbackMs      int64
	Latency                    protocol.Sketch // of the variant that serves unhindered, since a lighter one would hide a slowdown
	TemperatureC               *float64        // over the latter half, since heat takes time to build
}

// Sum adds up samples, in order of time. An empty version counts every version of the model.
func Sum(samples []protocol.Sample, model, version string) (f Figures) {
	f.TemperatureC = archive.Merge(samples[len(samples)/2:]).TemperatureC
	for _, sample := range samples {
		for _, m := range sample.Models {
			if m.Name != model || version != "" && m.Version != version {
				continue
			}
			f.Requests += m.Latency.Count() + m.Errors
			f.Errors += m.Errors
			f.Restarts += m.Restarts
			if f.ServingMs += m.ServingMs; m.Fallback {
				f.FallbackMs += m.ServingMs
			} else {
				f.Latency.Merge(m.Latency)
			}
		}
	}
	return f
}

// Busiest returns the model that took the most requests.
func Busiest(samples []protocol.Sample) (model string) {
	requests := map[string]int64{}
	for _, sample := range samples {
		for _, m := range sample.Models {
			if requests[m.Name] += m.Latency.Count() + m.Errors; model == "" || requests[m.Name] > requests[model] {
				model = m.Name
			}
		}
	}
	return model
}

// estimate is a figure, and the bounds that chance leaves on it.
type estimate struct{ low, value, high float64 }

func exactly(value float64) estimate { return estimate{value, value, value} }

type measure struct {
	gate, name, unit string
	estimate         func(Figures) (_ estimate, known bool)
	relative         bool // the limit is a percentage of the earlier figure
	fromZero         bool // a device with no earlier figure counts as having had none of the trouble
	followsWeather   bool // the limit doubles when no unchanged device shows the drift
	tips             bool // it jumps when a device reaches its temperature limit
}

var measures = []measure{
	{gate: Crashes, name: "worker crashes", estimate: crashes, fromZero: true},
	{gate: Errors, name: "failed requests", unit: "%", estimate: errorRate, fromZero: true},
	{gate: Latency, name: "p99 latency", unit: " ms", estimate: quantile(0.99), relative: true},
	{gate: Latency, name: "median latency", unit: " ms", estimate: quantile(0.5), relative: true},
	{gate: Temperature, name: "temperature", unit: " °C", estimate: temperature, followsWeather: true},
	{gate: Fallback, name: "time on fallback variants", unit: "%", estimate: fallback, tips: true},
}

// errorRate gives Wilson's interval.
func errorRate(f Figures) (estimate, bool) {
	if f.Requests == 0 {
		return estimate{}, false
	}
	n, z2 := float64(f.Requests), confidence*confidence
	p := float64(f.Errors) / n
	middle, spread := (p+z2/(2*n))/(1+z2/n), confidence*math.Sqrt(p*(1-p)/n+z2/(4*n*n))/(1+z2/n)
	return estimate{100 * (middle - spread), 100 * p, 100 * (middle + spread)}, true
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
		spread := confidence*math.Sqrt(q*(1-q)/n) + 1/n
		return estimate{f.Latency.QuantileMs(q - spread), f.Latency.QuantileMs(q), f.Latency.QuantileMs(q + spread)}, true
	}
}

func temperature(f Figures) (estimate, bool) {
	if f.TemperatureC == nil {
		return estimate{}, false
	}
	return exactly(*f.TemperatureC), true
}

func fallback(f Figures) (estimate, bool) {
	return exactly(100 * float64(f.FallbackMs) / float64(max(f.ServingMs, 1))), f.ServingMs > 0
}
