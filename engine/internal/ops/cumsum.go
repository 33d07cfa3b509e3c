package ops

import "edged/engine/internal/tensor"

func init() {
	define("CumSum", 2, 2, func(c *call) value {
		x := c.Inputs[0]
		return c.emit(CumSum{c.axis(int(c.number(1, 0)), len(x.Shape)), c.flag("exclusive"), c.flag("reverse")}, x.Type, x.Shape, x)
	}, 1)
}

// CumSum gives running totals along an axis. An exclusive total leaves out its own element.
type CumSum struct {
	Axis               int
	Exclusive, Reverse bool
}

// Run implements graph.Kernel.
func (k CumSum) Run(in, out []tensor.Tensor) {
	byType(in[0].Type, cumSum[float32], cumSum[float64], cumSum[int64])(k, in[0], out[0])
}

func cumSum[T wide](k CumSum, in, out tensor.Tensor) {
	x, length := widened[T](in), in.Shape[k.Axis]
	fill(out, func(y []T) {
		eachLine(in.Shape, k.Axis, length, func(at, _, step int) {
			if k.Reverse {
				at, step = at+(length-1)*step, -step
			}
			var sum T
			for range length {
				if y[at] = sum; !k.Exclusive {
					y[at] += x[at]
				}
				sum, at = sum+x[at], at+step
			}
		})
	})
}
