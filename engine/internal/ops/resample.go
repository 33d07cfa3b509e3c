package ops

import "edged/engine/internal/tensor"

// Resample makes each position along an axis a weighted sum of others. Its second and third
// inputs are constants, [position, tap], of where each tap reads (int32) and of its weight.
type Resample struct{ Axis int }

// resample asks tap for each position's taps, in order.
func (c *call) resample(x value, axis, length, taps int, tap func(position, tap int) (from int, weight float32)) value {
	c.needFloat32(x)
	sources, weights := c.constant(tensor.Int32, shape{length, taps}), c.constant(tensor.Float32, shape{length, taps})
	for i := range length * taps {
		from, weight := tap(i/taps, i%taps)
		tensor.View[int32](sources.Data)[i], weights.Floats()[i] = int32(from), weight
	}
	return c.emit(Resample{axis}, x.Type, resized(x.Shape, axis, length), x, sources, weights)
}

// Run implements graph.Kernel.
func (r Resample) Run(in, out []tensor.Tensor) {
	x, sources, weights, y := in[0].Floats(), tensor.View[int32](in[1].Data), in[2].Floats(), out[0].Floats()
	length, taps := in[1].Shape[0], in[1].Shape[1]
	eachLine(in[0].Shape, r.Axis, length, func(from, to, step int) {
		for position := range length {
			var sum float32
			for i := position * taps; i < (position+1)*taps; i++ {
				if weights[i] != 0 {
					sum += weights[i] * x[from+int(sources[i])*step]
				}
			}
			y[to+position*step] = sum
		}
	})
}
