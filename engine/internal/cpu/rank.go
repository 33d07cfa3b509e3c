package cpu

import (
	"unsafe"

	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

// argMax finds the first largest of each line of floats where they lie, as a segmenter's last step does for every pixel.
func (b *builder) argMax(n *graph.Node) bool {
	k, ok := n.Kernel.(ops.TopK)
	if !ok || k != (ops.TopK{Axis: k.Axis, Largest: true, NaNFirst: true}) {
		return false
	}
	input, lines := n.Inputs[0], n.Outputs[0]
	if input.Type != tensor.Float32 || isEmpty(lines) || lines.Shape[k.Axis] != 1 {
		return false
	}
	x := b.plain(input)
	largest, positions := b.denseResult(lines), b.denseResult(n.Outputs[1])
	length, step := x.shape[k.Axis], x.strides[k.Axis]
	starts := x.narrow(k.Axis, 0, 1)
	b.eachBlock(nest(modelOrder(len(x.shape)), starts, largest, positions), blockElements, func(part block) {
		for row := range part.rows.count {
			for column := range part.columns.count {
				at := func(view int) unsafe.Pointer {
					return unsafe.Add(part.at[view], row*part.rows.steps[view]+column*part.columns.steps[view])
				}
				best, position := firstLargest(at(0), length, step)
				*(*float32)(at(1)) = best
				*(*int64)(at(2)) = int64(position)
			}
		}
	}, x, largest, positions)
	return true
}

// firstLargest takes a NaN to be larger than any number.
func firstLargest(line unsafe.Pointer, length, step int) (best float32, position int) {
	best = *(*float32)(line)
	for i := 1; i < length; i++ {
		next := *(*float32)(unsafe.Add(line, i*step))
		if next <= best {
			continue
		}
		if best != best {
			break
		}
		best, position = next, i
	}
	return best, position
}
