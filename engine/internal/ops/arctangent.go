package ops

import (
	"math"

	"edged/engine/internal/tensor"
)

func init() {
	unary("Atan", func(c *call, x value) value {
		c.need(x.Type.IsFloat(), "its input is %s, but must be floats", x.Type)
		return c.emit(Arctangent{}, x.Type, x.Shape, x)
	})
}

// Arctangent is no Activation, since Vulkan lets a driver's be wrong by 4,096 in the last place.
type Arctangent struct{}

// Run implements graph.Kernel.
func (Arctangent) Run(in, out []tensor.Tensor) {
	x := widened[float64](in[0])
	fill(out[0], func(y []float64) {
		for i := range y {
			y[i] = math.Atan(x[i])
		}
	})
}
