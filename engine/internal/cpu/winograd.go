package cpu

import (
	"unsafe"

	"edged/engine/internal/graph"
	"edged/engine/internal/kernel"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
	"edged/engine/internal/workers"
)

// filterMatrices take a 3×3 filter into Winograd's domain, by the side of an output tile.
var filterMatrices = map[int][][3]float32{
	2: {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}},
	4: {{1. / 4, 0, 0}, {-1. / 6, -1. / 6, -1. / 6}, {-1. / 6, 1. / 6, -1. / 6}, {1. / 24, 1. / 12, 1. / 6}, {1. / 24, -1. / 12, 1. / 6}, {0, 0, 1}},
}

const mostTerms = 36

// winogradSide picks the output tile, or returns 0. Larger tiles save more arithmetic, but make the
// weights up to four times as large, and that pays only where many tiles share each of them.
func winogradSide(k *ops.Conv, weights tensor.Shape, sides ...int) int {
	const leastChannels, leastTiles = 16, 32
	for _, s := range []ops.Sweep{k.Y, k.X} {
		if s.Size != 3 || s.Stride != 1 || s.Dilation != 1 || s.Spread != 1 {
			return 0
		}
	}
	if !k.IsFlat() || k.Groups != 1 || min(weights[0], weights[1]) < leastChannels {
		return 0
	}
	for _, side := range sides {
		if ceilDiv(k.Y.Out, side)*ceilDiv(k.X.Out, side) >= leastTiles {
			return side
		}
	}
	return 0
}

// winograd is a 3×3 convolution done as one matrix product for each term of a transformed tile.
type winograd struct {
	x            view
	out          *target
	window       ops.Window
	side, terms  int
	down, across int // tiles in an image
	into, outOf  func(kernel.Transform)
	leave        func(worker, first, count int, from unsafe.Pointer) // takes tiles to the result

	product               *product
	panels                []panel
	weights, bias         unsafe.Pointer
	zeros                 []byte // a pixel of padding
	low, high             float32
	inVectors, outVectors int
	inPitch, outPitch     int // between tiles' terms
	inside, outside       [mostTerms]int64

	spare view // each worker's edge, a vector for each term, and four pixels to write what does not go straight to the image
}

// edge holds the offsets of a tile that overlaps the image's border.
type edge = [mostTerms]int64

func (b *builder) winograd(n *graph.Node, k ops.Conv) bool {
	weights := n.Inputs[ops.ConvWeights]
	side := winogradSide(&k, weights.Shape, 4, 2)
	if side == 0 {
		return false
	}
	outputs, inputs := weights.Shape[0], weights.Shape[1]
	w := b.newWinograd(b.along(n.Inputs[ops.ConvInput], 1), &k, side, outputs)
	w.into, w.outOf, w.leave = b.kernels.Into2, b.kernels.OutOf2, w.transformOut
	if side == 4 {
		w.into, w.outOf = b.kernels.Into4, b.kernels.OutOf4
	}
	var then ops.Epilogue
	w.low, w.high, then = takeClamp(k.Then)
	w.out = b.target(n.Outputs[0], n.Input(ops.ConvResidual), 1, then)
	w.bias = pointer(channelList(n.Input(ops.ConvBias), outputs, 0))
	w.weights = b.pack(weights, 4*w.terms*inputs*w.outVectors*b.lanes, func(to []byte) {
		transformFilters(tensor.View[float32](to), weights.Tensor, filterMatrices[side], w.panels, b.lanes)
	}, "winograd", side)
	for i := range side * side {
		w.outside[i] = int64(i/side*w.out.y.strides[2] + i%side*w.out.y.strides[3])
	}
	b.scheduleWinograd(w, b.kernels.Multiply, inputs)
	return true
}

