package gate

import (
	"slices"
	"time"

	"edged/fleet/internal/archive"
	"edged/internal/protocol"
	"edged/internal/protocol/answers"
)

// Subject is one device's figures before a wave and since.
type Subject struct {
	Class         string // of hardware
	LimitC        *float64
	Before, After Figures
}

// Figures is what one device measured for one model over a stretch of time.
type Figures struct {
	// WatchedMs is the time that the figures cover.
	WatchedMs                  int64
	Requests, Errors, Restarts int64
	ServingMs, FallbackMs      int64
	// Latency is that of the variant that serves unhindered, since a lighter one would hide a slowdown.
	Latency protocol.Sketch
	// Intervals holds each sample's part of Latency.
	Intervals []protocol.Sketch
	// Lighter holds the latency of each variant that the device had stepped down to, by name.
	Lighter map[string]protocol.Sketch
	// Energy is that of the variant that serves unhindered.
	Energy protocol.Energy
	// TemperatureC is the mean over the latter half, since heat takes time to build.
	TemperatureC *float64
	// Temperatures holds every reading, in order of time.
	Temperatures []Thermometry
	// Answers holds each sample's summary, in order of time. The last is of the version AnswersOf.
	Answers   []answers.Summary
	AnswersOf string
}

// Thermometry is one reading of a device's temperature.
type Thermometry struct {
	TimeMs  int64
	Celsius float64
}

// Sum adds up samples, in order of time. An empty version counts every version of the model.
func Sum(samples []protocol.Sample, model, version string) Figures {
	f := Figures{Lighter: map[string]protocol.Sketch{}}
	f.readTemperatures(samples)
	for _, sample := range samples {
		f.WatchedMs += sample.SpanMs
		for _, m := range sample.Models {
			if m.Name == model && (version == "" || m.Version == version) {
				f.add(m)
			}
		}
		for _, a := range sample.Answers {
			if a.Name == model && (version == "" || a.Version == version) {
				f.Answers = append(f.Answers, a.Summary)
				f.AnswersOf = a.Version
			}
		}
	}
	if version != "" {
		f.WatchedMs = f.ServingMs
	}
	return f
}

// Baseline is Sum for the time before a change. A release may have served on while its successor was fetched and tested,
// so its later requests count too. Later temperatures do not, since that work has warmed the board.
func Baseline(samples []protocol.Sample, model, version string, changed time.Time) Figures {
	f := Sum(samples, model, version)
	f.readTemperatures(only(samples, func(s protocol.Sample) bool { return s.TimeMs <= changed.UnixMilli() }))
	return f
}

func (f *Figures) add(m protocol.ModelSample) {
	f.Requests += m.Latency.Count() + m.Errors
	f.Errors += m.Errors
	f.Restarts += m.Restarts
	f.ServingMs += m.ServingMs
	if !m.Fallback {
		f.Latency.Merge(m.Latency)
		f.Intervals = append(f.Intervals, m.Latency)
		f.Energy.Add(m.Energy)
		return
	}
	f.FallbackMs += m.ServingMs
	// Oversized requests and a stand-in's answers are also marked as a fallback's, but have no time as the serving variant.
	if m.ServingMs > 0 {
		latency := f.Lighter[m.Variant]
		latency.Merge(m.Latency)
		f.Lighter[m.Variant] = latency
	}
}

func (f *Figures) readTemperatures(samples []protocol.Sample) {
	f.TemperatureC = archive.Merge(samples[len(samples)/2:]).TemperatureC
	f.Temperatures = nil
	for _, sample := range samples {
		if sample.TemperatureC != nil {
			f.Temperatures = append(f.Temperatures, Thermometry{sample.TimeMs, *sample.TemperatureC})
		}
	}
}

// Busiest returns the model that took the most requests.
func Busiest(samples []protocol.Sample) (model string) {
	requests := map[string]int64{}
	for _, sample := range samples {
		for _, m := range sample.Models {
			requests[m.Name] += m.Latency.Count() + m.Errors
			if model == "" || requests[m.Name] > requests[model] {
				model = m.Name
			}
		}
	}
	return model
}

// LastVersion returns the version of the model that served last, apart from the given ones. It is empty if there is none.
func LastVersion(samples []protocol.Sample, model string, except []string) string {
	for _, sample := range slices.Backward(samples) {
		for _, m := range slices.Backward(sample.Models) {
			if m.Name == model && !slices.Contains(except, m.Version) {
				return m.Version
			}
		}
	}
	return ""
}

func only[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(one T) bool { return !keep(one) })
}
