package serving

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"edged/agent/internal/worker"
	"edged/engine"
	"edged/internal/manifest"
	"edged/internal/task"
	"edged/internal/wire"
	"edged/telemetry"
)

// release is a loaded ladder and its record.
type release struct {
	*manifest.Manifest
	digest   string
	workers  *worker.Supervisor
	variants []worker.Variant
	tasks    []task.Task // one for each variant, or none

	leases   sync.WaitGroup
	places   chan struct{}
	requests atomic.Uint64
	failures atomic.Uint64
	latency  telemetry.Latency

	punctuality punctuality
}

func load(ctx context.Context, source Source, start worker.Starter, backend string, log *slog.Logger) (*release, error) {
	m, err := manifest.LoadWithout(source.Dir, source.Without)
	if err != nil {
		return nil, err
	}
	if source.Name != "" && source.Name != m.Name {
		return nil, fmt.Errorf("the release for %s holds a model named %s", source.Name, m.Name)
	}
	spec := worker.Spec{Backend: backend}
	for _, v := range m.Variants {
		spec.Files = append(spec.Files, filepath.Join(source.Dir, v.File))
	}
	log = log.With("model", m.Name, "version", m.Version)
	workers, err := worker.Supervise(ctx, source.vetted(start), spec, log)
	if err != nil {
		return nil, err
	}
	r := &release{Manifest: m, digest: source.Digest, workers: workers,
		variants: nameAlike(workers.State().Variants), places: make(chan struct{}, maxPending)}
	if err = r.checkLadder(log); err == nil {
		err = r.prepareTasks(ctx, source.Dir)
	}
	if err != nil {
		workers.Close()
		return nil, err
	}
	return r, nil
}

// nameAlike gives a variant's only input, or only output, the name of the best
// variant's. Exporters make such names up, and there is nothing to confuse it with.
func nameAlike(variants []worker.Variant) []worker.Variant {
	rename := func(ports, best []engine.Port) []engine.Port {
		if len(ports) != 1 || len(best) != 1 {
			return ports
		}
		return []engine.Port{{Name: best[0].Name, Type: ports[0].Type, Shape: ports[0].Shape}}
	}
	variants = slices.Clone(variants)
	for i, v := range variants {
		variants[i].Inputs, variants[i].Outputs = rename(v.Inputs, variants[0].Inputs), rename(v.Outputs, variants[0].Outputs)
	}
	return variants
}

// checkLadder makes sure that a caller need not know which variant will answer.
func (r *release) checkLadder(log *slog.Logger) error {
	signature := func(v worker.Variant) string {
		return fmt.Sprintf("inputs %q and outputs %q", slices.Sorted(slices.Values(names(v.Inputs))), slices.Sorted(slices.Values(names(v.Outputs))))
	}
	best := r.variants[0]
	for i, v := range r.variants {
		if signature(v) != signature(best) {
			return fmt.Errorf("variant %s has %s, but variant %s has %s: export every variant with the same names",
				r.Variants[0].Name, signature(best), r.Variants[i].Name, signature(v))
		}
		if r.Task == manifest.TaskTensor && slices.ContainsFunc(best.Inputs, func(p engine.Port) bool {
			other := v.Inputs[slices.Index(names(v.Inputs), p.Name)]
			return other.Type != p.Type || !fits(other.Shape, p.Shape)
		}) {
			log.Warn("a variant takes other tensors than the best one, so requests made for the best cannot step down to it",
				"variant", r.Variants[i].Name)
		}
	}
	return nil
}

func names(ports []engine.Port) []string {
	list := make([]string, len(ports))
	for i, port := range ports {
		list[i] = port.Name
	}
	return list
}

// rung is the variant that serves when the governor is at step.
func (r *release) rung(step int) int { return min(step, len(r.variants)-1) }

// Model is the state of one serving release.
type Model struct {
	wire.ModelReport
	Task           string   `json:"task"`
	Variants       []string `json:"variants"`
	Device         string   `json:"device"`
	Precision      string   `json:"precision"`
	Ready          bool     `json:"ready"`
	Problem        string   `json:"problem,omitempty"`
	WorkerPID      int      `json:"worker_pid,omitempty"`
	WorkerRestarts int      `json:"worker_restarts"`

	Inputs  []engine.Port `json:"-"` // the best variant's
	Outputs []engine.Port `json:"-"`
}

func (r *release) describe(step int) Model {
	state, rung := r.workers.State(), r.rung(step)
	milliseconds := func(q float64) float64 {
		return float64(r.latency.Quantile(q).Round(time.Microsecond)) / float64(time.Millisecond)
	}
	m := Model{
		ModelReport: wire.ModelReport{
			Name: r.Name, Version: r.Version, Digest: r.digest,
			Variant: r.Variants[rung].Name, Backend: state.Variants[rung].Backend,
			Requests: r.requests.Load(), Errors: r.failures.Load(),
			LatencyP50Ms: milliseconds(0.5), LatencyP90Ms: milliseconds(0.9), LatencyP99Ms: milliseconds(0.99),
		},
		Task: r.Task, Device: state.Variants[rung].Device, Precision: state.Variants[rung].Precision,
		Ready: state.Ready, Problem: state.Problem, WorkerPID: state.PID, WorkerRestarts: state.Restarts,
		Inputs: r.variants[0].Inputs, Outputs: r.variants[0].Outputs,
	}
	for _, v := range r.Variants {
		m.Variants = append(m.Variants, v.Name)
	}
	return m
}
