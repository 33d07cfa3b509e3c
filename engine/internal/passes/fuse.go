package passes

import (
	"maps"
	"slices"

	"edged/engine/internal/derived"
	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

// fuseFollowers has a node also do the work of the only reader of its result, where it can.
func fuseFollowers(g *graph.Graph) {
	uses := g.Uses()
	// As keys, weights would stay in memory beside the scaled ones that replace them.
	maps.DeleteFunc(uses, func(v value, _ int) bool { return v != nil && v.IsConstant() })
	maker, depth := make(map[value]int, len(g.Nodes)), make(map[value]int, len(g.Nodes))
	for at, n := range g.Nodes {
		for _, side := range deepestFirst(n.Inputs, depth) {
			v := n.Inputs[side]
			depth[n.Outputs[0]] = max(depth[n.Outputs[0]], depth[v]+1)
			if from, made := maker[v]; made && uses[v] == 1 && fuse(g.Derived, g.Nodes[from], n, side) {
				// It takes the reader's place, where a residual is sure to have been computed.
				leader := g.Nodes[from]
				leader.Outputs, g.Nodes[from], g.Nodes[at] = n.Outputs, nil, leader
				break
			}
		}
		maker[n.Outputs[0]] = at
	}
	g.Nodes = slices.DeleteFunc(g.Nodes, func(n *graph.Node) bool { return n == nil })
}

// deepestFirst orders inputs so that a sum of two branches joins the longer
// one, which leaves the shorter free to run beside it.
func deepestFirst(inputs []value, depth map[value]int) []int {
	sides := make([]int, len(inputs))
	for side := range sides {
		sides[side] = side
	}
	slices.SortStableFunc(sides, func(a, b int) int { return depth[inputs[b]] - depth[inputs[a]] })
	return sides
}

// fuse reports whether leader took on next, which reads leader's result as its input number side.
func fuse(store *derived.Store, leader, next *graph.Node, side int) bool {
	from, to := leader.Outputs[0].Shape, next.Outputs[0].Shape
	if _, isView := next.Kernel.(ops.View); isView {
		conv, _ := leader.Kernel.(ops.Conv)
		return conv.Dense && leader.Input(ops.ConvResidual) == nil && len(to) > 0 && to[len(to)-1] == from[len(from)-1]
	}
	follower, ok := next.Kernel.(ops.Elementwise)
	if !ok || !from.Equal(to) || next.Outputs[0].Type != tensor.Float32 {
		return false
	}
	switch k := leader.Kernel.(type) {
	case ops.Conv:
		return len(k.Then) == 0 && foldAffine(store, leader, next, side) || extendConv(leader, next, side)
	case ops.Norm:
		return fuseIntoNorm(leader, next, side)
	case ops.Elementwise:
		if k.Then = k.Then.Then(follower.Then...); follower.Op == ops.Copy && len(k.Then) <= ops.MaxEpilogue {
			leader.Kernel = k
			return true
		}
	}
	return false
}

// extendConv adds a function, or a sum with another tensor, to a convolution's epilogue.
func extendConv(n, next *graph.Node, side int) bool {
	conv, follower, inputs := n.Kernel.(ops.Conv), next.Kernel.(ops.Elementwise), n.Inputs
	switch {
	case follower.Op == ops.Copy:
		conv.Then = conv.Then.Then(follower.Then...)
	case follower.Op == ops.Add && n.Input(ops.ConvResidual) == nil && next.Inputs[1-side].Shape.Equal(n.Outputs[0].Shape):
		conv.Then = conv.Then.Then(ops.Activation{Kind: ops.Residual})
		inputs = []value{n.Inputs[ops.ConvInput], n.Inputs[ops.ConvWeights], n.Input(ops.ConvBias), next.Inputs[1-side]}
	default:
		return false
	}
	if len(conv.Then) > ops.MaxEpilogue {
		return false
	}
	n.Kernel, n.Inputs = conv, inputs
	return true
}

// foldAffine moves a multiplication or addition by one constant per channel into the weights and bias.
func foldAffine(store *derived.Store, n, next *graph.Node, side int) bool {
	conv, op, shape := n.Kernel.(ops.Conv), next.Kernel.(ops.Elementwise).Op, n.Outputs[0].Shape
	if op != ops.Mul && op != ops.Add || !graph.AllConstant(n.Inputs[ops.ConvWeights:]) {
		return false
	}
	factors, ok := alongAxis(next.Inputs[1-side], shape, conv.ChannelAxis(shape))
	if !ok {
		return false
	}
	weights, bias := n.Inputs[ops.ConvWeights], make([]float32, len(factors))
	if old := n.Input(ops.ConvBias); old != nil {
		copy(bias, old.Floats())
	}
	if op == ops.Add {
		for c, shift := range factors {
			bias[c] += shift
		}
	} else {
		scaled, err := rewritten(store, weights, "scaled", factors, func(to, from []float32) {
			depth := len(from) / len(factors)
			for c, scale := range factors {
				for i := c * depth; i < (c+1)*depth; i++ {
					to[i] = from[i] * scale
				}
			}
		})
		if err != nil {
			return false
		}
		for c, scale := range factors {
			bias[c] *= scale
		}
		weights = constant(weights.Name, weights.Shape, scaled)
	}
	n.Inputs = []value{n.Inputs[ops.ConvInput], weights, constant(weights.Name+"/bias", tensor.Shape{len(bias)}, bias)}
	return true
}

// alongAxis spells out a constant that, broadcast to shape, varies along that axis at most.
func alongAxis(v value, shape tensor.Shape, axis int) ([]float32, bool) {
	if !v.IsConstant() || shape.Count() == 0 {
		return nil, false
	}
	strides := v.Shape.Stretch(v.Shape.Strides(), len(shape))
	for i, stride := range strides {
		if i != axis && stride != 0 {
			return nil, false
		}
	}
	if strides[axis] == 1 { // so that a model's plans share it
		return v.Floats(), true
	}
	values := make([]float32, shape[axis])
	for c := range values {
		values[c] = v.Floats()[c*strides[axis]]
	}
	return values, true
}
