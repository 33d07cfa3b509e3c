package worker

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"edged/engine"
)

// tuningBudget is spent at each load until every layer has been tried.
const tuningBudget = time.Minute

// local runs the models in this process: inside a worker process, or in the simulator.
type local struct {
	models     []model // nil once unloaded
	trials     []time.Duration
	stopTuning context.CancelFunc
}

// InProcess is the Starter that needs no second process, and so survives no crash.
func InProcess(_ context.Context, spec Spec) (Worker, error) {
	l, err := load(spec)
	if err != nil {
		return nil, err
	}
	return l, nil
}

func load(spec Spec) (*local, error) {
	l := &local{stopTuning: func() {}}
	for _, file := range spec.Files {
		model, trial, err := spec.open(file)
		if model != nil {
			l.models, l.trials = append(l.models, model), append(l.trials, trial)
		}
		if err != nil {
			l.Close()
			if name := filepath.Base(file); !strings.Contains(err.Error(), name) {
				err = fmt.Errorf("%s: %w", name, err)
			}
			return nil, err
		}
	}
	l.tune()
	return l, nil
}

// tune looks for faster GPU kernels while the defaults serve. A failure only leaves the defaults for next time.
func (l *local) tune() {
	var ctx context.Context
	ctx, l.stopTuning = context.WithTimeout(context.Background(), tuningBudget)
	for _, m := range l.models {
		if tunable, ok := m.(interface {
			Tune(context.Context) <-chan error
		}); ok {
			tunable.Tune(ctx)
		}
	}
}

func (l *local) Variants() []Variant {
	variants := make([]Variant, len(l.models))
	for i, m := range l.models {
		variants[i] = Variant{m.Inputs(), m.Outputs(), l.trials[i], placementOf(m)}
	}
	return variants
}

func placementOf(m model) Placement {
	_, gpu := m.Memory()
	p := Placement{Backend: m.Backend(), Device: m.Device(), Precision: m.Precision(), GPUBytes: gpu, Overflow: m.Overflow()}
	if chosen, ok := m.(*engine.Model); ok {
		p.Choice, p.Timed = chosen.Choice(), chosen.Timed()
	}
	return p
}

func (l *local) Run(_ context.Context, variant int, inputs []engine.Tensor) (Result, error) {
	outputs, err := l.models[variant].Run(inputs)
	return Result{Outputs: clone(outputs), Placement: placementOf(l.models[variant])}, err
}

func (l *local) PID() int { return 0 }

func (l *local) Exited() <-chan error { return nil }

func (l *local) Unload(_ context.Context, first int) error {
	l.unload(first)
	return nil
}

func (l *local) unload(first int) {
	for i, model := range l.models[:first] {
		if l.models[i] = nil; model != nil {
			model.Close()
		}
	}
}

func (l *local) Close() {
	l.stopTuning()
	l.unload(len(l.models))
}

func clone(tensors []engine.Tensor) []engine.Tensor {
	copies := make([]engine.Tensor, len(tensors))
	for i, t := range tensors {
		copies[i] = engine.Tensor{Type: t.Type, Shape: slices.Clone(t.Shape), Data: slices.Clone(t.Data)}
	}
	return copies
}
