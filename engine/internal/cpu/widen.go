package cpu

import (
	"unsafe"

	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

// widen shares out a cast of bytes to floats, which is the first step of a model that takes an image as integers.
func (b *builder) widen(n *graph.Node) bool {
	if _, isCast := n.Kernel.(ops.Cast); !isCast {
		return false
	}
	input, v := n.Inputs[0], n.Outputs[0]
	if input.Type != tensor.Uint8 && input.Type != tensor.Int8 || v.Type != tensor.Float32 || isEmpty(v) {
		return false
	}
	floats := new([256]float32)
	for i := range floats {
		floats[i] = float32(i)
		if input.Type == tensor.Int8 {
			floats[i] = float32(int8(i))
		}
	}
	x, y := b.dense(input), b.denseResult(v)
	count := v.Shape.Count()
	items := ceilDiv(count, blockElements)
	b.loop(items, count, func(_, item int) {
		first, length := part(count, items, item)
		to := unsafe.Slice((*float32)(y.at(4*first)), length)
		for i, stored := range bytesAt(x.at(0), first, length) {
			to[i] = floats[stored]
		}
	}, x, y)
	return true
}
