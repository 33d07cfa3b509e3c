package dispatch

import (
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
)

// teamStep runs a kernel built on shaders/team.glsl over [outer, extent, inner].
func teamStep(shader string, outer, extent, inner int, result, input *Buffer, more ...int) *Step {
	const leastPerMember = 4
	team := 1
	for team < workgroupSize && 2*team*leastPerMember <= extent {
		team *= 2
	}
	return &Step{
		Shader:     shader,
		Constants:  constants(workgroupSize, ops.Activation{}, append([]int{team}, more...)...),
		Push:       words(outer*inner, extent, inner),
		Workgroups: ceilDiv(outer*inner, workgroupSize/team),
		Buffers:    []*Buffer{result, input},
	}
}

func (b *builder) softmax(n *graph.Node, k ops.Softmax) {
	input := b.asPlanar(n.Inputs[0])
	b.add(teamStep("softmax", k.Outer, k.Length, k.Inner, b.create(n.Outputs[0], false).buffer, input))
}

func (b *builder) mean(n *graph.Node, k ops.Mean) {
	x, y := n.Inputs[0], n.Outputs[0]
	if b.onlyPacked(x) && k.Axes[0] == 2 && len(k.Axes) == len(x.Shape)-2 {
		b.add(teamStep("mean", x.Shape[0], x.Shape[2:].Count(), b.paddedChannels(x.Shape[1])/4,
			b.create(y, true).buffer, b.packed[x], flag(true), flag(b.Half)))
		return
	}
	// Each run of neighbouring axes takes one step.
	input, shape := b.asPlanar(x), slices.Clone(x.Shape)
	for axes := k.Axes; len(axes) > 0; {
		first, end := axes[0], axes[0]
		for len(axes) > 0 && axes[0] == end {
			axes, end = axes[1:], end+1
		}
		outer, extent, inner := shape[:first].Count(), shape[first:end].Count(), shape[end:].Count()
		result := b.newBuffer(outer * inner * y.Type.Size())
		b.add(teamStep("mean", outer, extent, inner, result, input, flag(false), flag(false)))
		for i := first; i < end; i++ {
			shape[i] = 1
		}
		input = result
	}
	b.planar[y] = input
}
