package passes

import (
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

// A fusion makes conv also do the work of next, which is the only reader of
// conv's result, as its input number side. It reports whether it could.
type fusion func(conv, next *graph.Node, side int) bool

func fuseIntoConv(fuse fusion) func(*graph.Graph) {
	return func(g *graph.Graph) {
		uses := g.Uses()
		maker := map[*graph.Value]int{}
		depth := map[*graph.Value]int{}
		for at, n := range g.Nodes {
			for _, side := range deepestFirst(n.Inputs, depth) {
				v := n.Inputs[side]
				depth[n.Outputs[0]] = max(depth[n.Outputs[0]], depth[v]+1)
				from, made := maker[v]
				if !made || uses[v] != 1 || !v.Shape.Equal(n.Outputs[0].Shape) {
					continue
				}
				conv := g.Nodes[from]
				if kernel, ok := conv.Kernel.(ops.Conv); ok && kernel.Activation.Kind == ops.Linear && fuse(conv, n, side) {
					// It takes next's place, where a residual is sure to have been computed.
					conv.Outputs, g.Nodes[from], g.Nodes[at] = n.Outputs, nil, conv
					break
				}
			}
			maker[n.Outputs[0]] = at
		}
		g.Nodes = slices.DeleteFunc(g.Nodes, func(n *graph.Node) bool { return n == nil })
	}
}

// deepestFirst orders inputs so that a sum of two branches joins the longer
// one, which leaves the shorter free to run beside it.
func deepestFirst(inputs []*graph.Value, depth map[*graph.Value]int) []int {
	sides := make([]int, len(inputs))
	for side := range sides {
		sides[side] = side
	}
	slices.SortStableFunc(sides, func(a, b int) int { return depth[inputs[b]] - depth[inputs[a]] })
	return sides
}

// foldAffine moves a multiplication or addition by one constant per channel into the weights and bias.
func foldAffine(conv, next *graph.Node, side int) bool {
	op, _ := next.Kernel.(ops.Binary)
	if op != ops.Mul && op != ops.Add || !allConstant(conv.Inputs[ops.ConvWeights:]) {
		return false
	}
	factors, ok := perChannel(next.Inputs[1-side], conv.Outputs[0].Shape)
	if !ok {
		return false
	}
	weights, bias := conv.Inputs[ops.ConvWeights], make([]float32, len(factors))
	if old := conv.Input(ops.ConvBias); old != nil {
		copy(bias, old.Floats())
	}
	if op == ops.Add {
		for c, shift := range factors {
			bias[c] += shift
		}
	} else {
		scaled := slices.Clone(weights.Floats())
		depth := len(scaled) / len(factors)
		for c, scale := range factors {
			bias[c] *= scale
			for i := range depth {
				scaled[c*depth+i] *= scale
			}
		}
		weights = constant(weights.Name, weights.Shape, scaled)
	}
	conv.Inputs = []*graph.Value{conv.Inputs[ops.ConvInput], weights,
		constant(weights.Name+"/bias", tensor.Shape{len(bias)}, bias)}
	return true
}

// perChannel spells out a constant that, broadcast to shape, varies with the channel at most.
func perChannel(v *graph.Value, shape tensor.Shape) ([]float32, bool) {
	if !v.IsConstant() || shape.Count() == 0 {
		return nil, false
	}
	strides := v.Shape.Stretch(v.Shape.Strides(), len(shape))
	for axis, stride := range strides {
		if axis != 1 && stride != 0 {
			return nil, false
		}
	}
	values := make([]float32, shape[1])
	for c := range values {
		values[c] = v.Floats()[c*strides[1]]
	}
	return values, true
}

func fuseResidual(conv, next *graph.Node, side int) bool {
	if op, _ := next.Kernel.(ops.Binary); op != ops.Add || conv.Input(ops.ConvResidual) != nil {
		return false
	}
	residual := next.Inputs[1-side]
	if !residual.Shape.Equal(conv.Outputs[0].Shape) {
		return false
	}
	conv.Inputs = []*graph.Value{conv.Inputs[ops.ConvInput], conv.Inputs[ops.ConvWeights], conv.Input(ops.ConvBias), residual}
	return true
}

func fuseActivation(conv, next *graph.Node, _ int) bool {
	activation, ok := next.Kernel.(ops.Activation)
	if ok {
		kernel := conv.Kernel.(ops.Conv)
		kernel.Activation = activation
		conv.Kernel = kernel
	}
	return ok
}
