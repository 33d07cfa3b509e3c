package engine

import (
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/passes"
)

// program is what a back end compiles a graph into. Its memory never moves.
type program interface {
	Inputs() [][]byte
	Outputs() [][]byte
	Run() error
	Close()
}

// plan is a model compiled for one set of input shapes.
type plan struct {
	place   placement
	program program
	inputs  []Port
	outputs []Tensor
}

func newPlan(g *graph.Graph, place placement, mayUseCPU bool) (*plan, error) {
	if err := passes.Optimize(g); err != nil {
		return nil, err
	}
	compiled, err := place.compile(g)
	if err != nil && mayUseCPU && place != onCPU {
		place = onCPU
		compiled, err = place.compile(g)
	}
	if err != nil {
		return nil, err
	}
	p := &plan{place: place, program: compiled, inputs: portsOf(g.Inputs)}
	for i, port := range portsOf(g.Outputs) {
		p.outputs = append(p.outputs, Tensor{port.Type, port.Shape, compiled.Outputs()[i]})
	}
	return p, nil
}

func (p *plan) fits(inputs []Tensor) bool {
	return slices.EqualFunc(p.inputs, inputs, func(port Port, t Tensor) bool { return slices.Equal(port.Shape, t.Shape) })
}

func (p *plan) run(inputs []Tensor) ([]Tensor, error) {
	for i, memory := range p.program.Inputs() {
		copy(memory, inputs[i].Data)
	}
	if err := p.program.Run(); err != nil {
		return nil, err
	}
	return p.outputs, nil
}
