package ops

import "edged/engine/internal/tensor"

func init() {
	define("Cast", 1, 1, func(c *call) value { return c.cast(c.Inputs[0], c.typeAttr("to")) })
	define("CastLike", 2, 2, func(c *call) value { return c.cast(c.Inputs[0], c.Inputs[1].Type) })
}

// Cast converts elements to the output's type.
type Cast struct{}

// Run implements graph.Kernel.
func (Cast) Run(in, out []tensor.Tensor) { tensor.Convert(out[0], in[0]) }

func (c *call) typeAttr(name string) tensor.Type {
	t := tensor.TypeForONNX(c.intAttr(name, 0))
	c.support(t != "", "to ONNX element type %d", c.intAttr(name, 0))
	return t
}

func (c *call) cast(x value, to tensor.Type) value {
	if x.Type == to {
		return x
	}
	if twin := c.asFloat[x]; twin != nil && to == tensor.Float32 {
		return twin
	}
	return c.emit(Cast{}, to, x.Shape, x)
}

// saturate casts floats to an integer type whose extremes they can hold, and stops at those.
func (c *call) saturate(x value, to tensor.Type) value {
	lowest, highest := to.Range()
	return c.cast(c.clamp(x, c.scalar(x.Type, float64(lowest)), c.scalar(x.Type, float64(highest))), to)
}

// castWhole casts float32 elements that are whole numbers within the range of the type.
func (c *call) castWhole(x value, to tensor.Type) value { return c.equate(c.cast(x, to), x) }

// equate records that float holds the same numbers as integer.
func (c *call) equate(integer, float value) value {
	if c.asFloat == nil {
		c.asFloat = map[value]value{}
	}
	c.asFloat[integer] = float
	return integer
}