func (b *builder) newWinograd(x view, k *ops.Conv, side, outputs int) *winograd {
	vector := 4 * b.lanes
	w := &winograd{x: x, window: k.Window, side: side, terms: (side + 2) * (side + 2), down: ceilDiv(k.Y.Out, side), across: ceilDiv(k.X.Out, side),
		panels: b.panels(outputs), zeros: allocate(x.shape[1] * x.size), inVectors: ceilDiv(x.shape[1]*x.size, vector), outVectors: ceilDiv(outputs, b.lanes)}
	// A line more keeps the rows of a tile of the product out of each other's cache sets.
	w.inPitch, w.outPitch = w.terms*w.inVectors*vector+cacheLine, w.terms*w.outVectors*vector+cacheLine
	for i := range w.terms {
		w.inside[i] = int64(i/(side+2)*x.strides[2] + i%(side+2)*x.strides[3])
	}
	w.spare = b.scratch(spareEdge + (mostTerms+4*w.outVectors)*vector)
	return w
}

const spareEdge = 5 * cacheLine

// scheduleWinograd has each item take a few tiles all the way, within its core's cache. Where
// the weights are too large for that, each of the three stages is a step, and they are read once.
func (b *builder) scheduleWinograd(w *winograd, routines [][]func(kernel.Product), depth int) {
	const blockBytes, leastBlock = 320 << 10, 12
	tiles, weightBytes := w.x.shape[0]*w.down*w.across, 4*w.terms*depth*w.outVectors*b.lanes
	productOf := func(rows int) *product {
		return b.product(routines, b.table([]int{rows}, []int{w.inPitch}), []uint32{0}, depth)
	}
	uses := []view{w.x, w.out.y, w.out.residual, w.spare}
	if weightBytes < tiles*(w.inPitch+w.outPitch) {
		threads := workers.Most()
		blocks := min(tiles, threads*ceilDiv(tiles, threads*min(max(blockBytes/(w.inPitch+w.outPitch), leastBlock), 4*leastBlock)))
		most := ceilDiv(tiles, blocks)
		w.product = productOf(most)
		before, after := b.scratch(most*w.inPitch), b.scratch(most*w.outPitch)
		b.loop(blocks, leastShared, func(worker, item int) {
			first, count := part(tiles, blocks, item)
			in, out := before.at(worker*before.strides[0]), after.at(worker*after.strides[0])
			w.transformIn(worker, first, count, in)
			for term := range w.terms {
				w.multiply(term, count, in, out)
			}
			w.leave(worker, first, count, out)
		}, append(uses, before, after)...)
		return
	}
	w.product = productOf(tiles)
	before, after := b.create([]int{tiles * w.inPitch}, 1, []int{0}, 1), b.create([]int{tiles * w.outPitch}, 1, []int{0}, 1)
	uses = append(uses, before, after)
	b.loop(tiles, leastShared, func(worker, tile int) { w.transformIn(worker, tile, 1, before.at(tile*w.inPitch)) }, uses...)
	b.loop(w.terms, leastShared, func(_, term int) { w.multiply(term, tiles, before.at(0), after.at(0)) }, uses...)
	b.loop(tiles, leastShared, func(worker, tile int) { w.leave(worker, tile, 1, after.at(tile*w.outPitch)) }, uses...)
}

func (w *winograd) locate(tile int) (image, y, x int) {
	return tile / w.across / w.down, tile / w.across % w.down * w.side, tile % w.across * w.side
}

// aim points a transform at a square of an image. What lies beyond its border is redirected to elsewhere.
func (w *winograd) aim(t *kernel.Transform, worker int, of *view, image, top, left, side int, whole *edge, elsewhere unsafe.Pointer) {
	height, width := of.shape[2], of.shape[3]
	t.Ahead = w.side * of.strides[3]
	if top >= 0 && left >= 0 && top+side <= height && left+side <= width {
		t.Pixels, t.Offsets = of.at(image*of.strides[0]+top*of.strides[2]+left*of.strides[3]), unsafe.Pointer(whole)
		return
	}
	t.Pixels, t.Offsets = of.at(image*of.strides[0]), w.spare.at(worker*w.spare.strides[0])
	offsets, away := (*edge)(t.Offsets)[:0], int64(uintptr(elsewhere)-uintptr(t.Pixels))
	for y := top; y < top+side; y++ {
		for x := left; x < left+side; x++ {
			if uint(y) < uint(height) && uint(x) < uint(width) {
				offsets = append(offsets, int64(y*of.strides[2]+x*of.strides[3]))
			} else {
				offsets = append(offsets, away)
			}
		}
	}
}

