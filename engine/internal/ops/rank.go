package ops

import (
	"cmp"
	"slices"

	"edged/engine/internal/tensor"
)

func init() {
	for name, largest := range map[string]bool{"ArgMax": true, "ArgMin": false} {
		unary(name, func(c *call, x value) value {
			k := TopK{Axis: c.axisAttr(0), Largest: largest, PreferLast: c.flag("select_last_index"), NaNFirst: true}
			return c.keepAxesIfTold(c.topK(x, k, 1)[1], []int{k.Axis})
		})
	}
	defineMany("TopK", 1, 2, func(c *call) values {
		count := c.intAttr("k", int(min(c.number(1, -1), tensor.MaxElements+1)))
		largest := c.intAttr("largest", 1) != 0
		return c.topK(c.Inputs[0], TopK{Axis: c.axisAttr(-1), Largest: largest, NaNFirst: largest}, count)
	}, 1)
}

// TopK gives the best elements along an axis in order, and their positions. Among equals the earlier wins, unless PreferLast.
type TopK struct {
	Axis                int
	Largest, PreferLast bool
	// NaNFirst ranks a NaN above every number. As in NumPy, it is the largest in a sort, and both ArgMax and ArgMin find it.
	NaNFirst bool
}

func (c *call) topK(x value, k TopK, count int) values {
	c.need(count >= 0 && count <= x.Shape[k.Axis], "it cannot take %d from axis %d of %v", count, k.Axis, x.Shape)
	s := resized(x.Shape, k.Axis, count)
	return c.emitMany(k, []tensor.Tensor{{Type: x.Type, Shape: s}, {Type: tensor.Int64, Shape: s}}, x)
}

// Run implements graph.Kernel.
func (k TopK) Run(in, out []tensor.Tensor) {
	byType(in[0].Type, topK[float32], topK[float64], topK[int64], topK[uint64])(k, in[0], out)
}

func topK[T wide](k TopK, in tensor.Tensor, out []tensor.Tensor) {
	x, count, positions := widened[T](in), out[0].Shape[k.Axis], out[1].Int64s()
	order := span(0, in.Shape[k.Axis])
	fill(out[0], func(y []T) {
		eachLine(in.Shape, k.Axis, count, func(from, to, step int) {
			better := func(a, b int) int {
				left, right := x[from+a*step], x[from+b*step]
				byValue, byPosition := cmp.Compare(left, right), a-b // this puts a NaN first
				reversed := k.Largest
				if left != left || right != right {
					reversed = !k.NaNFirst
				}
				if reversed {
					byValue = -byValue
				}
				if k.PreferLast {
					byPosition = -byPosition
				}
				return cmp.Or(byValue, byPosition)
			}
			best := order[:count]
			if count == 1 {
				best = []int{slices.MinFunc(order, better)}
			} else {
				slices.SortFunc(order, better)
			}
			for i, position := range best {
				y[to+i*step], positions[to+i*step] = x[from+position*step], int64(position)
			}
		})
	})
}
