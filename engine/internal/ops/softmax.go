package ops

import (
	"math"

	"edged/engine/internal/tensor"
)

func init() {
	for name, log := range map[string]bool{"Softmax": false, "LogSoftmax": true} {
		unary(name, func(c *call, x value) value {
			if c.Opset >= 13 {
				return c.softmax(x, Softmax{c.axisAttr(-1), log})
			}
			// Before opset 13 the operator covered every axis from the given one onwards.
			axis := c.axisAttr(1)
			rows := c.reshape(x, append(x.Shape[:axis:axis], x.Shape[axis:].Count()))
			return c.reshape(c.softmax(rows, Softmax{axis, log}), x.Shape)
		})
	}
}

// Softmax turns the elements along an axis into probabilities, or their logarithms.
type Softmax struct {
	Axis int
	Log  bool
}

func (c *call) softmax(x value, s Softmax) value {
	if x.Type == tensor.Float32 {
		return c.emit(s, x.Type, x.Shape, x)
	}
	return c.softmaxInSteps(x, s)
}

// softmaxInSteps serves where the kernel does not: for float64, and for very long rows.
func (c *call) softmaxInSteps(x value, s Softmax) value {
	axes := []int{s.Axis}
	shifted := c.binary(Sub, x, c.reduce(x, Reduce{Op: Max, Axes: axes}))
	powers := c.apply(shifted, Activation{Kind: Exp})
	total := c.sumInBlocks(powers, axes, false)
	if s.Log {
		return c.binary(Sub, shifted, c.apply(total, Activation{Kind: Log}))
	}
	return c.binary(Div, powers, total)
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