func (w *winograd) transformIn(worker, first, count int, to unsafe.Pointer) {
	t := kernel.Transform{Scratch: w.spare.at(worker*w.spare.strides[0] + spareEdge), Vectors: w.inVectors, Step: w.inVectors * w.product.vectorBytes}
	for i := range count {
		image, y, x := w.locate(first + i)
		w.aim(&t, worker, &w.x, image, y-w.window.Y.PadBefore, x-w.window.X.PadBefore, w.side+2, &w.inside, pointer(w.zeros))
		t.Terms = unsafe.Add(to, i*w.inPitch)
		w.into(t)
	}
}

func (w *winograd) multiply(term, tiles int, in, out unsafe.Pointer) {
	vector := w.product.vectorBytes
	c := kernel.Product{A: unsafe.Add(in, term*w.inVectors*vector), CPitch: w.outPitch, Start: pointer(noSums[:]), Low: -infinity, High: infinity}
	for _, p := range w.panels {
		column := term*w.outVectors*vector + 4*p.first
		c.B, c.C = unsafe.Add(w.weights, column*w.product.words), unsafe.Add(out, column)
		w.product.run(&c, 0, tiles, p.vectors)
	}
}

func (w *winograd) transformOut(worker, first, count int, from unsafe.Pointer) {
	vector, height, width := w.product.vectorBytes, w.window.Y.Out, w.window.X.Out
	t := kernel.Transform{Scratch: w.spare.at(worker*w.spare.strides[0] + spareEdge), Vectors: w.outVectors, Step: w.outVectors * vector,
		Bias: w.bias, Low: w.low, High: w.high}
	const longestStrip = 4 // tiles, which stay in the first-level cache until the epilogue
	strip := 0
	for i := range count {
		image, y, x := w.locate(first + i)
		w.aim(&t, worker, &w.out.y, image, y, x, w.side, &w.outside, unsafe.Add(t.Scratch, mostTerms*vector))
		t.Terms = unsafe.Add(from, i*w.outPitch)
		w.outOf(t)
		if strip++; len(w.out.then.passes) > 0 && (strip == longestStrip || i == count-1 || x+w.side >= width) {
			left := x - (strip-1)*w.side
			for row := y; row < min(y+w.side, height); row++ {
				w.out.then.apply(w.out.area((image*height+row)*width+left, min(x+w.side, width)-left, 0, w.outVectors))
			}
			strip = 0
		}
	}
}

// transformFilters packs G·filter·Gᵀ by term, and within each as packFilters does. Terms go column by column.
func transformFilters(to []float32, weights tensor.Tensor, g [][3]float32, panels []panel, lanes int) {
	outputs, inputs, filters := weights.Shape[0], weights.Shape[1], weights.Floats()
	termSize := len(to) / (len(g) * len(g))
	workers.Do(inputs, func(_, input int) {
		for _, p := range panels {
			width := p.vectors * lanes
			var along [len(noSums)][3]float32
			for column, right := range g {
				for i := range min(width, outputs-p.first) {
					f := filters[((p.first+i)*inputs+input)*9:][:9]
					for row := range 3 {
						along[i][row] = f[3*row]*right[0] + f[3*row+1]*right[1] + f[3*row+2]*right[2]
					}
				}
				for row, left := range g {
					line := to[(column*len(g)+row)*termSize+p.first*inputs+input*width:][:width]
					for i := range line {
						line[i] = left[0]*along[i][0] + left[1]*along[i][1] + left[2]*along[i][2]
					}
				}
			}
		}
	})
}
