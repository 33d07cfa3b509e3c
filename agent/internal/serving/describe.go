package serving

import (
	"strings"
	"time"

	"edged/agent/governor"
	"edged/client"
	"edged/engine"
	"edged/internal/protocol"
)

// Model is the state of one serving release.
type Model struct {
	client.Model
	Inputs, Outputs []engine.Port // the best variant's, for one entry
	// Stateful says that the entry takes requests in sequences, each of which may rest for SequenceIdle.
	Stateful     bool
	SequenceIdle time.Duration
	Queued       bool // as in protocol.ModelReport
}

// Report is what the controller is told of the model.
func (m Model) Report() protocol.ModelReport {
	report := protocol.ReportOf(m.Model)
	report.Queued = m.Queued
	return report
}

func milliseconds(d time.Duration) float64 {
	return float64(d.Round(time.Microsecond)) / float64(time.Millisecond)
}

func (r *release) describe(pin string) Model {
	variant, pinned := r.serving(pin)
	state, choice := r.workers.State(), r.choice.Load()
	placement := state.Variants[variant-r.skipped].Placement()
	m := Model{
		Model: client.Model{
			Name: r.Name, Version: r.Version, Digest: r.source.Digest,
			Variant: r.ladder.Variants[variant].Name, Backend: placement.Backend,
			Requests: r.requests.Load(), Errors: r.failures.Load(), Fallback: variant > 0 && !pinned, Restarts: r.crashes.Load(),
			LatencyP50Ms: milliseconds(r.latency.Quantile(0.5)), LatencyP90Ms: milliseconds(r.latency.Quantile(0.9)),
			LatencyP99Ms: milliseconds(r.latency.Quantile(0.99)),
			Task:         r.Task, Variants: r.variantNames(), Entries: r.entries(), Device: placement.Device, Precision: placement.Precision,
			Ready: state.Ready, Problem: state.Problem, WorkerPID: state.PID, WorkerRestarts: int(r.restarts.Load()),
			Reason: choice.Reason, Pinned: pin, Priority: r.Priority, LatencyBudgetMs: milliseconds(r.LatencyBudget),
		},
	}
	// The best variant would keep to the budget if requests came one at a time.
	m.Queued = choice.Cause == governor.Latency && len(choice.Latency) > 0 && choice.Latency[0] <= r.LatencyBudget
	r.fluency.addTo(&m.Model)
	switch { // the governor learns of these at its next step
	case pinned:
		m.Reason = governor.PinnedReason
	case variant > choice.Variant:
		m.Reason = governor.MemoryReason(m.Variants[variant-1])
	}
	expected := r.expectations()
	for i, name := range m.Variants {
		seen := &r.rungs[i]
		rung := client.Rung{Name: name, Loaded: i >= r.skipped+state.First, Requests: seen.requests.Load(),
			LatencyP50Ms: milliseconds(seen.latency.Quantile(0.5)), LatencyP99Ms: milliseconds(seen.latency.Quantile(0.99))}
		if rung.Loaded {
			v := state.Variants[i-r.skipped].Placement()
			rung.RunMs = milliseconds(expected[i-r.skipped])
			rung.GPUBytes = v.GPUBytes
			rung.Backend = v.Backend
			rung.BackendReason = v.Choice
			if v.Overflow != "" {
				rung.BackendReason = strings.TrimPrefix(v.Choice+"; "+v.Overflow, "; ")
			}
		}
		m.Ladder = append(m.Ladder, rung)
	}
	return m
}
