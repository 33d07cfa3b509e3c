package enginetest

import (
	"bytes"
	"fmt"
	"math"

	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/passes"
	"edged/engine/internal/plan"
	"edged/engine/internal/tensor"
)

// Tolerance reports whether an output's elements are close enough to the right ones.
type Tolerance func(got, want []float64) error

// The errors that the engine promises to stay within.
var (
	ToleranceFP32 = RelativeL2(1e-4)
	ToleranceFP16 = RelativeL2(1e-2)
)

// RelativeL2 bounds the length of the error as a share of the right answer's.
func RelativeL2(limit float64) Tolerance {
	return func(got, want []float64) error {
		var difference, size float64
		for i, w := range want {
			if math.IsNaN(w) && math.IsNaN(got[i]) { // their bits differ between processors
				continue
			}
			difference, size = difference+(got[i]-w)*(got[i]-w), size+w*w
		}
		if relative := math.Sqrt(difference / size); difference != 0 && (math.IsNaN(relative) || relative > limit) {
			return fmt.Errorf("relative L2 error is %.3g, above %g", relative, limit)
		}
		return nil
	}
}

// Cosine suits quantised models, in which one rounding that falls the other way spreads.
func Cosine(least float64) Tolerance {
	return func(got, want []float64) error {
		var dot, a, b float64
		for i, w := range want {
			dot, a, b = dot+got[i]*w, a+got[i]*got[i], b+w*w
		}
		if cosine := dot / math.Sqrt(a*b); math.IsNaN(cosine) || cosine < least {
			return fmt.Errorf("the cosine is %.4f, below %g", cosine, least)
		}
		return nil
	}
}

// EachWithin is how ONNX's own test runner compares.
func EachWithin(relative, absolute float64) Tolerance {
	return func(got, want []float64) error {
		for i, w := range want {
			same := got[i] == w || math.IsNaN(got[i]) && math.IsNaN(w)
			near := !math.IsInf(w, 0) && math.Abs(got[i]-w) <= absolute+relative*math.Abs(w)
			if !same && !near {
				return fmt.Errorf("element %d is %g, want %g", i, got[i], w)
			}
		}
		return nil
	}
}

// Case is a graph with inputs and the right answers.
type Case struct {
	Name       string
	Graph      *graph.Graph
	Feed, Want []tensor.Tensor
	Slow       bool // run it only once
}

func resolve(g *graph.Graph, feed []tensor.Tensor) (*graph.Graph, error) {
	shapes := make([]tensor.Tensor, len(feed))
	for i, t := range feed {
		shapes[i].Shape = t.Shape
	}
	resolved, _, err := passes.Resolve(g, shapes)
	return resolved, err
}

// Optimized returns the graph as a back end would get it.
func Optimized(source *graph.Graph, feed []tensor.Tensor) (*graph.Graph, error) {
	g, err := resolve(source, feed)
	if err != nil {
		return nil, err
	}
	return g, passes.Optimize(g)
}

// Case works out the model's answers one kernel at a time, with no fusion and no
// shared memory: with its inputs given as constants, it folds away completely.
func (m *Model) Case() (Case, error) {
	g, _, err := passes.Resolve(&m.Graph, m.Feed)
	if err != nil {
		return Case{}, err
	}
	return Case{Graph: &m.Graph, Feed: m.Feed, Want: ops.Operands(g.Outputs)}, nil
}

// Check compares an accelerator, or with nil the CPU, with the reference on this model.
func (m *Model) Check(accelerator plan.Accelerator, tolerance Tolerance) error {
	c, err := m.Case()
	if err == nil {
		_, err = c.Check(accelerator, tolerance)
	}
	return err
}

// Check runs the case and returns what it answered. A run on NaNs comes between
// two real ones, which must agree to the bit, so that reading stale memory cannot go unseen.
func (c Case) Check(accelerator plan.Accelerator, tolerance Tolerance) ([]tensor.Tensor, error) {
	runner := plan.Runner{Source: c.Graph, Accelerator: accelerator}
	defer runner.Close()
	got, err := runner.Run(c.Feed)
	if err != nil {
		return nil, err
	}
	got = cloneAll(got)
	for i, want := range c.Want {
		if err := Compare(got[i], want, tolerance); err != nil {
			return nil, fmt.Errorf("output %d: %w", i, err)
		}
	}
	if c.Slow {
		return got, nil
	}
	poisoned := cloneAll(c.Feed)
	for _, t := range poisoned {
		if t.Type.IsFloat() {
			copy(t.Data, bytes.Repeat([]byte{0xFF}, len(t.Data)))
		}
	}
	_, _ = runner.Run(poisoned) // a NaN that decides a shape is rightly refused
	again, err := runner.Run(c.Feed)
	for i := 0; err == nil && i < len(got); i++ {
		if !bytes.Equal(again[i].Data, got[i].Data) {
			err = fmt.Errorf("output %d differs between two runs on the same input", i)
		}
	}
	return got, err
}

func cloneAll(tensors []tensor.Tensor) (clones []tensor.Tensor) {
	for _, t := range tensors {
		clones = append(clones, t.Clone())
	}
	return clones
}

// Compare checks type, shape and elements. Integers must be exact.
func Compare(got, want tensor.Tensor, tolerance Tolerance) error {
	if got.Type != want.Type || !got.Shape.Equal(want.Shape) {
		return fmt.Errorf("got %s%v, want %s%v", got.Type, got.Shape, want.Type, want.Shape)
	}
	if bytes.Equal(got.Data, want.Data) {
		return nil
	}
	if !want.Type.IsFloat() {
		a, b := got.As(tensor.Int64).Int64s(), want.As(tensor.Int64).Int64s()
		for i := range b {
			if a[i] != b[i] {
				return fmt.Errorf("element %d is %d, want %d", i, a[i], b[i])
			}
		}
		return nil
	}
	return tolerance(tensor.View[float64](got.As(tensor.Float64).Data), tensor.View[float64](want.As(tensor.Float64).Data))
}
