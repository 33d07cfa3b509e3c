package cpu

import (
	"math"

	"edged/engine/internal/graph"
	"edged/engine/internal/kernel"
	"edged/engine/internal/ops"
)

// rowsOf describes rows of the given length.
func (b *builder) rowsOf(length int) kernel.Rows {
	keep := make([]uint32, b.lanes)
	for i := range (length-1)%b.lanes + 1 {
		keep[i] = math.MaxUint32
	}
	return kernel.Rows{Keep: pointer(keep), Whole: (length - 1) / b.lanes}
}

func (b *builder) eachRow(n *graph.Node, axis int, run func(kernel.Rows), settings kernel.Rows) {
	var x, y view
	x, settings.InPitch = b.pixels(n.Inputs[0], axis)
	y, settings.OutPitch = b.result(n.Outputs[0], axis)
	rows := x.shape.Count() / x.shape[axis]
	work := rows * (settings.Whole + 1) * b.lanes
	items := min(rows, ceilDiv(work, blockElements))
	b.loop(items, work, func(_, item int) {
		c := settings
		first, count := part(rows, items, item)
		c.In, c.Out, c.Count = x.at(first*c.InPitch), y.at(first*c.OutPitch), count
		run(c)
	}, x, y)
}

func (b *builder) softmax(n *graph.Node, k ops.Softmax) bool {
	if !k.Log {
		b.eachRow(n, k.Axis, b.kernels.Softmax, b.rowsOf(n.Inputs[0].Shape[k.Axis]))
	}
	return !k.Log
}

func (b *builder) norm(n *graph.Node, k ops.Norm) bool {
	if !graph.AllConstant(n.Inputs[1:]) {
		return false
	}
	axis := len(n.Inputs[0].Shape) - 1
	length := n.Inputs[0].Shape[axis]
	c := b.rowsOf(length)
	c.Scale, c.Shift = pointer(channelList(n.Input(ops.NormScale), length, 1)), pointer(channelList(n.Input(ops.NormShift), length, 0))
	if c.Share, c.Epsilon = 1/float32(length), k.Epsilon; k.Centred {
		c.MeanMask = math.MaxUint32
	}
	b.eachRow(n, axis, b.kernels.Norm, c)
	return true
}
