package dispatch

import (
	"cmp"
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

func init() {
	handle(rule[ops.Reduce]{lower: (*builder).reduce, refuse: func(n *graph.Node, k ops.Reduce) string {
		return refuseElementwise(n, ops.Elementwise{Op: k.Op})
	}})
	handle(rule[ops.Softmax]{lower: func(b *builder, n *graph.Node, k ops.Softmax) {
		x, y := b.read(n.Inputs[0]), n.Outputs[0]
		// Its rows are written one element at a time, unless another axis is the padded one.
		if axis := b.wishFor(y).axis; axis != noAxis && axis != k.Axis && b.mayPad(y.Shape, axis) {
			b.result(y, axis)
		} else {
			b.views[y] = b.create(y.Shape, noAxis, false)
		}
		b.softmax(b.views[y], x, view{}, k, ops.Attention{Scale: 1})
	}})
}

// teamFor sizes a team of shaders/team.glsl: no more than it takes to keep the device busy.
func (b *builder) teamFor(rows, extent, step int) int {
	const leastPerMember = 2
	team := 1
	for !b.Emulated && team < workgroupSize && 2*team*leastPerMember <= extent && (rows*team < b.busy() || step == 1 && team < 8) {
		team *= 2
	}
	return team
}

// busy is how many invocations fill the device.
func (t Target) busy() int { return 512 * t.Cores }

// reduce takes a step for each run of axes that lie end to end in memory.
func (b *builder) reduce(n *graph.Node, k ops.Reduce) {
	const longestRun = 4096 // beyond this, a second step finds more parallel work
	x, y := b.read(n.Inputs[0]), n.Outputs[0]
	axes := slices.DeleteFunc(slices.Clone(k.Axes), func(axis int) bool { return x.shape[axis] == 1 })
	for len(axes) > 0 {
		slices.SortStableFunc(axes, func(a, b int) int { return cmp.Compare(x.strides[a], x.strides[b]) })
		step, extent, kept := x.strides[axes[0]], 1, x
		for len(axes) > 0 && x.strides[axes[0]] == step*extent && (extent == 1 || extent*x.shape[axes[0]] <= longestRun) {
			extent, kept, axes = extent*x.shape[axes[0]], kept.narrowed(axes[0], 0, 1), axes[1:]
		}
		var result view
		if along := kept.innermost(b.unit()); len(axes) > 0 {
			result = b.create(kept.shape, along, false)
		} else {
			result = b.anyResult(y, kept)
		}
		divisor := 1
		if k.Mean {
			divisor = extent
		}
		team := b.teamFor(kept.shape.Count()>>(2*flag(result.padded != noAxis)), extent, step)
		b.run(walk{
			Step: Step{Kernel: Kernel{Shader: "reduce", Settings: words(team, flag(step == 1), int(k.Op))},
				Bytes: x.bytes() - kept.bytes()},
			operands: []view{result, kept}, reach: [4][]int{1: {step}}, team: team, ownSizes: []int{extent, step, divisor},
		})
		x = result
	}
}

// softmax takes the scale and the treatment of NaN from an attention. The mask may be the zero view.
func (b *builder) softmax(y, x, mask view, k ops.Softmax, a ops.Attention) {
	if mask.buffer == nil {
		mask = view{shape: tensor.Shape{}, padded: noAxis}
	}
	w := walk{operands: []view{y, x, mask.broadcast(x.shape)}}
	var steps [3]int
	for i, operand := range w.operands {
		steps[i], w.reach[i], w.operands[i] = operand.strides[k.Axis], operand.strides[k.Axis:][:1], operand.without(k.Axis)
	}
	extent := x.shape[k.Axis]
	w.team, w.Bytes = b.teamFor(x.shape.Count()/extent, extent, steps[1]), x.bytes()+y.bytes()
	w.Kernel = Kernel{Shader: "softmax", Settings: words(w.team, flag(steps[1] == 1), flag(mask.buffer != nil), float(a.Scale), flag(k.Log), flag(a.ZeroNaN))}
	w.ownSizes = []int{extent, steps[0], steps[1], steps[2]}
	b.run(w)
}
