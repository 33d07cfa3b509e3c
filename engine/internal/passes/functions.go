package passes

import (
	"math"
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

// Exporters spell an activation in many ways, so it is known by its values, not by its form.
var knownFunctions = map[ops.ActivationKind]string{
	ops.SiLU: "SiLU", ops.Gelu: "Gelu", ops.GeluTanh: "Gelu", ops.HardSwish: "HardSwish", ops.Mish: "Mish",
}

// Apart from a clamp's corners, which probes far out on both sides reveal, these are smooth: nothing can hide between probes.
var smoothSteps = []ops.ActivationKind{ops.Affine, ops.Divide, ops.Power, ops.Sigmoid, ops.Tanh, ops.Erf, ops.Softplus, ops.Clamp}

const (
	longestSpelling = 9    // operators, one after another
	probeTolerance  = 2e-6 // a fiftieth of the gap between the two forms of GELU
)

var probes = func() tensor.Tensor {
	points := []float32{-1e30, -1e9, -1e4, -100, 100, 1e4, 1e9, 1e30}
	for x := float32(-12); x <= 12; x += 0.25 {
		points = append(points, x)
	}
	return tensor.Of(tensor.Float32, tensor.Shape{len(points)}, points...)
}()

func recogniseFunction(w *web, n *graph.Node) {
	if _, ok := n.Kernel.(ops.Elementwise); !ok || n.Outputs[0].Type != tensor.Float32 {
		return
	}
	for _, x := range w.ancestors(n) {
		spelling := w.spell(make([]byte, 0, 64), n, x, longestSpelling)
		if spelling == nil {
			continue
		}
		kind, probed := w.functions[string(spelling)]
		if !probed {
			kind = functionWith(w.probe(n, map[value]tensor.Tensor{x: probes}, longestSpelling).Floats())
			if w.functions == nil {
				w.functions = map[string]ops.ActivationKind{}
			}
			w.functions[string(spelling)] = kind
		}
		if kind != 0 {
			n.Op, n.Kernel, n.Inputs = knownFunctions[kind], ops.Elementwise{Then: ops.Epilogue{{Kind: kind}}}, []value{x}
			return
		}
	}
}

// functionWith returns the known function that has these values at the probes, or zero.
func functionWith(values []float32) ops.ActivationKind {
	for kind := range knownFunctions {
		f := ops.Activation{Kind: kind}
		if slices.EqualFunc(values, probes.Floats(), func(y, at float32) bool {
			return math.Abs(float64(y-f.Apply(at))) <= probeTolerance*max(1, math.Abs(float64(at)))
		}) {
			return kind
		}
	}
	return 0
}

// spell appends how n is computed from x, which is the same in each of a model's layers. It returns nil if n needs anything else.
func (w *web) spell(text []byte, n *graph.Node, x value, depth int) []byte {
	if depth == 0 || !isSmooth(n) {
		return nil
	}
	k := n.Kernel.(ops.Elementwise)
	text = append(text, '(', byte(k.Op), byte(len(k.Then)))
	for _, step := range k.Then {
		text = append(text, byte(step.Kind))
		text = append(text, tensor.AsBytes([]float32{step.A, step.B, step.C})...)
	}
	for _, v := range n.Inputs {
		if v == x {
			text = append(text, 'x')
			continue
		}
		text = w.spell(text, w.makers[v], x, depth-1)
		if text == nil {
			return nil
		}
	}
	return text
}

// ancestors follows first inputs back. The argument of a function is on every path back from it.
func (w *web) ancestors(n *graph.Node) (found []value) {
	for isSmooth(n) && len(found) < longestSpelling {
		found = append(found, n.Inputs[0])
		n = w.makers[n.Inputs[0]]
	}
	return found
}

func isSmooth(n *graph.Node) bool {
	if n == nil {
		return false
	}
	k, ok := n.Kernel.(ops.Elementwise)
	return ok && (k.Op >= ops.Add && k.Op <= ops.Div || k.Op == ops.Copy && slices.Contains(smoothSteps, k.Then[0].Kind))
}

// probe computes n from the known values. It returns no data if n needs anything else.
func (w *web) probe(n *graph.Node, known map[value]tensor.Tensor, depth int) tensor.Tensor {
	if depth == 0 || !isSmooth(n) {
		return tensor.Tensor{}
	}
	var in []tensor.Tensor
	for _, v := range n.Inputs {
		if _, ok := known[v]; !ok {
			known[v] = w.probe(w.makers[v], known, depth-1)
		}
		if in = append(in, known[v]); known[v].Data == nil {
			return tensor.Tensor{}
		}
	}
	y := tensor.New(tensor.Float32, probes.Shape)
	n.Kernel.Run(in, []tensor.Tensor{y})
	return y
}
