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
	ordinary   []int       // as in Variant
	ran        []time.Time // when each last did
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
		l.ordinary = append(l.ordinary, ordinarySize(model, trial > 0))
	}
	l.ran = make([]time.Time, len(l.models))
	l.tune()
	return l, nil
}

// ordinarySize allows for a model that derives large tensors from any input, such as its warm-up's zeros.
func ordinarySize(m model, warm bool) int {
	tensors, ok := m.(*engine.Model)
	if !ok {
		return 0
	}
	if warm {
		return max(tensors.OrdinarySize(), tensors.Size())
	}
	return tensors.OrdinarySize()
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
		variants[i] = Variant{m.Inputs(), m.Outputs(), l.trials[i], l.ordinary[i], placementOf(m)}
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
	result, err := l.run(variant, inputs)
	if err == nil {
		result.Outputs, err = keep(context.Background(), result.Outputs)
	}
	return result, err
}

// run returns outputs that last until the variant next runs.
func (l *local) run(variant int, inputs []engine.Tensor) (Result, error) {
	m := l.models[variant]
	outputs, err := m.Run(inputs)
	l.ran[variant] = time.Now()
	result := Result{Outputs: outputs, Placement: placementOf(m)}
	if tensors, ok := m.(*engine.Model); ok {
		result.Size = tensors.Size()
		result.Compiling = tensors.Compiling()
	}
	return result, err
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
