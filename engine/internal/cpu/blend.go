package cpu

import (
	"math"
	"slices"
	"unsafe"

	"edged/engine/internal/graph"
	"edged/engine/internal/kernel"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

// freeAxis picks an axis for the vectors that is none of the given ones: that along which
// x lies, or else the longest. It returns -1 if none has more than one element.
func freeAxis(x view, taken ...int) int {
	best := -1
	for axis, size := range x.shape {
		switch {
		case size == 1 || slices.Contains(taken, axis):
		case x.liesAlong(axis):
			return axis
		case best < 0 || size > x.shape[best]:
			best = axis
		}
	}
	return best
}

// blend adds a step that combines, for each element of v, the taps for its position along the first of the axes.
func (b *builder) blend(x view, v value, free int, axes []int, run func(kernel.Window), taps [][]kernel.Tap) {
	const widest = 16 // vectors in an item
	y, _ := b.result(v, free)
	vectors, vectorBytes := ceilDiv(v.Shape[free], b.lanes), 4*b.lanes
	parts := ceilDiv(vectors, widest)
	pixels, strides := tensor.Shape(resized(v.Shape, free, 1)), slices.Clone(x.strides)
	for _, axis := range axes {
		strides[axis] = 0
	}
	work := pixels.Count() * vectors * (1 + len(taps[0]))

	// One call does a run of pixels that have the same taps.
	along, length, longest := runAxis(pixels, axes), 1, 1
	settings := kernel.Window{Low: -infinity, High: infinity}
	if along >= 0 {
		length = pixels[along]
		longest = max(blockElements/(min(vectors, widest)*(1+len(taps[0]))), 6)
		if along < axes[0] {
			longest = 6 // these pixels lie rows apart, and more would evict each other from the cache
		}
		settings.InStep, settings.OutStep = strides[along], y.strides[along]
		pixels[along] = 1
	}
	sources, results := b.table(pixels, strides), b.table(pixels, y.strides)
	positions := b.table(pixels, resized(make([]int, len(pixels)), axes[0], 1))
	pieces := ceilDiv(length, longest)
	blocks := min(len(sources), ceilDiv(work, blockElements*pieces))
	b.loop(pieces*blocks*parts, work, func(_, item int) {
		c := settings
		var firstVector int
		firstVector, c.Vectors = part(vectors, parts, item%parts)
		first, count := part(len(sources), blocks, item/parts%blocks)
		start := item / parts / blocks * longest
		c.Pixels = min(longest, length-start)
		in, out := start*c.InStep+firstVector*vectorBytes, start*c.OutStep+firstVector*vectorBytes
		for line := first; line < first+count; line++ {
			list := taps[positions[line]]
			c.In, c.Out = x.at(int(sources[line])+in), y.at(int(results[line])+out)
			c.Taps, c.Count = pointer(list), len(list)
			run(c)
		}
	}, x, y)
}

// runAxis picks the last axis that has several pixels and is none of the given ones, or else returns -1.
func runAxis(pixels tensor.Shape, taken []int) int {
	for axis, size := range slices.Backward(pixels) {
		if size > 1 && !slices.Contains(taken, axis) {
			return axis
		}
	}
	return -1
}

func (b *builder) reduce(n *graph.Node, k ops.Reduce) bool {
	// Beyond so many terms, one axis goes first. The threads can then share an image's mean, and its rounding errors stay small.
	const mostAtOnce = 256
	x, y := n.Inputs[0], n.Outputs[0]
	free := freeAxis(b.plain(x), k.Axes...)
	if free < 0 || k.Op != ops.Add && k.Op != ops.Max {
		return false
	}
	if last := len(k.Axes) - 1; last > 0 && x.Shape.Count()/y.Shape.Count() > mostAtOnce {
		lines := &graph.Value{Tensor: tensor.Tensor{Type: x.Type, Shape: resized(x.Shape, k.Axes[last], 1)}}
		b.reduceAtOnce(x, lines, free, ops.Reduce{Op: k.Op, Mean: k.Mean, Axes: k.Axes[last:]})
		x = lines
		k.Axes = k.Axes[:last]
	}
	b.reduceAtOnce(x, y, free, k)
	return true
}

func (b *builder) reduceAtOnce(input, v value, free int, k ops.Reduce) {
	run := b.kernels.Blend
	if k.Op == ops.Max {
		run = b.kernels.Largest
	}
	x, weight := b.along(input, free), float32(1)
	var shape tensor.Shape
	var strides []int
	for _, axis := range k.Axes {
		shape, strides = append(shape, x.shape[axis]), append(strides, x.strides[axis])
	}
	if k.Mean {
		weight /= float32(shape.Count())
	}
	tapBytes := int(unsafe.Sizeof(kernel.Tap{})) * shape.Count()
	b.take(tapBytes + 4*shape.Count())
	b.program.tableBytes += tapBytes
	taps := make([]kernel.Tap, 0, shape.Count())
	for _, offset := range offsets(shape, strides) {
		taps = append(taps, kernel.Tap{Offset: offset, Weight: math.Float32bits(weight)})
	}
	b.blend(x, v, free, k.Axes, run, [][]kernel.Tap{taps})
}

func (b *builder) resample(n *graph.Node, k ops.Resample) bool {
	free := freeAxis(b.plain(n.Inputs[0]), k.Axis)
	if free < 0 {
		return false
	}
	x, sources, weights := b.along(n.Inputs[0], free), tensor.View[int32](n.Inputs[1].Data), n.Inputs[2].Floats()
	b.take(int(unsafe.Sizeof([]kernel.Tap{}))*n.Inputs[1].Shape[0] + 2*int(unsafe.Sizeof(kernel.Tap{}))*len(weights))
	taps := make([][]kernel.Tap, n.Inputs[1].Shape[0])
	for i, weight := range weights {
		if position := i / n.Inputs[1].Shape[1]; weight != 0 {
			taps[position] = append(taps[position], kernel.Tap{Offset: uint32(int(sources[i]) * x.strides[k.Axis]), Weight: math.Float32bits(weight)})
		}
	}
	b.blend(x, n.Outputs[0], free, []int{k.Axis}, b.kernels.Blend, taps)
	return true
}
