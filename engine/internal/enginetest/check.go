package enginetest

import (
	"bytes"
	"fmt"
	"math"

	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/passes"
	"edged/engine/internal/tensor"
)

// The relative L2 errors that the engine promises.
const (
	ToleranceFP32 = 1e-4
	ToleranceFP16 = 1e-2
)

// Program is a graph compiled by either back end.
type Program interface {
	Inputs() [][]byte
	Outputs() [][]byte
	Run() error
	Close()
}

// Compiler is a back end.
type Compiler func(*graph.Graph) (Program, error)

// Case is a graph with inputs and the right answers.
type Case struct {
	Name       string
	Graph      *graph.Graph
	Feed, Want []tensor.Tensor
	Slow       bool // run it only once
}

func resolve(g *graph.Graph, feed []tensor.Tensor) (*graph.Graph, error) {
	var shapes []tensor.Shape
	for _, t := range feed {
		shapes = append(shapes, t.Shape)
	}
	return passes.Resolve(g, shapes)
}

// Optimized returns the model as a back end would get it.
func (m *Model) Optimized() (*graph.Graph, error) { return optimize(&m.Graph, m.Feed) }

func optimize(source *graph.Graph, feed []tensor.Tensor) (*graph.Graph, error) {
	g, err := resolve(source, feed)
	if err != nil {
		return nil, err
	}
	return g, passes.Optimize(g)
}

// Case works out the model's answers one operator at a time, with no fusion and no shared memory.
func (m *Model) Case() (Case, error) {
	c := Case{Graph: &m.Graph, Feed: m.Feed}
	g, err := resolve(c.Graph, c.Feed)
	if err != nil {
		return c, err
	}
	for i, v := range g.Inputs {
		v.Data = c.Feed[i].Data
	}
	for _, n := range g.Nodes {
		n.Outputs[0].Data = tensor.Alloc(n.Outputs[0].Bytes())
		n.Kernel.Run(ops.Operands(n.Inputs), ops.Operands(n.Outputs))
	}
	c.Want = ops.Operands(g.Outputs)
	return c, nil
}

// Check compares a back end with the reference on this model.
func (m *Model) Check(compile Compiler, tolerance float64) error {
	c, err := m.Case()
	if err == nil {
		_, err = c.Check(compile, tolerance)
	}
	return err
}

// Check runs the case on a back end and returns what it answered. A run on
// NaNs comes between two real ones, so that reading stale memory cannot go unseen.
func (c Case) Check(compile Compiler, tolerance float64) ([]tensor.Tensor, error) {
	g, err := optimize(c.Graph, c.Feed)
	if err != nil {
		return nil, err
	}
	p, err := compile(g)
	if err != nil {
		return nil, err
	}
	defer p.Close()

	got := ops.Operands(g.Outputs)
	for run := 0; run == 0 || run < 3 && !c.Slow; run++ {
		for i, memory := range p.Inputs() {
			if copy(memory, c.Feed[i].Data); run == 1 {
				copy(memory, bytes.Repeat([]byte{0xFF}, len(memory)))
			}
		}
		if err := p.Run(); err != nil {
			return nil, err
		}
		for i, memory := range p.Outputs() {
			if run == 0 {
				got[i].Data = memory
				got[i] = got[i].Clone()
			} else if run == 2 && !bytes.Equal(memory, got[i].Data) {
				return nil, fmt.Errorf("output %d differs between two runs on the same input", i)
			}
		}
	}
	for i, want := range c.Want {
		if err := Compare(got[i], want, tolerance); err != nil {
			return nil, fmt.Errorf("output %d: %w", i, err)
		}
	}
	return got, nil
}

// Compare checks type, shape and relative L2 error. Integers must be exact.
func Compare(got, want tensor.Tensor, tolerance float64) error {
	if got.Type != want.Type || !got.Shape.Equal(want.Shape) {
		return fmt.Errorf("got %s%v, want %s%v", got.Type, got.Shape, want.Type, want.Shape)
	}
	if bytes.Equal(got.Data, want.Data) {
		return nil
	}
	if want.Type != tensor.Float32 && want.Type != tensor.Float64 && want.Type != tensor.Float16 {
		return fmt.Errorf("the %s elements differ", want.Type)
	}
	var difference, size float64
	values := tensor.View[float64](got.As(tensor.Float64).Data)
	for i, w := range tensor.View[float64](want.As(tensor.Float64).Data) {
		difference, size = difference+(values[i]-w)*(values[i]-w), size+w*w
	}
	if relative := math.Sqrt(difference / size); difference != 0 && (math.IsNaN(relative) || relative > tolerance) {
		return fmt.Errorf("relative L2 error is %.3g, above %g", relative, tolerance)
	}
	return nil
}
