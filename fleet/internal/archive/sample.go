package archive

import (
	"slices"
	"time"

	"edged/internal/protocol"
)

// A device's clock that is further out than this is not believed.
const clockSlack = 2 * time.Second

// date puts the samples on the controller's clock. A board without a battery starts in 1970 and
// may jump at any time, so the run in progress is dated by its uptime. For a run that is over only
// the device's clock is left, and where that is impossible the batch is taken to end now.
func date(batch protocol.Batch, enrolled, now time.Time) {
	nowMs, earliest := now.UnixMilli(), enrolled.Add(-clockSlack).UnixMilli()
	latest := batch.UptimeMs
	if latest == 0 {
		latest = batch.Samples[len(batch.Samples)-1].UptimeMs
	}
	for i := range batch.Samples {
		sample := &batch.Samples[i]
		if batch.UptimeMs > 0 || sample.TimeMs < earliest || sample.TimeMs > nowMs+clockSlack.Milliseconds() {
			sample.TimeMs = nowMs - max(latest-sample.UptimeMs, 0)
		}
		sample.TimeMs = min(max(sample.TimeMs, earliest, 0), nowMs)
	}
}

// Merge returns one sample that stands for several, which are in order of time.
// Counts and sketches add up exactly; readings are averaged by time. It keeps the latest events.
func Merge(samples []protocol.Sample) (sum protocol.Sample) {
	var temperature, power, memory mean
	for _, s := range samples {
		sum.TimeMs, sum.DiskFreeBytes = s.TimeMs, s.DiskFreeBytes
		sum.SpanMs += s.SpanMs
		sum.ThrottledMs += s.ThrottledMs
		temperature.add(s.TemperatureC, s.SpanMs)
		power.add(s.PowerW, s.SpanMs)
		memory.add(new(float64(s.MemoryUsedBytes)), s.SpanMs)
		for _, m := range s.Models {
			sum.Models = addModel(sum.Models, m)
		}
		for _, a := range s.Answers {
			sum.AddAnswers(a)
		}
		for _, event := range s.Events {
			event.AgoMs += samples[len(samples)-1].TimeMs - s.TimeMs
			sum.Events = append(sum.Events, event)
		}
	}
	sum.TemperatureC, sum.PowerW = temperature.value(), power.value()
	if used := memory.value(); used != nil {
		sum.MemoryUsedBytes = uint64(*used)
	}
	sum.Events = sum.Events[max(len(sum.Events)-protocol.MaxEvents, 0):]
	return sum
}

func addModel(models []protocol.ModelSample, m protocol.ModelSample) []protocol.ModelSample {
	i := slices.IndexFunc(models, func(held protocol.ModelSample) bool {
		return held.Name == m.Name && held.Version == m.Version && held.Variant == m.Variant && held.Fallback == m.Fallback
	})
	if i < 0 && len(models) == protocol.MaxVariants {
		return models
	} else if i < 0 {
		m.Latency = slices.Clone(m.Latency)
		return append(models, m)
	}
	models[i].ServingMs += m.ServingMs
	models[i].Errors += m.Errors
	models[i].Restarts += m.Restarts
	models[i].Latency.Merge(m.Latency)
	models[i].Energy.Add(m.Energy)
	return models
}

type mean struct{ sum, weight float64 }

func (m *mean) add(reading *float64, spanMs int64) {
	if reading != nil {
		m.sum, m.weight = m.sum+*reading*float64(spanMs), m.weight+float64(spanMs)
	}
}

func (m mean) value() *float64 {
	if m.weight == 0 {
		return nil
	}
	return new(float64(int64(m.sum/m.weight*100+0.5)) / 100)
}

// Thin merges the samples, which are in order of time, that end within the same step.
func Thin(samples []protocol.Sample, step time.Duration) []protocol.Sample {
	thinned, stepMs := []protocol.Sample{}, max(step.Milliseconds(), 1)
	for len(samples) > 0 {
		n := 1
		for n < len(samples) && samples[n].TimeMs/stepMs == samples[0].TimeMs/stepMs {
			n++
		}
		thinned, samples = append(thinned, Merge(samples[:n])), samples[n:]
	}
	return thinned
}
