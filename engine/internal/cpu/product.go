package cpu

import (
	"unsafe"

	"edged/engine/internal/kernel"
)

// chunkBytes bounds the part of B that one call passes over for every tile, so that it stays in the cache.
const chunkBytes = 64 << 10

// product is the shape of a matrix product: where A's rows are, and where each has its words.
type product struct {
	routines      [][]func(kernel.Product)
	vectorBytes   int
	wordsPerFetch int
	rows          []uint32
	chunks        []chunk
	words         int
}

// chunk is a part of the depth, in runs of equal length.
type chunk struct {
	jumps []uint32
	depth int
}

// product describes rows that each have a run of depth words at every jump.
func (b *builder) product(routines [][]func(kernel.Product), rows, jumps []uint32, depth int) *product {
	p := &product{routines, 4 * b.lanes, b.kernels.WordsPerFetch, rows, nil, depth * len(jumps)}
	most := chunkBytes / (p.vectorBytes * len(routines))
	if depth <= most {
		chunks := ceilDiv(len(jumps), most/depth)
		for i := range chunks {
			first, count := part(len(jumps), chunks, i)
			p.chunks = append(p.chunks, chunk{jumps[first:][:count], depth})
		}
		return p
	}
	piece := 4 * ceilDiv(depth, 4*ceilDiv(depth, most))
	for _, jump := range jumps {
		for first := 0; first < depth; first += piece {
			p.chunks = append(p.chunks, chunk{[]uint32{jump + uint32(4*first)}, min(piece, depth-first)})
		}
	}
	return p
}

// plainProduct is for rows of floats that each lie together.
func (b *builder) plainProduct(rows, pitch, depth int) *product {
	return b.product(b.kernels.Multiply, b.table([]int{rows}, []int{pitch}), []uint32{0}, depth)
}

// noSums is a Start for products that have no bias.
var noSums [64]float32

// run computes some rows of one panel of columns. The caller sets the matrices, their pitches and the clamp in c.
// Without a BPitch, B is packed, and what follows it is fetched meanwhile.
func (p *product) run(c *kernel.Product, firstRow, rows, vectors int) {
	routines, isPacked := p.routines[vectors-1], c.BPitch == 0
	tiles := ceilDiv(rows, len(routines))
	height, taller := rows/tiles, rows%tiles
	next, done := *c, 0
	if isPacked {
		next.BPitch = vectors * p.vectorBytes
	}
	for i := range p.chunks {
		chunk := &p.chunks[i]
		words := chunk.depth * len(chunk.jumps)
		next.B, next.Depth = unsafe.Add(c.B, done*next.BPitch), chunk.depth
		next.Jumps, next.LastJump = pointer(chunk.jumps), unsafe.Pointer(&chunk.jumps[len(chunk.jumps)-1])
		next.C, next.Start, next.Residual, next.Low, next.High = c.C, c.Start, c.Residual, c.Low, c.High
		if done > 0 {
			next.Start, next.StartPitch = c.C, c.CPitch
		}
		if done += words; done < p.words {
			next.Residual, next.Low, next.High = nil, -infinity, infinity
		}
		if next.Ahead = uintptr(next.B); isPacked {
			next.Ahead, next.AheadStep = next.Ahead+uintptr(words*next.BPitch), min(cacheLine, ceilDiv(next.BPitch*p.wordsPerFetch, tiles))
		}
		row := firstRow
		if taller > 0 {
			next.Rows, next.Tiles = pointer(p.rows[row:]), taller
			routines[height](next)
			skipped := taller * (height + 1)
			row, next.C, next.Start = row+skipped, unsafe.Add(next.C, skipped*next.CPitch), unsafe.Add(next.Start, skipped*next.StartPitch)
			if next.Ahead += uintptr(taller * words / p.wordsPerFetch * next.AheadStep); next.Residual != nil {
				next.Residual = unsafe.Add(next.Residual, skipped*next.ResidualPitch)
			}
		}
		next.Rows, next.Tiles = pointer(p.rows[row:]), tiles-taller
		routines[height-1](next)
	}
}

// panel is as many of B's columns as a tile is wide.
type panel struct{ first, vectors int }

// panels covers the columns with the fewest, and makes them alike in width.
func (b *builder) panels(columns int) []panel {
	vectors := ceilDiv(columns, b.lanes)
	list := make([]panel, ceilDiv(vectors, len(b.kernels.Multiply)))
	for i := range list {
		first, count := part(vectors, len(list), i)
		list[i] = panel{first * b.lanes, count}
	}
	return list
}

// across computes some rows of every panel, from a B that is not packed, and with nothing added.
func (p *product) across(c kernel.Product, panels []panel, rows int) {
	b, out := c.B, c.C
	c.Start, c.Low, c.High = pointer(noSums[:]), -infinity, infinity
	for _, panel := range panels {
		c.B, c.C = unsafe.Add(b, 4*panel.first), unsafe.Add(out, 4*panel.first)
		p.run(&c, 0, rows, panel.vectors)
	}
}
