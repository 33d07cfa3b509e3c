package ops

import "edged/engine/internal/tensor"

// Resample makes each position along an axis a weighted sum of others. Its second and third
// inputs are constants, [position, tap], of where each tap reads (int32) and of its weight, in the input's type.
type Resample struct{ Axis int }

// resample asks tap for each position's taps, in order.
func (c *call) resample(x value, axis, length, taps int, tap func(position, tap int) (from int, weight float64)) value {
	c.support(x.Type.IsFloat(), "on %s tensors", x.Type)
	sources, weights := c.constant(tensor.Int32, shape{length, taps}), c.constant(x.Type, shape{length, taps})
	for i := range length * taps {
		from, weight := tap(i/taps, i%taps)
		tensor.View[int32](sources.Data)[i] = int32(from)
		if x.Type == tensor.Float64 {
			tensor.View[float64](weights.Data)[i] = weight
		} else {
			weights.Floats()[i] = float32(weight)
		}
	}
	return c.emit(Resample{axis}, x.Type, resized(x.Shape, axis, length), x, sources, weights)
}

// Run implements graph.Kernel.
func (r Resample) Run(in, out []tensor.Tensor) {
	if in[0].Type == tensor.Float64 {
		resample[float64](r, in, out[0])
	} else {
		resample[float32](r, in, out[0])
	}
}

func resample[T float32 | float64](r Resample, in []tensor.Tensor, out tensor.Tensor) {
	x, y := tensor.View[T](in[0].Data), tensor.View[T](out.Data)
	sources, weights := tensor.View[int32](in[1].Data), tensor.View[T](in[2].Data)
	length, taps := in[1].Shape[0], in[1].Shape[1]
	eachLine(in[0].Shape, r.Axis, length, func(from, to, step int) {
		for position := range length {
			var sum float64
			for i := position * taps; i < (position+1)*taps; i++ {
				if weights[i] != 0 {
					sum += float64(weights[i]) * float64(x[from+int(sources[i])*step])
				}
			}
			y[to+position*step] = T(sum)
		}
	})
}
