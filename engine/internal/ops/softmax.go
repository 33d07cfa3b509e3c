package ops

import (
	"math"

	"edged/engine/internal/tensor"
)

func init() {
	for name, log := range map[string]bool{"Softmax": false, "LogSoftmax": true} {
		unary(name, func(c *call, x value) value {
			c.needFloat32(x)
			if c.Opset >= 13 {
				return c.emit(Softmax{c.axisAttr(-1), log}, x.Type, x.Shape, x)
			}
			// Before opset 13 the operator covered every axis from the given one onwards.
			axis := c.axisAttr(1)
			rows := c.reshape(x, append(x.Shape[:axis:axis], x.Shape[axis:].Count()))
			return c.reshape(c.emit(Softmax{axis, log}, x.Type, rows.Shape, rows), x.Shape)
		})
	}
}

// Softmax turns the elements along an axis into probabilities, or their logarithms.
type Softmax struct {
	Axis int
	Log  bool
}

// Run implements graph.Kernel.
func (s Softmax) Run(in, out []tensor.Tensor) {
	x, y, length := in[0].Floats(), out[0].Floats(), in[0].Shape[s.Axis]
	eachLine(in[0].Shape, s.Axis, length, func(first, _, step int) {
		end, largest := first+length*step, -infinity
		for i := first; i < end; i += step {
			largest = max(largest, x[i])
		}
		var sum float64
		for i := first; i < end; i += step {
			y[i] = float32(math.Exp(float64(x[i] - largest)))
			sum += float64(y[i])
		}
		logSum := float32(math.Log(sum))
		for i := first; i < end; i += step {
			if y[i] /= float32(sum); s.Log {
				y[i] = x[i] - largest - logSum
			}
		}
	})
}
