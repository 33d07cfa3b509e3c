package dispatch

import (
	"fmt"
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

// depthAxes lists, for the queries, keys and values, the axis that shaders/attention_matrix.comp loads along.
func depthAxes(n *graph.Node) [3]int {
	last := len(n.Outputs[0].Shape) - 1
	return [3]int{last, last - 1, last}
}

// attentionKernels lists the fused kernels that fit the node and the device, with their settings still to come.
func (t Target) attentionKernels(n *graph.Node) (kernels []Kernel) {
	batch, queries, depth := n.Inputs[ops.AttentionQueries].Shape.Matrices()
	_, keys, width := n.Inputs[ops.AttentionValues].Shape.Matrices()
	u := t.Matrix
	if u == nil || len(batch) > 2 || depth%u.Shape.K != 0 || width%u.Shape.N != 0 || u.Shape.M*u.Shape.N != 8*u.SubgroupSize {
		return nil
	}
	choices := []int{4, 8}
	if keys > 4*u.Shape.N && !t.Emulated {
		slices.Reverse(choices)
	}
	for _, subgroups := range choices {
		chunk, m := subgroups*u.Shape.N, u.Shape.M
		k := Kernel{Shader: "attention_matrix", Form: fmt.Sprint(chunk, " keys"), Threads: subgroups * u.SubgroupSize, SubgroupSize: u.SubgroupSize,
			Workgroups:  batch.Count() * ceilDiv(queries, m),
			SharedQuads: (m+chunk)*(depth/8+1) + chunk*(width/8+1) + m*(chunk/4+1+chunk/8+1+u.Shape.N/4+chunk/32)}
		if k.Threads <= t.MaxThreads && subgroups <= u.MaxSubgroups && k.SharedQuads*QuadBytes <= t.SharedBytes && chunk%u.Shape.K == 0 && chunk >= 2*m {
			kernels = append(kernels, k)
		}
	}
	return kernels
}

func (b *builder) attendOnMatrices(n *graph.Node, k ops.Attention, kernels []Kernel) {
	y := b.headsSideBySide(n.Outputs[0])
	batch, queries, width := y.shape.Matrices()
	_, depth, keys := n.Inputs[ops.AttentionKeys].Shape.Matrices()
	last, heads := len(batch)+1, 1
	if len(batch) > 0 {
		heads = batch[len(batch)-1]
	}
	s := &Step{Sizes: words(queries, keys, heads), FLOPs: 2 * float64(batch.Count()*queries) * float64(keys*(depth+width))}
	place := func(x view, along int) {
		strides := x.without(along).strides
		s.Sizes = append(s.Sizes, words(slices.Concat([]int{x.offset}, make([]int, 3-len(strides)), strides)...)...)
		if s.Buffers = append(s.Buffers, x.buffer); x.buffer != nil {
			s.Bytes += x.bytes()
		}
	}
	place(y, last)
	for input, axis := range depthAxes(n) {
		x := b.read(n.Inputs[input])
		if !x.half || !x.alignedOn(axis, b.unit()) {
			x = b.copyTo(b.create(x.shape, axis, true), x)
		}
		place(x, axis)
	}
	mask := view{padded: noAxis}
	if v := n.Input(ops.AttentionMask); v != nil {
		mask = b.onDevice(v)
	}
	mask = mask.broadcast(slices.Concat(batch, tensor.Shape{queries, keys}))
	place(mask, last)
	s.Sizes = append(s.Sizes, uint32(mask.strides[last]))
	for i, kernel := range kernels {
		kernels[i].set(flag(y.half), depth, width, float(k.Scale), flag(mask.buffer != nil), flag(mask.half), flag(k.ZeroNaN), kernel.Threads/kernel.SubgroupSize)
		kernels[i].setMatrix(b.Matrix.Shape)
	}
	s.choose(kernels)
	b.add(s)
}
