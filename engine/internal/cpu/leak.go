package cpu

import (
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

// findLeaks lists, by a convolution's result, the PRelu that alone reads it and has a slope for each channel.
// The convolution applies it to each block while that is in the cache.
func findLeaks(g *graph.Graph) map[value]*graph.Node {
	leaks := map[value]*graph.Node{}
	var uses map[value]int
	for _, n := range g.Nodes {
		k, _ := n.Kernel.(ops.Elementwise)
		if k.Op != ops.Leak {
			continue
		}
		if uses == nil {
			uses = g.Uses()
		}
		x, slopes := n.Inputs[0], n.Inputs[1]
		if uses[x] == 1 && len(x.Shape) > 2 && x.Shape.Equal(n.Outputs[0].Shape) && slopes.IsConstant() && isPerChannel(slopes.Shape, x.Shape) {
			leaks[x] = n
		}
	}
	return leaks
}

func isPerChannel(list, image tensor.Shape) bool {
	list = slices.Concat(slices.Repeat(tensor.Shape{1}, len(image)-len(list)), list)
	return list[1] == image[1] && list.Count() == image[1]
}

// takeLeak has a layer's target also do the PRelu that follows, if there is one. It returns the value that the target then makes.
func (b *builder) takeLeak(t *target, v value, axis int) value {
	n := b.leaks[v]
	if n == nil || axis != 1 {
		return v
	}
	t.slopes = channelList(n.Inputs[1], v.Shape[axis], 0)
	t.then.byChannel = true
	t.then.passes = append(t.then.passes, pass{run: b.kernels.LeakByChannel})
	t.then.passes = append(t.then.passes, b.epilogue(n.Kernel.(ops.Elementwise).Then).passes...)
	b.fused[n] = true
	return n.Outputs[0]
}
