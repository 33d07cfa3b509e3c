package serving

import (
	"strings"
	"time"

	"edged/agent/governor"
	"edged/engine"
	"edged/internal/protocol"
)

// Model is the state of one serving release.
type Model struct {
	protocol.ModelReport
	Task           string   `json:"task"`
	Variants       []string `json:"variants"`
	Device         string   `json:"device"`
	Precision      string   `json:"precision"`
	Ready          bool     `json:"ready"`
	Problem        string   `json:"problem,omitempty"`
	WorkerPID      int      `json:"worker_pid,omitempty"`
	WorkerRestarts int      `json:"worker_restarts"`

	Reason          string  `json:"reason,omitempty"` // why Variant is not the best
	Pinned          string  `json:"pinned,omitempty"`
	Priority        int     `json:"priority"`
	LatencyBudgetMs float64 `json:"latency_budget_ms,omitempty"`
	Ladder          []Rung  `json:"ladder"`

	Inputs  []engine.Port `json:"-"` // the best variant's
	Outputs []engine.Port `json:"-"`
}

// Rung is the state of one variant.
type Rung struct {
	Name          string  `json:"name"`
	Loaded        bool    `json:"loaded"`
	Requests      uint64  `json:"requests"`
	RunMs         float64 `json:"run_ms"` // as the governor expects
	LatencyP50Ms  float64 `json:"latency_p50_ms"`
	LatencyP99Ms  float64 `json:"latency_p99_ms"`
	HeatC         float64 `json:"heat_c,omitempty"` // for the daemon to fill in
	Backend       string  `json:"backend,omitempty"`
	BackendReason string  `json:"backend_reason,omitempty"`
	GPUBytes      int64   `json:"gpu_bytes,omitempty"`
}

func milliseconds(d time.Duration) float64 {
	return float64(d.Round(time.Microsecond)) / float64(time.Millisecond)
}

func (r *release) describe(pin string) Model {
	variant, pinned := r.serving(pin)
	state, choice := r.workers.State(), r.choice.Load()
	placement := state.Variants[variant-r.skipped].Placement
	m := Model{
		ModelReport: protocol.ModelReport{
			Name: r.Name, Version: r.Version, Digest: r.source.Digest,
			Variant: r.ladder.Variants[variant].Name, Backend: placement.Backend,
			Requests: r.requests.Load(), Errors: r.failures.Load(), Fallback: variant > 0 && !pinned, Restarts: r.crashes.Load(),
			LatencyP50Ms: milliseconds(r.latency.Quantile(0.5)), LatencyP90Ms: milliseconds(r.latency.Quantile(0.9)),
			LatencyP99Ms: milliseconds(r.latency.Quantile(0.99)),
		},
		Task: r.Task, Variants: r.variantNames(), Device: placement.Device, Precision: placement.Precision,
		Ready: state.Ready, Problem: state.Problem, WorkerPID: state.PID, WorkerRestarts: int(r.restarts.Load()),
		Reason: choice.Reason, Pinned: pin, Priority: r.Priority, LatencyBudgetMs: milliseconds(r.LatencyBudget),
		Inputs: r.variants[0].Inputs, Outputs: r.variants[0].Outputs,
	}
	// The best variant would keep to the budget if requests came one at a time.
	m.Queued = choice.Cause == governor.Latency && len(choice.Latency) > 0 && choice.Latency[0] <= r.LatencyBudget
	r.fluency.addTo(&m.ModelReport)
	switch { // the governor learns of these at its next step
	case pinned:
		m.Reason = governor.PinnedReason
	case variant > choice.Variant:
		m.Reason = governor.MemoryReason(m.Variants[variant-1])
	}
	expected := r.expectations()
	for i, name := range m.Variants {
		seen := &r.rungs[i]
		rung := Rung{Name: name, Loaded: i >= r.skipped+state.First, Requests: seen.requests.Load(),
			LatencyP50Ms: milliseconds(seen.latency.Quantile(0.5)), LatencyP99Ms: milliseconds(seen.latency.Quantile(0.99))}
		if rung.Loaded {
			v := state.Variants[i-r.skipped]
			rung.RunMs, rung.GPUBytes, rung.Backend, rung.BackendReason = milliseconds(expected[i-r.skipped]), v.GPUBytes, v.Backend, v.Choice
			if v.Overflow != "" {
				rung.BackendReason = strings.TrimPrefix(v.Choice+"; "+v.Overflow, "; ")
			}
		}
		m.Ladder = append(m.Ladder, rung)
	}
	return m
}
