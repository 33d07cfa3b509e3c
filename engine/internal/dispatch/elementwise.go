package dispatch

import (
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

const copyOnly ops.Binary = 0

// maxWalkAxes is what fits in the push constants.
const maxWalkAxes = 6

// axis is one of shaders/elementwise.comp's.
type axis struct {
	size    int
	strides [3]int // of the result and the two inputs
}

func (b *builder) elementwise(n *graph.Node, op ops.Binary, activation ops.Activation) {
	y := n.Outputs[0]
	packed := slices.ContainsFunc(n.Inputs, func(v *graph.Value) bool { return b.onlyPacked(v) && v.Shape.Equal(y.Shape) })
	operands := []operand{b.create(y, packed)}
	for _, v := range n.Inputs {
		o := b.operand(v)
		o.strides = v.Shape.Stretch(o.strides, len(y.Shape))
		operands = append(operands, o)
	}
	b.walk(y.Shape, op, activation, operands...)
}

func (b *builder) copy(shape tensor.Shape, to, from operand) {
	b.walk(shape, copyOnly, ops.Activation{}, to, from)
}

// walk visits every element of shape. The first operand is the result.
func (b *builder) walk(shape tensor.Shape, op ops.Binary, activation ops.Activation, operands ...operand) {
	quads := operands[0].packed
	axes := mergeAxes(shape, operands)
	if len(axes) > maxWalkAxes {
		b.lacking.Add(onlyOnCPU("rearrangements of more than 6 axes"))
		return
	}
	channels := 0
	if quads {
		channels, axes[0].size = shape[1], b.paddedChannels(shape[1])/4
	}

	push, count := make([]int, 4*maxWalkAxes), 1
	for i, a := range axes {
		copy(push[4*i:], append([]int{a.size}, a.strides[:]...))
		count *= a.size
	}
	var offsets, half [3]int
	buffers := make([]*Buffer, 3)
	for i, o := range operands {
		buffers[i], offsets[i], half[i] = o.buffer, o.offset, flag(o.packed && b.Half)
	}
	b.add(&Step{
		Shader:     "elementwise",
		Constants:  constants(workgroupSize, activation, int(op), len(axes), flag(quads), half[0], half[1], half[2]),
		Push:       words(append(push, offsets[0], offsets[1], offsets[2], count, channels)...),
		Workgroups: ceilDiv(count, workgroupSize),
		Buffers:    buffers,
	})
}

// mergeAxes lists the axes in the result's memory order, innermost first, with
// neighbours that every operand walks as one made one. A packed result's channels stay apart.
func mergeAxes(shape tensor.Shape, operands []operand) []axis {
	axisAt := func(i int) axis {
		a := axis{size: shape[i]}
		for j, o := range operands {
			a.strides[j] = o.strides[i]
		}
		return a
	}
	var axes []axis
	if operands[0].packed {
		axes = append(axes, axisAt(1))
	}
	apart := len(axes)
	for i, size := range slices.Backward(shape) {
		switch {
		case size == 1 || i == 1 && operands[0].packed:
		case len(axes) > apart && axes[len(axes)-1].runsInto(axisAt(i)):
			axes[len(axes)-1].size *= size
		default:
			axes = append(axes, axisAt(i))
		}
	}
	if len(axes) == 0 {
		return []axis{{size: 1}}
	}
	return axes
}

func (a axis) runsInto(outer axis) bool {
	for i, stride := range a.strides {
		if stride*a.size != outer.strides[i] {
			return false
		}
	}
	return true
}
