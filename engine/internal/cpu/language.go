package cpu

import (
	"math"
	"slices"
	"sync"
	"unsafe"

	"edged/engine/internal/graph"
	"edged/engine/internal/kernel"
	"edged/engine/internal/ops"
	"edged/engine/internal/quant"
	"edged/engine/internal/tensor"
	"edged/engine/internal/workers"
)

// languageKernel returns a fast stand-in for one of a language model's kernels, and any other as it is.
func languageKernel(k graph.Kernel) graph.Kernel {
	switch k := k.(type) {
	case ops.Embed:
		e := &embedder{Embed: k}
		e.each = func(_, i int) { e.Row(ops.RowOf(e.out, i), e.tokens[i]) }
		return e
	case ops.Project:
		return newProjector(k)
	case ops.QKV:
		q := &rememberer{QKV: k, projector: newProjector(k.Project)}
		q.each = q.finish
		return q
	case ops.Attend:
		if quant.HasLineRoutines(k.Cache.Width) && kernel.Best() != nil {
			a := &attender{Attend: k}
			a.each = a.head
			return a
		}
	}
	return k
}

type embedder struct {
	ops.Embed
	tokens []int32
	out    tensor.Tensor
	each   workers.Task
}

func (e *embedder) Run(in, out []tensor.Tensor) {
	e.tokens, e.out = tensor.View[int32](in[0].Data), out[0]
	workers.Do(len(e.tokens), e.each)
}

// tokenScratch is memory that a kernel needs only while it runs, and so shares with all the others.
type tokenScratch struct {
	inputs            []quant.Input
	normed, projected []float32
	perWorker         [][]float32
}

var tokenScratches = sync.Pool{New: func() any { return &tokenScratch{perWorker: make([][]float32, workers.Most())} }}

// widest is the lanes of the widest vector, to which what is passed to package kernel must be padded.
const widest = 16

func grown(room *[]float32, length int) []float32 {
	*room = slices.Grow((*room)[:0], length+widest)[:length]
	return *room
}

// mapInPlace applies one of package kernel's functions, and may write in the padding after x.
func mapInPlace(function func(kernel.Map), x []float32) {
	lanes, at := kernel.Best().Lanes, unsafe.Pointer(&x[0])
	function(kernel.Map{In: at, Out: at, Rows: 1, Vectors: (len(x) + lanes - 1) / lanes})
}

// stripRows is how many rows of weights a task takes: few enough to stay in the cache while every token uses them.
const stripRows = 32

type projector struct {
	ops.Project
	strips            []strip
	rounds            bool
	activate          func(kernel.Map)
	prepare, multiply workers.Task

	// Of the current run.
	*tokenScratch
	x, out, other []float32
	depth, width  int
}

// strip is rows of one matrix, and the column of the result at which they start.
type strip struct{ matrix, row, rows, column int32 }

func newProjector(k ops.Project) *projector {
	p, column := &projector{Project: k, depth: k.Matrices[0].Columns, width: k.Width()}, 0
	for i, m := range k.Matrices {
		for row := 0; row < m.Rows && column < p.width; row += stripRows {
			p.strips = append(p.strips, strip{int32(i), int32(row), int32(min(stripRows, m.Rows-row)), int32(column + row)})
		}
		column, p.rounds = column+m.Rows, p.rounds || !m.Format.IsFloat()
	}
	if best := kernel.Best(); best != nil {
		p.activate = map[ops.Gate]func(kernel.Map){ops.SiLUGate: best.SiLU, ops.GELUGate: best.GeluTanh}[k.Gate]
	}
	p.prepare, p.multiply = p.prepareToken, p.multiplyStrip
	return p
}

func (p *projector) Run(in, out []tensor.Tensor) {
	if p.other = nil; len(in) > 1 {
		p.other = in[1].Floats()
	}
	scratch := tokenScratches.Get().(*tokenScratch)
	p.run(scratch, in[0].Floats(), out[0].Floats())
	tokenScratches.Put(scratch)
}

func (p *projector) run(scratch *tokenScratch, x, out []float32) {
	tokens := len(out) / p.width
	p.tokenScratch, p.x, p.out = scratch, x[len(x)-tokens*p.depth:], out
	p.inputs = slices.Grow(p.inputs[:0], tokens)[:tokens]
	grown(&p.normed, len(p.x))
	workers.Do(tokens, p.prepare)
	workers.Do(len(p.strips), p.multiply)
	p.tokenScratch = nil
}

