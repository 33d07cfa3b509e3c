package ops

import (
	"math"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// BatchNorm normalises each channel with stored statistics.
// Its inputs are the data, scale, bias, mean and variance.
type BatchNorm struct{ Epsilon float32 }

func batchNorm(n *graph.Node) (graph.Kernel, tensor.Tensor, error) {
	if graph.Attr(n, "training_mode", 0) != 0 || graph.Attr(n, "spatial", 1) == 0 {
		return fail(graph.Unsupportedf("BatchNormalization in training mode or with spatial=0"))
	}
	x := n.Inputs[0]
	for _, v := range n.Inputs[1:] {
		if len(x.Shape) < 2 || v.Shape.Count() != x.Shape[1] {
			return failf("%q is %v, which is not one value for each channel of %v", v.Name, v.Shape, x.Shape)
		}
	}
	return BatchNorm{graph.Attr[float32](n, "epsilon", 1e-5)}, x.Tensor, needFloat32(n)
}

// Affine reduces the kernel's inputs to x*scale + shift for each channel.
func (b BatchNorm) Affine(in []tensor.Tensor) (scale, shift []float32) {
	bias, mean, variance := in[2].Floats(), in[3].Floats(), in[4].Floats()
	for c, gain := range in[1].Floats() {
		s := float64(gain) / math.Sqrt(float64(variance[c])+float64(b.Epsilon))
		scale = append(scale, float32(s))
		shift = append(shift, float32(float64(bias[c])-float64(mean[c])*s))
	}
	return scale, shift
}

// Run implements graph.Kernel.
func (b BatchNorm) Run(in, out []tensor.Tensor) {
	scale, shift := b.Affine(in)
	planeSize, y := in[0].Shape[2:].Count(), out[0].Floats()
	for i, x := range in[0].Floats() {
		c := i / planeSize % len(scale)
		y[i] = x*scale[c] + shift[c]
	}
}
