// Package meter gathers what happens on a device into one sample for each interval.
package meter

import (
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"edged/internal/human"
	"edged/internal/protocol"
	"edged/telemetry/energy"
)

// These keep a sample within one message. The last event of a full sample says that more were left out.
const (
	maxEvents    = 16
	maxEventText = 200
)

// Source names the variant that took a request.
type Source struct {
	Model, Version, Variant string
	Fallback                bool // it is lighter than the device would choose unhindered
}

// Meter is safe for concurrent use. The zero value is ready, and a nil one ignores requests and events.
type Meter struct {
	Energy energy.Ledger

	mu       sync.Mutex
	sample   protocol.Sample
	eventsAt []time.Time
	began    time.Time // of the sample
	seen     time.Time // when last was taken
	last     protocol.Report
	mixes    map[string]mix // by model, since then
}

// mix counts a model's requests, and those of them that no fallback took.
type mix struct {
	unhindered     Source
	byIt, requests int64
}

// Request counts one inference. Leave out the callers' own mistakes.
func (m *Meter) Request(source Source, took time.Duration, failed bool) {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if share := m.share(source); failed {
		share.Errors++
	} else {
		share.Latency.Add(took, 1)
	}
	counts := m.mixes[source.Model]
	counts.requests++
	if !source.Fallback {
		counts.unhindered = source
		counts.byIt++
	}
	if m.mixes == nil {
		m.mixes = map[string]mix{}
	}
	m.mixes[source.Model] = counts
}

// serve adds time in which a model was in one state. One that has stepped down may still give
// some requests its best variant, and then that share of the time is not on a fallback.
func (m *Meter) serve(source Source, ms int64) {
	counts := m.mixes[source.Model]
	if source.Fallback && counts.byIt > 0 && counts.unhindered.Version == source.Version {
		unhindered := ms * counts.byIt / counts.requests
		m.share(counts.unhindered).ServingMs += unhindered
		ms -= unhindered
	}
	m.share(source).ServingMs += ms
}

// Charge counts the energy of one answer, if the board has a power sensor.
func (m *Meter) Charge(source Source, answer energy.Answer) {
	if m == nil {
		return
	}
	joules, metered := m.Energy.Charge(energy.Variant{Model: source.Model, Name: source.Variant}, answer)
	if !metered {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.share(source).Energy.Add(protocol.Energy{Joules: joules, Answers: 1, Tokens: int64(answer.Tokens)})
}

func (m *Meter) share(source Source) *protocol.ModelSample {
	i := slices.IndexFunc(m.sample.Models, func(s protocol.ModelSample) bool {
		return Source{s.Name, s.Version, s.Variant, s.Fallback} == source
	})
	if i < 0 {
		i = len(m.sample.Models)
		m.sample.Models = append(m.sample.Models, protocol.ModelSample{Name: source.Model, Version: source.Version, Variant: source.Variant, Fallback: source.Fallback})
	}
	return &m.sample.Models[i]
}

// Event notes something that has just happened.
func (m *Meter) Event(kind, text string) {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.sample.Events) == maxEvents {
		m.sample.Events[maxEvents-1].Text = "more events than a sample holds; the device's log has them"
		return
	}
	text = strings.ToValidUTF8(text[:min(len(text), maxEventText)], "")
	m.sample.Events, m.eventsAt = append(m.sample.Events, protocol.Event{Kind: kind, Text: text}), append(m.eventsAt, time.Now())
}

// Observe takes the device's state, which is held to last until the next call. Call it on each change.
func (m *Meter) Observe(report protocol.Report) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	if m.began.IsZero() {
		m.began, m.seen = now, now
	}
	lasted := now.Sub(m.seen).Milliseconds()
	if m.last.Throttled {
		m.sample.ThrottledMs += lasted
	}
	for _, model := range m.last.Models {
		m.serve(sourceOf(model), lasted)
	}
	clear(m.mixes)
	for _, model := range report.Models {
		restarts := model.Restarts
		if i := slices.IndexFunc(m.last.Models, func(was protocol.ModelReport) bool { return was.Digest == model.Digest }); i >= 0 {
			restarts -= min(m.last.Models[i].Restarts, restarts)
		}
		if restarts > 0 {
			m.share(sourceOf(model)).Restarts += int64(restarts)
		}
	}
	m.last, m.seen = report, now
}

func sourceOf(m protocol.ModelReport) Source {
	return Source{m.Name, m.Version, m.Variant, m.Fallback && !m.Queued}
}

// Take ends the sample at the latest Observe, and starts the next.
func (m *Meter) Take() protocol.Sample {
	m.mu.Lock()
	defer m.mu.Unlock()
	sample := m.sample
	sample.SpanMs = m.seen.Sub(m.began).Milliseconds()
	sample.TemperatureC, sample.PowerW = rounded(m.last.TemperatureC), rounded(m.last.PowerW)
	sample.MemoryUsedBytes, sample.DiskFreeBytes = m.last.MemoryUsedBytes, m.last.DiskFreeBytes
	for i := range sample.Models {
		spent := &sample.Models[i].Energy
		spent.Joules = human.ThreeDigits(spent.Joules)
	}
	for i, at := range m.eventsAt {
		sample.Events[i].AgoMs = max(m.seen.Sub(at).Milliseconds(), 0)
	}
	m.sample = protocol.Sample{}
	sample.Answers, m.sample.Answers = fitAnswers(sample.Answers)
	m.eventsAt = nil
	m.began = m.seen
	return sample
}

func rounded(reading *float64) *float64 {
	if reading == nil || math.IsNaN(*reading) || math.IsInf(*reading, 0) {
		return nil
	}
	return new(math.Round(*reading*100) / 100)
}
