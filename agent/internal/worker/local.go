package worker

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"edged/engine"
)

const maxWarmUpBytes = 256 << 20

// local runs the models in this process: inside a worker process, or in the simulator.
type local struct{ models []*engine.Model }

// InProcess is the Starter that needs no second process, and so survives no crash.
func InProcess(_ context.Context, spec Spec) (Worker, error) {
	l, err := load(spec)
	if err != nil {
		return nil, err
	}
	return l, nil
}

func load(spec Spec) (*local, error) {
	l := &local{}
	for _, file := range spec.Files {
		model, err := engine.Open(file, engine.Options{Backend: spec.Backend})
		if err == nil {
			l.models = append(l.models, model)
			err = warmUp(model)
		}
		if err != nil {
			l.Close()
			if name := filepath.Base(file); !strings.Contains(err.Error(), name) {
				err = fmt.Errorf("%s: %w", name, err)
			}
			return nil, err
		}
	}
	return l, nil
}

// warmUp runs a batch of zeros, so that no request pays for a first run.
// A model with an open size beyond the batch has no shape to try.
func warmUp(model *engine.Model) error {
	var inputs []engine.Tensor
	for _, port := range model.Inputs() {
		shape := slices.Clone(port.Shape)
		if len(shape) > 0 && shape[0] < 0 {
			shape[0] = 1
		}
		size := port.Type.Size()
		for _, n := range shape {
			if n < 0 || n > 0 && size > maxWarmUpBytes/n {
				return nil
			}
			size *= n
		}
		inputs = append(inputs, engine.Tensor{Type: port.Type, Shape: shape, Data: make([]byte, size)})
	}
	if _, err := model.Run(inputs); err != nil && !errors.Is(err, engine.ErrInput) {
		return fmt.Errorf("trial run: %w", err)
	}
	return nil
}

func (l *local) Variants() []Variant {
	variants := make([]Variant, len(l.models))
	for i, m := range l.models {
		variants[i] = Variant{m.Inputs(), m.Outputs(), placementOf(m)}
	}
	return variants
}

func placementOf(m *engine.Model) Placement { return Placement{m.Backend(), m.Device(), m.Precision()} }

func (l *local) Run(_ context.Context, variant int, inputs []engine.Tensor) (Result, error) {
	outputs, err := l.models[variant].Run(inputs)
	return Result{clone(outputs), placementOf(l.models[variant])}, err
}

func (l *local) PID() int { return 0 }

func (l *local) Exited() <-chan error { return nil }

func (l *local) Close() {
	for _, model := range l.models {
		model.Close()
	}
}

func clone(tensors []engine.Tensor) []engine.Tensor {
	copies := make([]engine.Tensor, len(tensors))
	for i, t := range tensors {
		copies[i] = engine.Tensor{Type: t.Type, Shape: slices.Clone(t.Shape), Data: slices.Clone(t.Data)}
	}
	return copies
}