func (p *projector) prepareToken(_, token int) {
	x := p.x[token*p.depth:][:p.depth]
	if p.Norm.Gain != nil {
		normed := p.normed[token*p.depth:][:p.depth]
		p.Norm.Apply(normed, x)
		x = normed
	}
	p.inputs[token].Set(x, p.rounds)
}

func (p *projector) product(y []float32, m *quant.Matrix, row, column, token int) {
	m.Format.Multiply(y, m.Data[row*m.RowBytes():], &p.inputs[token])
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
	m, row, column := p.Matrices[s.matrix], int(s.row), int(s.column)
	for token := range p.inputs {
		out := p.out[token*p.width+column:][:s.rows]
		if p.Gate == ops.NoGate {
			if p.product(out, m, row, column, token); p.other != nil {
				addTo(out, p.other[token*p.width+column:])
			}
			continue
		}
		gate, gated := room[:s.rows], room[stripRows:][:s.rows]
		if p.product(gate, m, row, column, token); p.activate != nil {
			mapInPlace(p.activate, gate)
		}
		if p.Paired() {
			p.product(gated, p.Matrices[1], row, p.width+column, token)
		} else {
			gated = p.other[token*p.width+column:]
		}
		for i, g := range gate {
			if p.activate == nil {
				g = p.Gate.Of(g)
			}
			out[i] = g * gated[i]
		}
	}
}

type rememberer struct {
	ops.QKV
	projector       *projector
	each            workers.Task
	scratch         *tokenScratch
	queries, places tensor.Tensor
}

func (q *rememberer) Run(in, out []tensor.Tensor) {
	q.scratch, q.queries, q.places = tokenScratches.Get().(*tokenScratch), out[0], in[1]
	tokens := out[0].Shape[0]
	q.projector.run(q.scratch, in[0].Floats(), grown(&q.scratch.projected, tokens*q.projector.width))
	workers.Do(tokens, q.each)
	tokenScratches.Put(q.scratch)
	q.scratch = nil
}

func (q *rememberer) finish(worker, token int) {
	width := q.projector.width
	q.Finish(ops.RowOf(q.queries, token), q.scratch.projected[token*width:][:width], ops.RowOf(q.places, token), grown(&q.scratch.perWorker[worker], q.Cache.Width))
}

type attender struct {
	ops.Attend
	each                 workers.Task
	scratch              *tokenScratch
	queries, places, out tensor.Tensor
}

func (a *attender) Run(in, out []tensor.Tensor) {
	a.scratch, a.queries, a.places, a.out = tokenScratches.Get().(*tokenScratch), in[0], in[1], out[0]
	workers.Do(a.queries.Shape.Count()/a.Cache.Width, a.each)
	tokenScratches.Put(a.scratch)
	a.scratch = nil
}

// head does one head of one token. Neighbouring items use the same keys and values.
func (a *attender) head(worker, item int) {
	c, tokens := a.Cache, a.queries.Shape[0]
	head, token, sharing := item/tokens, item%tokens, a.queries.Shape[1]/c.Width/c.Heads
	place, y := ops.RowOf(a.places, token), ops.RowOf(a.out, token)[head*c.Width:][:c.Width]
	first, count := a.Span(place)
	if count == 0 {
		clear(y)
		return
	}
	slot, scores := int(place[ops.PlaceSlot]), grown(&a.scratch.perWorker[worker], count)
	c.Lines(c.Line(slot, head/sharing, ops.Keys)+first).Score(scores, ops.RowOf(a.queries, token)[head*c.Width:][:c.Width])
	largest, total := float32(math.Inf(-1)), float32(0)
	for _, score := range scores {
		if score > largest {
			largest = score
		}
	}
	for i, score := range scores {
		const negligible = -60 // lower weights would be subnormal in the blend, and slow
		if scores[i] = (score - largest) * a.Scale; scores[i] < negligible {
			scores[i] = negligible
		}
	}
	mapInPlace(kernel.Best().Exp, scores)
	for _, weight := range scores {
		total += weight
	}
	c.Lines(c.Line(slot, head/sharing, ops.Values)+first).Blend(y, scores)
	for i := range y {
		y[i] *= 1 / total
	}
}
