package cpu

import (
	"slices"
	"unsafe"

	"edged/engine/internal/graph"
	"edged/engine/internal/kernel"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

// wholeGain makes whole numbers of the filters of F(2×2, 3×3), which have quarters.
const wholeGain = 4

// winogradOfBytes is exact. It needs kernels that keep bytes as int16s, which have room for the transformed terms.
func (b *builder) winogradOfBytes(n *graph.Node, k *ops.Conv, steps []float32) bool {
	weights := n.Inputs[ops.ConvWeights]
	if b.kernels.IntoBytes == nil || winogradSide(k, weights.Shape, 2) == 0 || wholeGain*weights.Shape[1:].Count() > deepestBytes {
		return false
	}
	x := b.bytes(n.Inputs[ops.ConvInput])
	if !x.liesAlong(1) {
		x = b.rearrange(x, lastIs(1, len(x.shape)), b.lanes)
	}
	w, zero := b.newWinograd(x, k, 2, len(steps)), b.zeroOf(x.grid)
	copy(tensor.View[int16](w.zeros), slices.Repeat([]int16{int16(zero)}, x.shape[1]))
	depth, pixel := ceilDiv(x.shape[1], 2), 4*w.outVectors*b.lanes
	size := w.terms * depth * pixel
	w.weights = b.pack(weights, size+pixel, func(to []byte) {
		convert, filters := toWhole[float32](steps, wholeGain*zero, 0, tensor.View[int32](to[size:])), tensor.New(tensor.Float32, weights.Shape)
		for channel, length := 0, weights.Shape[1:].Count(); channel < len(steps); channel++ {
			convert(channel, weights.Floats()[channel*length:][:length], filters.Floats()[channel*length:])
		}
		w.packPairs(tensor.View[int16](to[:size]), filters, b.lanes)
	}, "winograd of bytes", zero)
	for i := range w.side * w.side {
		w.outside[i] = int64(i * pixel)
	}
	out := b.finish(n, k).scaled(steps, x.grid.Step/wholeGain, n.Input(ops.ConvBias))
	w.into, w.outOf, w.bias, w.out = b.kernels.IntoBytes, b.kernels.OutOfBytes, unsafe.Add(w.weights, size), out.target
	w.leave = func(worker, first, count int, from unsafe.Pointer) { w.finishTiles(out, worker, first, count, from) }
	b.scheduleWinograd(w, b.kernels.MultiplyBytes, depth)
	return true
}

// packPairs is transformFilters with two neighbouring inputs in each word.
func (w *winograd) packPairs(to []int16, filters tensor.Tensor, lanes int) {
	inputs, columns := filters.Shape[1], w.outVectors*lanes
	floats := make([]float32, w.terms*inputs*columns)
	transformFilters(floats, filters, filterMatrices[w.side], w.panels, lanes)
	for range w.terms {
		for _, p := range w.panels {
			width := p.vectors * lanes
			for input := range inputs {
				for column, weight := range floats[input*width:][:width] {
					to[2*(input/2*width+column)+input%2] = int16(wholeGain * weight)
				}
			}
			floats, to = floats[inputs*width:], to[2*ceilDiv(inputs, 2)*width:]
		}
	}
}

// finishTiles takes each tile's sums through the worker's spare pixels.
func (w *winograd) finishTiles(out *finish, worker, first, count int, from unsafe.Pointer) {
	vector, height, width := w.product.vectorBytes, w.window.Y.Out, w.window.X.Out
	t := kernel.Transform{Scratch: w.spare.at(worker*w.spare.strides[0] + spareEdge), Vectors: w.outVectors, Step: w.outVectors * vector,
		Offsets: unsafe.Pointer(&w.outside), Bias: w.bias}
	t.Pixels = unsafe.Add(t.Scratch, mostTerms*vector)
	for i := range count {
		t.Terms = unsafe.Add(from, i*w.outPitch)
		w.outOf(t)
		image, y, x := w.locate(first + i)
		for row := range min(w.side, height-y) {
			area := out.area((image*height+y+row)*width+x, min(w.side, width-x), 0, w.outVectors)
			out.apply(area, 0, unsafe.Add(t.Pixels, row*w.side*t.Step), t.Step)
		}
	}
}
