package ops

import (
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// Matrices locates the elements of one operand of a MatMul.
type Matrices struct {
	Batch       tensor.Shape // broadcasts to the MatMul's batch
	Row, Column int          // strides within one matrix
}

// MatMul computes Alpha*A·B + Beta*C for each M×N matrix of a batch. C may be left out.
type MatMul struct {
	Batch       tensor.Shape
	M, N, K     int
	A, B, C     Matrices
	Alpha, Beta float32
}

func matMul(n *graph.Node) (graph.Kernel, tensor.Tensor, error) {
	a, b := n.Inputs[0].Shape, n.Inputs[1].Shape
	if len(a) == 0 || len(b) == 0 {
		return failf("it cannot multiply scalars")
	}
	m := MatMul{M: 1, N: 1, K: a[len(a)-1], Alpha: 1}
	depthOfB := b[0]
	var matrix tensor.Shape // a vector operand adds no axis to the result
	if len(a) > 1 {
		m.M, m.A.Batch = a[len(a)-2], a[:len(a)-2]
		matrix = append(matrix, m.M)
	}
	if len(b) > 1 {
		depthOfB, m.N, m.B.Batch = b[len(b)-2], b[len(b)-1], b[:len(b)-2]
		matrix = append(matrix, m.N)
	}
	m.A.Row, m.A.Column, m.B.Row, m.B.Column = m.K, 1, m.N, 1
	var err error
	if m.Batch, err = tensor.Broadcast(m.A.Batch, m.B.Batch); err != nil || depthOfB != m.K {
		return failf("it cannot multiply %v by %v", a, b)
	}
	return m, floats(slices.Concat(m.Batch, matrix)), needFloat32(n)
}

func gemm(n *graph.Node) (graph.Kernel, tensor.Tensor, error) {
	a, b := n.Inputs[0].Shape, n.Inputs[1].Shape
	if len(a) != 2 || len(b) != 2 {
		return failf("%v and %v are not both matrices", a, b)
	}
	m := MatMul{Alpha: graph.Attr[float32](n, "alpha", 1), Beta: graph.Attr[float32](n, "beta", 1)}
	var depthOfB int
	m.M, m.K, m.A = oriented(a, graph.Attr(n, "transA", 0) != 0)
	depthOfB, m.N, m.B = oriented(b, graph.Attr(n, "transB", 0) != 0)
	if depthOfB != m.K {
		return failf("it cannot multiply %v by %v", a, b)
	}
	shape := tensor.Shape{m.M, m.N}
	if c := n.Input(2); c != nil {
		if sum, err := tensor.Broadcast(shape, c.Shape); err != nil || !sum.Equal(shape) {
			return failf("it cannot add %v to %v", c.Shape, shape)
		}
		strides := broadcastStrides(c.Shape, 2)
		m.C = Matrices{Row: strides[0], Column: strides[1]}
	}
	return m, floats(shape), needFloat32(n)
}

func oriented(shape tensor.Shape, transposed bool) (rows, columns int, _ Matrices) {
	if transposed {
		return shape[1], shape[0], Matrices{Row: 1, Column: shape[1]}
	}
	return shape[0], shape[1], Matrices{Row: shape[1], Column: 1}
}

// Run implements graph.Kernel.
func (m MatMul) Run(in, out []tensor.Tensor) {
	c, rank := optional(in, 2), len(m.Batch)
	each(m.Batch, broadcastStrides(m.A.Batch, rank), broadcastStrides(m.B.Batch, rank), func(i, ia, ib int) {
		a, b, y := in[0].Floats()[ia*m.M*m.K:], in[1].Floats()[ib*m.K*m.N:], out[0].Floats()[i*m.M*m.N:]
		split(m.M*m.N, func(first, end int) {
			for at := first; at < end; at++ {
				row, column := at/m.N, at%m.N
				var sum float32
				for k := range m.K {
					sum += a[row*m.A.Row+k*m.A.Column] * b[k*m.B.Row+column*m.B.Column]
				}
				y[at] = m.Alpha * sum
				if c != nil {
					y[at] += m.Beta * c[row*m.C.Row+column*m.C.Column]
				}
			}
		})
	})
}
