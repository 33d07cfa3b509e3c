package cpu

import (
	"math"
	"slices"
	"unsafe"

	"edged/engine/internal/derived"
	"edged/engine/internal/graph"
	"edged/engine/internal/int8grid"
	"edged/engine/internal/kernel"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

// convOfBytes takes a convolution whose input and weights were both quantised to eight bits.
func (b *builder) convOfBytes(n *graph.Node, k ops.Conv) bool {
	input, weights := n.Inputs[ops.ConvInput], n.Inputs[ops.ConvWeights]
	depth := weights.Shape[1:].Count()
	if b.grids[input].Step == 0 || depth > deepestBytes {
		return false
	}
	if steps := int8grid.KnownSteps(b.derived, weights); steps != nil {
		if !b.winogradOfBytes(n, &k, steps) {
			b.directConvOfBytes(n, k, steps, 0)
		}
		return true
	}

	// Weights with a zero point reach ±255. Kernels that keep bytes as int16s take them as they are.
	grid := derived.Fact(b.derived, weights.Data, "grid", func() int8grid.Grid { return int8grid.OfWeights(weights) })
	shift := grid.Zero
	if b.kernels.ByteSize == 2 {
		shift = 0
	}
	if grid.Step == 0 || 2*depth > deepestBytes || shift != 0 && (k.Groups > 1 || shift == math.MinInt8) {
		return false
	}
	b.directConvOfBytes(n, k, slices.Repeat([]float32{grid.Step}, weights.Shape[0]), shift)
	return true
}

// directConvOfBytes stores each weight, in steps, with shift added.
func (b *builder) directConvOfBytes(n *graph.Node, k ops.Conv, steps []float32, shift int) {
	weights := n.Inputs[ops.ConvWeights]
	f, bytes := b.filters(weights, k.Groups), b.bytes(n.Inputs[ops.ConvInput])
	in := b.patches(bytes, &k, f.span)
	p, columns := b.product(b.kernels.MultiplyBytes, in.rows, in.jumps, in.depth), ceilDiv(len(steps), b.lanes)*b.lanes
	zero, size := b.zeroOf(bytes.grid), 4*columns*p.words
	packed := b.pack(weights, size+4*columns, func(to []byte) {
		starts := tensor.View[int32](to[size:])
		if b.kernels.ByteSize == 1 {
			packFilters(tensor.View[int8](to[:size]), f, in.terms, b.lanes, toWhole[int8](steps, zero, shift, starts))
		} else {
			packFilters(tensor.View[int16](to[:size]), f, in.terms, b.lanes, toWhole[int16](steps, zero, shift, starts))
		}
	}, "bytes", k.Groups, zero, in.format())
	var corrections view
	if shift != 0 {
		corrections = b.rowSums(in, p, -shift)
	}

	out := b.finish(n, &k).scaled(steps, bytes.grid.Step, n.Input(ops.ConvBias))
	x, panels, starts, addToRows := in.x, f.panels, f.starts, b.kernels.AddToRows
	t := p.tile(x.shape.Count(), size, panels)
	widest := p.vectorBytes * slices.MaxFunc(panels, func(a, b panel) int { return a.vectors - b.vectors }).vectors
	sums := b.scratch(t.tallest() * widest)
	b.loop(t.blocks*t.panels, t.rows*p.words*columns/b.lanes, func(worker, item int) {
		row, rows, i := t.item(item)
		first, vectors := panels[i].first, panels[i].vectors
		c := kernel.Product{A: x.at(starts[i] * x.size), B: unsafe.Add(packed, 4*first*p.words), C: sums.at(worker * sums.strides[0]), CPitch: widest,
			Start: unsafe.Add(packed, size+4*first)}
		area := out.area(row, rows, first, vectors)
		c.Residual, c.ResidualPitch = area.Other, area.OtherPitch
		p.run(&c, row, rows, vectors)
		if shift != 0 {
			addToRows(kernel.Map{In: c.C, InPitch: widest, Out: c.C, OutPitch: widest,
				Other: corrections.at(row * p.vectorBytes), OtherPitch: p.vectorBytes, Rows: rows, Vectors: vectors})
		}
		out.apply(area, first, c.C, widest)
	}, x, sums, corrections, out.y, out.residual)
}

// rowSums gives, for each output pixel, a vector that repeats the sum of its inputs times factor. That undoes a shift of all the weights.
func (b *builder) rowSums(in patches, p *product, factor int) view {
	const perWord = 4
	filter := allocate(p.words * p.vectorBytes)
	b.program.tableBytes += len(filter)
	for at, t := range in.terms {
		for lane := 0; lane < b.lanes && t.tap >= 0; lane++ {
			filter[(at/perWord*b.lanes+lane)*perWord+at%perWord] = byte(factor)
		}
	}
	x, sums := in.x, b.create([]int{len(p.rows), b.lanes}, 4, modelOrder(2), 1)
	t := p.tile(x.shape.Count(), len(filter), []panel{{0, 1}})
	b.loop(t.blocks, t.rows*p.words, func(_, item int) {
		row, rows, _ := t.item(item)
		c := kernel.Product{A: x.at(0), B: pointer(filter), C: sums.at(row * p.vectorBytes), CPitch: p.vectorBytes, Start: pointer(noSums[:])}
		p.run(&c, row, rows, 1)
	}, x, sums)
	return sums
}
