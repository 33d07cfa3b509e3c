package ops

import (
	"edged/engine/internal/graph"
	"edged/engine/internal/quant"
	"edged/engine/internal/tensor"
)

// The inputs of a Project. All but the first and one matrix may be left out, and all but the first two are constants.
const (
	ProjectInput    = iota // [rows or more, depth]
	ProjectOther           // the shape of the result
	ProjectGain            // [depth]; without it the input is not normalised
	ProjectBias            // one number for each row of the matrices
	ProjectMatrices        // and all that follow: [outputs, depth], in block formats
)

// Project multiplies the last rows of its input, as many as its result has, by weights in block formats:
// y = matrices·Norm(x) + bias, with the matrices' results side by side.
//
// Without a Gate it adds its other input, if there is one. With a Gate it gives Gate(y) times the other
// input; or, of two matrices that are alike in shape and format, Gate(the first's y) times the second's.
//
// A Gemm becomes one with only a matrix and a bias, and the passes fuse the rest into it.
type Project struct {
	Norm Norm
	Gate ActivationKind // SiLU, GeluTanh, or zero for none
	// KeepsFloats forbids a back end to round the input to int8.
	KeepsFloats bool
}

// Projection is a Project with its weights.
type Projection struct {
	Project
	Gain, Bias []float32
	Matrices   []*quant.Matrix
}

// Bind takes the weights from a kernel's operands.
func (p Project) Bind(in []tensor.Tensor) Projection {
	bound := Projection{Project: p, Gain: in[ProjectGain].Floats(), Bias: in[ProjectBias].Floats()}
	for _, t := range in[ProjectMatrices:] {
		bound.Matrices = append(bound.Matrices, quant.MatrixOf(t))
	}
	return bound
}

// BindValues takes the weights from a node's inputs, so that each matrix has the address that it is known by.
func (p Project) BindValues(inputs []*graph.Value) Projection {
	bound := p.Bind(Operands(inputs))
	for i, v := range inputs[ProjectMatrices:] {
		bound.Matrices[i] = v.Blocks
	}
	return bound
}

// Run implements graph.Kernel.
func (p Project) Run(in, out []tensor.Tensor) {
	p.Bind(in).apply(out[0], in[ProjectInput], in[ProjectOther])
}

// Rows counts those of all the matrices.
func (p Projection) Rows() (rows int) {
	for _, m := range p.Matrices {
		rows += m.Rows
	}
	return rows
}

// Paired reports whether the first matrix gates the second.
func (p Projection) Paired() bool { return p.Gate != 0 && len(p.Matrices) == 2 }

// Width is that of the result.
func (p Projection) Width() int {
	if p.Paired() {
		return p.Matrices[0].Rows
	}
	return p.Rows()
}

func (p Projection) apply(out, input, other tensor.Tensor) {
	rows, depth := out.Shape[0], input.Shape[1]
	x := tensor.New(tensor.Float32, shape{rows, depth})
	copy(x.Data, input.Data[len(input.Data)-len(x.Data):])
	for i := 0; p.Gain != nil && i < rows; i++ {
		p.Norm.Row(RowOf(x, i), RowOf(x, i), p.Gain)
	}

	y := tensor.New(tensor.Float32, shape{rows, p.Rows()})
	weights := make([]float32, depth)
	column := 0
	for _, m := range p.Matrices {
		for row := range m.Rows {
			m.Format.Decode(weights, m.Row(row))
			for i := range rows {
				RowOf(y, i)[column] = innerProduct(weights, RowOf(x, i))
			}
			column++
		}
	}

	for i := range rows {
		var otherRow []float32
		if other.Data != nil {
			otherRow = RowOf(other, i)
		}
		p.finish(RowOf(out, i), RowOf(y, i), otherRow)
	}
}

func (p Projection) finish(out, y, other []float32) {
	for j, bias := range p.Bias {
		y[j] += bias
	}
	if p.Paired() {
		other = y[len(out):]
	}
	for j := range out {
		switch {
		case p.Gate != 0:
			out[j] = Activation{Kind: p.Gate}.Apply(y[j]) * other[j]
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
