package ops

import "edged/engine/internal/tensor"

func init() {
	define("Concat", 1, many, func(c *call) value { return c.concat(c.axisAttr(0), c.Inputs...) })
}

// Concat joins its inputs along one axis.
type Concat struct{ Axis int }

func (c *call) concat(axis int, inputs ...value) value {
	first, length := inputs[0], 0
	var parts values
	for _, v := range inputs {
		c.need(v.Type == first.Type && len(v.Shape) == len(first.Shape) && resized(v.Shape, axis, 0).Equal(resized(first.Shape, axis, 0)),
			"it cannot join %s%v to %s%v on axis %d", v.Type, v.Shape, first.Type, first.Shape, axis)
		if v.Shape[axis] > 0 {
			parts, length = append(parts, v), length+v.Shape[axis]
		}
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return c.emit(Concat{axis}, first.Type, resized(first.Shape, axis, length), parts...)
}

// Run implements graph.Kernel.
func (c Concat) Run(in, out []tensor.Tensor) {
	rest, runs := out[0].Data, out[0].Shape[:c.Axis].Count()
	for run := range runs {
		for _, x := range in {
			size := len(x.Data) / runs
			rest = rest[copy(rest, x.Data[run*size:][:size]):]
		}
	}
}
