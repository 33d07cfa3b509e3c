package worker

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"edged/engine"
	"edged/release/fit"
)

// local runs the models in this process: inside a worker process, or in the simulator.
type local struct {
	variants [][]*model // the entries of each; nil once unloaded
	tuning   *tuning    // nil until it is first allowed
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
	if spec.NeedsGPU && !engine.HasGPU() {
		return nil, errNoGPU
	}
	if err := checkRoom(spec); err != nil {
		return nil, err
	}
	l := &local{variants: make([][]*model, len(spec.Variants))}
	for i, v := range spec.Variants {
		var gpuBytes int64
		for _, file := range v.Files() {
			options := engine.Options{Backend: spec.Backend, Precision: spec.Precision, GPUBudget: fit.BudgetLeft(spec.GPUBudget, gpuBytes), Timing: spec.Timing()}
			m, err := openModel(filepath.Join(spec.Dir, file), options, spec.Chat)
			if err != nil {
				l.Close()
				return nil, markNoDevice(spec, naming(filepath.Base(file), err))
			}
			m.noGPU = spec.Backend != CPU && !engine.HasGPU()
			l.variants[i] = append(l.variants[i], m)
			gpuBytes += m.placement().GPUBytes
		}
	}
	return l, nil
}

// markNoDevice tells a load that failed for want of a Vulkan device, which may yet appear.
func markNoDevice(spec Spec, err error) error {
	if spec.Backend != Vulkan {
		return err
	}
	if _, missing := engine.VulkanDevice(); missing != nil {
		return mark(err, syscall.ENODEV)
	}
	return err
}

func naming(file string, err error) error {
	if strings.Contains(err.Error(), file) {
		return err
	}
	return fmt.Errorf("%s: %w", file, err)
}

func (l *local) Variants() []Variant {
	variants := make([]Variant, len(l.variants))
	for i, models := range l.variants {
		for _, m := range models {
			variants[i].Entries = append(variants[i].Entries, m.describe())
		}
	}
	return variants
}

// graphs lists the loaded models that are no language models.
func (l *local) graphs() []*model {
	return slices.DeleteFunc(slices.Concat(l.variants...), func(m *model) bool { return m.graph == nil })
}

func (l *local) Run(_ context.Context, call Call) (Result, error) {
	result, err := l.variants[call.Variant][call.Entry].run(call)
	if err != nil {
		return result, err
	}
	kept, err := keep(context.Background(), result.detach())
	result.attach(kept)
	return result, err
}

func (l *local) PID() int { return 0 }

func (l *local) Exited() <-chan error { return nil }

func (l *local) Unload(_ context.Context, first int) error {
	l.unload(first)
	return nil
}

func (l *local) unload(first int) {
	for _, m := range slices.Concat(l.variants[:first]...) {
		m.Close()
	}
	clear(l.variants[:first])
}

func (l *local) Close() {
	if l.tuning != nil {
		l.tuning.stop()
	}
	l.unload(len(l.variants))
}

func clone(tensors []engine.Tensor) []engine.Tensor {
	copies := make([]engine.Tensor, len(tensors))
	for i, t := range tensors {
		copies[i] = engine.Tensor{Type: t.Type, Shape: slices.Clone(t.Shape), Data: slices.Clone(t.Data)}
	}
	return copies
}
