package cpu

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"edged/engine/internal/graph"
	"edged/engine/internal/kernel"
	"edged/engine/internal/kernel/guard"
	"edged/engine/internal/tensor"
	"edged/engine/internal/workers"
)

// CompileFor uses the given kernels, or with nil only the references.
func CompileFor(g *graph.Graph, kernels *kernel.Set) (*Program, error) {
	return newBuilder(g, kernels).compile(g)
}

// CompileGuarded gives each buffer memory of its own, followed by the line that may be read but never written, and then a guard page.
func CompileGuarded(t *testing.T, g *graph.Graph, kernels *kernel.Set) *Program {
	b := newBuilder(g, kernels)
	inputs, outputs := b.lowerAll(g)
	for _, buffer := range b.buffers {
		memory := guard.Slice[byte](t, buffer.Size+cacheLine, false)
		for i := range memory {
			memory[i] = 0xFF // NaNs
		}
		buffer.base = pointer(memory)
		t.Cleanup(func() {
			if slices.Min(memory[buffer.Size:]) != 0xFF {
				t.Errorf("a step wrote beyond the end of a buffer that steps %d to %d use", buffer.First, buffer.Last)
			}
		})
	}
	b.program.inputs, b.program.outputs = tensorsOf(g.Inputs, inputs), tensorsOf(g.Outputs, outputs)
	return b.program
}

// Steps describes each.
func (p *Program) Steps() (list []string) {
	for _, s := range p.steps {
		list = append(list, fmt.Sprintf("%5d items  %s", s.items, s.label))
	}
	return list
}

// Time runs a request, and lowers the least time of each step that was quicker.
func (p *Program) Time(feed []tensor.Tensor, least []time.Duration) {
	for i, t := range feed {
		copy(p.inputs[i].Data, t.Data)
	}
	workers.Begin()
	defer workers.End()
	for i := range p.steps {
		start := time.Now()
		_ = p.steps[i].run()
		least[i] = min(least[i], time.Since(start))
	}
}
