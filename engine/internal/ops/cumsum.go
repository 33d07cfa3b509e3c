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
	byType(in[0].Type, cumSum[float32, float64], cumSum[float64, float64], cumSum[int64, int64], cumSum[uint64, uint64])(k, in[0], out[0])
}

// cumSum keeps its total as a Total, since a float32 one would drift.
func cumSum[T, Total wide](k CumSum, in, out tensor.Tensor) {
	x, length := widened[T](in), in.Shape[k.Axis]
	fill(out, func(y []T) {
		eachLine(in.Shape, k.Axis, length, func(at, _, step int) {
			if k.Reverse {
				at, step = at+(length-1)*step, -step
			}
			var sum Total
			for range length {
				next := sum + Total(x[at])
				if k.Exclusive {
					y[at] = T(sum)
				} else {
					y[at] = T(next)
				}
				sum = next
				at += step
			}
		})
	})
}
