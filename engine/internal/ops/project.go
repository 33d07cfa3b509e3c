package ops

import (
	"math"

	"edged/engine/internal/quant"
	"edged/engine/internal/tensor"
)

// A language model's kernels take one row for each token. Their weights are fields rather than
// inputs, so that they stay quantised in the mapped file, and back ends know them by address.

// Embed looks up its input's int32 tokens.
type Embed struct {
	Table *quant.Matrix
	Scale float32
}

// Run implements graph.Kernel.
func (e Embed) Run(in, out []tensor.Tensor) {
	for i, token := range tensor.View[int32](in[0].Data) {
		e.Row(RowOf(out[0], i), token)
	}
}

// Row looks up one token.
func (e Embed) Row(out []float32, token int32) {
	e.Table.Format.Decode(out, e.Table.Row(int(token)))
	for i := 0; e.Scale != 1 && i < len(out); i++ {
		out[i] *= e.Scale
	}
}

// RowOf returns one row of a float32 matrix.
func RowOf(t tensor.Tensor, i int) []float32 { return t.Floats()[i*t.Shape[1]:][:t.Shape[1]] }

// RMS divides a row by its root mean square and multiplies it by Gain. With no Gain it does nothing.
type RMS struct {
	Gain    []float32
	Epsilon float32
}

// Apply may write over x.
func (r RMS) Apply(out, x []float32) {
	if r.Gain == nil {
		copy(out, x)
		return
	}
	var squares float64
	for _, v := range x {
		squares += float64(v * v)
	}
	scale := float32(1 / math.Sqrt(squares/float64(len(x))+float64(r.Epsilon)))
	for i, v := range x {
		out[i] = v * scale * r.Gain[i]
	}
}

// AddNormed adds its first input, normalised, to its second.
type AddNormed struct{ RMS }

// Run implements graph.Kernel.
func (a AddNormed) Run(in, out []tensor.Tensor) {
	for i := range out[0].Shape[0] {
		y := RowOf(out[0], i)
		a.Apply(y, RowOf(in[0], i))
		for j, v := range RowOf(in[1], i) {
			y[j] += v
		}
	}
}

// Gate is the activation of a gated feed-forward layer.
type Gate int

// The gates, as shaders/project.glsl numbers them.
const (
	NoGate Gate = iota
	SiLUGate
	GELUGate // the tanh form
)

// Of applies the activation.
func (g Gate) Of(x float32) float32 {
	steepness := x
	if g == GELUGate {
		steepness = 1.5957691216 * x * (1 + 0.044715*x*x)
	}
	return x / (1 + float32(math.Exp(float64(-steepness))))
}

// Project multiplies the last rows of its first input, as many as its result has, by quantised weights:
// y = Matrices·Norm(x) + Bias, with the matrices' results side by side.
//
// Without a Gate it adds its second input, if there is one. With a Gate it gives Gate(y) times the second
// input; or, of two matrices that are alike in shape and format, Gate(the first's y) times the second's.
type Project struct {
	Norm     RMS
	Matrices []*quant.Matrix
	Bias     []float32
	Gate     Gate
}

// Rows counts those of all the matrices.
func (p Project) Rows() (rows int) {
	for _, m := range p.Matrices {
		rows += m.Rows
	}
	return rows
}

// Paired reports whether the first matrix gates the second.
func (p Project) Paired() bool { return p.Gate != NoGate && len(p.Matrices) == 2 }

// Width is that of the result.
func (p Project) Width() int {
	if p.Paired() {
		return p.Matrices[0].Rows
	}
	return p.Rows()
}

// Run implements graph.Kernel.
func (p Project) Run(in, out []tensor.Tensor) {
	rows, depth := out[0].Shape[0], in[0].Shape[1]
	x, y, weights := make([]float32, rows*depth), make([]float32, rows*p.Rows()), make([]float32, depth)
	for i := range rows {
		p.Norm.Apply(x[i*depth:][:depth], RowOf(in[0], in[0].Shape[0]-rows+i))
	}
	column, width := 0, p.Rows()
	for _, m := range p.Matrices {
		for row := range m.Rows {
			m.Format.Decode(weights, m.Row(row))
			for i := range rows {
				y[i*width+column] = innerProduct(weights, x[i*depth:])
			}
			column++
		}
	}
	for i := range rows {
		var other []float32
		if len(in) > 1 {
			other = RowOf(in[1], i)
		}
		p.finish(RowOf(out[0], i), y[i*width:][:width], other)
	}
}

func (p Project) finish(out, y, other []float32) {
	for j, bias := range p.Bias {
		y[j] += bias
	}
	if p.Paired() {
		other = y[len(out):]
	}
	for j := range out {
		switch {
		case p.Gate != NoGate:
			out[j] = p.Gate.Of(y[j]) * other[j]
		case other != nil:
			out[j] = y[j] + other[j]
		default:
			out[j] = y[j]
		}
	}
}

func innerProduct(a, b []float32) float32 {
	var sum float64
	for i, v := range a {
		sum += float64(v) * float64(b[i])
	}
	return float32(sum)
}
