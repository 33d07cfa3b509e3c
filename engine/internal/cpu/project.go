package cpu

import (
	"slices"

	"edged/engine/internal/kernel"
	"edged/engine/internal/ops"
	"edged/engine/internal/quant"
	"edged/engine/internal/tensor"
	"edged/engine/internal/workers"
)

// stripRows is how many rows of weights a task takes: few enough to stay in the cache while every token uses them.
const stripRows = 32

// projector multiplies by weights in blocks without expanding them.
type projector struct {
	ops.Projection
	depth, width      int
	strips            []strip
	rounds            bool             // the input is rounded to int8, for quantised weights
	activate          func(kernel.Map) // nil if the processor has no vector kernels
	prepare, multiply workers.Task

	// Of the current run.
	*tokenScratch
	x, out, other []float32
}

// strip is rows of one matrix, and the column of the result at which they start.
type strip struct{ matrix, row, rows, column int32 }

func newProjector(k ops.Projection) *projector {
	p := &projector{Projection: k, depth: k.Matrices[0].Columns, width: k.Width()}
	column := 0
	for i, m := range k.Matrices {
		for row := 0; row < m.Rows && column < p.width; row += stripRows {
			p.strips = append(p.strips, strip{int32(i), int32(row), int32(min(stripRows, m.Rows-row)), int32(column + row)})
		}
		column += m.Rows
		p.rounds = p.rounds || !m.Format.IsFloat() && !k.KeepsFloats
	}
	if best := kernel.Best(); best != nil {
		p.activate = map[ops.ActivationKind]func(kernel.Map){ops.SiLU: best.SiLU, ops.GeluTanh: best.GeluTanh}[k.Gate]
	}
	p.prepare = p.prepareToken
	p.multiply = p.multiplyStrip
	return p
}

func (p *projector) Run(in, out []tensor.Tensor) {
	p.other = in[ops.ProjectOther].Floats()
	scratch := tokenScratches.Get().(*tokenScratch)
	p.run(scratch, in[ops.ProjectInput].Floats(), out[0].Floats())
	tokenScratches.Put(scratch)
}

func (p *projector) run(scratch *tokenScratch, x, out []float32) {
	tokens := len(out) / p.width
	p.tokenScratch = scratch
	p.x = x[len(x)-tokens*p.depth:]
	p.out = out
	p.inputs = slices.Grow(p.inputs[:0], tokens)[:tokens]
	grown(&p.normed, len(p.x))
	workers.Do(tokens, p.prepare)
	workers.Do(len(p.strips), p.multiply)
	p.tokenScratch = nil
}

func (p *projector) prepareToken(_, token int) {
	x := p.x[token*p.depth:][:p.depth]
	if p.Gain != nil {
		normed := p.normed[token*p.depth:][:p.depth]
		p.Norm.Row(normed, x, p.Gain)
		x = normed
	}
	p.inputs[token].Set(x, p.rounds)
}

// rowsOf returns a matrix from a strip's first row on. If the input stays in floats, it expands the strip into room.
func (p *projector) rowsOf(m *quant.Matrix, s strip, room *[]float32) quant.Matrix {
	data := m.Data[int(s.row)*m.RowBytes():]
	if p.rounds || m.Format.IsFloat() {
		return quant.Matrix{Format: m.Format, Data: data}
	}
	floats := grown(room, int(s.rows)*p.depth)
	m.Format.Decode(floats, data)
	return quant.Matrix{Format: quant.F32, Data: tensor.AsBytes(floats)}
}

func (p *projector) product(y []float32, m *quant.Matrix, column, token int) {
	m.Format.Multiply(y, m.Data, &p.inputs[token])
	if p.Bias != nil {
		addTo(y, p.Bias[column:])
	}
}

func addTo(y, x []float32) {
	for i, v := range x[:len(y)] {
		y[i] += v
	}
}

func (p *projector) multiplyStrip(worker, item int) {
	s, room := p.strips[item], grown(&p.perWorker[worker], 2*stripRows)
	column := int(s.column)
	first := p.rowsOf(p.Matrices[s.matrix], s, &p.expanded[2*worker])
	var second quant.Matrix
	if p.Paired() {
		second = p.rowsOf(p.Matrices[1], s, &p.expanded[2*worker+1])
	}
	for token := range p.inputs {
		at := token*p.width + column
		out := p.out[at:][:s.rows]
		if p.Gate == 0 {
			p.product(out, &first, column, token)
			if p.other != nil {
				addTo(out, p.other[at:])
			}
			continue
		}
		gate, gated := room[:s.rows], room[stripRows:][:s.rows]
		p.product(gate, &first, column, token)
		p.applyGate(gate)
		if p.Paired() {
			p.product(gated, &second, p.width+column, token)
		} else {
			gated = p.other[at:]
		}
		for i, g := range gate {
			out[i] = g * gated[i]
		}
	}
}

func (p *projector) applyGate(x []float32) {
	if p.activate != nil {
		mapInPlace(p.activate, x)
		return
	}
	for i, v := range x {
		x[i] = ops.Activation{Kind: p.Gate}.Apply(v)
	}
}

// qkvProjector is a projector that goes on to rotate heads and fill a KV cache.
type qkvProjector struct {
	projector *projector
	heads     ops.Heads
	each      workers.Task

	// Of the current run.
	scratch                    *tokenScratch
	queries, places, positions tensor.Tensor
}

func newQKVProjector(k ops.QKV, in []tensor.Tensor) *qkvProjector {
	q := &qkvProjector{projector: newProjector(k.Project.Bind(in[ops.QKVProject:])), heads: k.BindHeads(in)}
	q.each = q.finish
	return q
}

func (q *qkvProjector) Run(in, out []tensor.Tensor) {
	q.scratch = tokenScratches.Get().(*tokenScratch)
	q.queries = out[0]
	q.places = in[ops.QKVPlaces]
	q.positions = in[ops.QKVPositions]
	tokens := q.queries.Shape[0]
	projected := grown(&q.scratch.projected, tokens*q.projector.width)
	q.projector.run(q.scratch, in[ops.QKVProject+ops.ProjectInput].Floats(), projected)
	workers.Do(tokens, q.each)
	tokenScratches.Put(q.scratch)
	q.scratch = nil
}

func (q *qkvProjector) finish(worker, token int) {
	width := q.projector.width
	projected := q.scratch.projected[token*width:][:width]
	turns := grown(&q.scratch.perWorker[worker], q.heads.Cache.Width)
	q.heads.Finish(ops.RowOf(q.queries, token), projected, ops.RowOf(q.places, token), ops.RowOf(q.positions, token), turns)
}
