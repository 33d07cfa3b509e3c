package ops

import "edged/engine/internal/tensor"

func init() {
	define("ScatterElements", 3, 3, func(c *call) value {
		x, indices, updates, axis := c.Inputs[0], c.indices(1), c.Inputs[2], c.axisAttr(0)
		c.needRank(indices, len(x.Shape), len(x.Shape))
		c.need(updates.Type == x.Type && updates.Shape.Equal(indices.Shape), "updates %s%v do not fit indices %v into %s%v",
			updates.Type, updates.Shape, indices.Shape, x.Type, x.Shape)
		for i, size := range indices.Shape {
			c.need(i == axis || size <= x.Shape[i], "indices %v do not fit %v", indices.Shape, x.Shape)
		}
		return c.emit(ScatterElements{axis, c.scatterReduction()}, x.Type, x.Shape, x, indices, updates)
	})
}

func (c *call) scatterReduction() Operation {
	return map[string]Operation{"add": Add, "mul": Mul, "max": Max, "min": Min}[c.choice("reduction", "none", "add", "mul", "max", "min")]
}

// ScatterElements gives each update its own position along one axis, where it replaces the element or is combined with it.
type ScatterElements struct {
	Axis int
	Op   Operation
}

// Check refuses an index that is out of range.
func (s ScatterElements) Check(in []tensor.Tensor) error { return Gather{s.Axis}.Check(in) }

// Run implements graph.Kernel.
func (s ScatterElements) Run(in, out []tensor.Tensor) {
	byType(in[0].Type, scatter[float32], scatter[float64], scatter[int64], scatter[uint64])(s, in, out[0])
}

func scatter[T wide](s ScatterElements, in []tensor.Tensor, out tensor.Tensor) {
	indices, updates := in[1].Int64s(), widened[T](in[2])
	combined := func(_, update T) T { return update }
	if s.Op != Copy {
		combined = operation[T](s.Op)
	}
	strides := out.Shape.Strides()
	step := strides[s.Axis]
	strides[s.Axis] = 0
	fill(out, func(y []T) {
		copy(y, widened[T](in[0]))
		each(in[1].Shape, strides, strides, func(i, to, _ int) {
			to += step * Position(indices[i], out.Shape[s.Axis])
			y[to] = combined(y[to], updates[i])
		})
	})
}
