package ops

import (
	"slices"

	"edged/engine/internal/tensor"
)

// Quantised operators are written in float32, which holds their integers exactly.
func init() {
	define("QuantizeLinear", 2, 3, func(c *call) value {
		x, zero := c.Inputs[0], c.Input(2)
		if zero == nil && c.intAttr("output_dtype", 0) != 0 {
			zero = c.scalar(c.typeAttr("output_dtype"), 0)
		} else if zero == nil {
			zero = c.scalar(tensor.Uint8, 0)
		}
		scale := c.cast(c.Inputs[1], tensor.Float32)
		return c.quantize(c.cast(x, tensor.Float32), c.spreadOver(x, scale), c.spreadOver(x, zero))
	})
	define("DequantizeLinear", 2, 3, func(c *call) value {
		x := c.Inputs[0]
		return c.dequantize(x, c.spreadOver(x, c.Inputs[1]), c.spreadOver(x, c.Input(2)))
	})
	defineMany("DynamicQuantizeLinear", 1, 1, dynamicQuantize)
	define("QLinearMatMul", 8, 8, func(c *call) value {
		in := c.Inputs
		a := c.dequantize(in[0], c.perRow(in[1]), c.perRow(in[2]))
		return c.quantize(c.matMul(a, c.dequantize(in[3], in[4], in[5])), c.perRow(in[6]), c.perRow(in[7]))
	})
	define("QLinearConv", 8, 9, func(c *call) value {
		in := c.Inputs
		x, weights := c.dequantize(in[0], in[1], in[2]), c.dequantize(in[3], c.perFilter(in[4], in[3]), c.perFilter(in[5], in[3]))
		bias := c.Input(8)
		if bias != nil {
			bias = c.dequantize(bias, c.binary(Mul, in[1], in[4]), nil)
		}
		return c.quantize(c.conv(x, weights, bias), in[6], in[7])
	})
}

// spreadOver shapes a scale or zero point, which is for the tensor, an axis or blocks of an axis, to broadcast over x.
func (c *call) spreadOver(x, v value) value {
	if v == nil {
		return nil
	} else if v.Shape.Count() == 1 {
		return c.reshape(v, nil)
	}
	axis, block := c.axisAttr(1), c.intAttr("block_size", 0)
	if block <= 0 {
		c.need(v.Shape.Count() == x.Shape[axis], "%q is %v, which does not fit axis %d of %v", v.Name, v.Shape, axis, x.Shape)
		return c.along(v, axis, len(x.Shape))
	}
	c.needRank(v, len(x.Shape), len(x.Shape))
	blocks := c.constant(tensor.Int64, shape{x.Shape[axis]})
	for i := range blocks.Int64s() {
		blocks.Int64s()[i] = int64(i / block)
	}
	return c.gather(v, blocks, axis)
}

func (c *call) perRow(v value) value {
	if v == nil || len(v.Shape) != 1 {
		return v
	} else if v.Shape[0] == 1 {
		return c.reshape(v, nil)
	}
	return c.along(v, 0, 2)
}

func (c *call) perFilter(v, weights value) value {
	if v == nil {
		return nil
	}
	return c.along(v, 0, max(len(weights.Shape), 1))
}

func (c *call) quantize(x, scale, zero value) value {
	c.support(zero.Type.Size() <= 2 && !zero.Type.IsFloat(), "to %s", zero.Type)
	lowest, highest := zero.Type.Range()
	offset := c.cast(zero, tensor.Float32)
	step, fixedStep := scalarOf(scale)
	if shift, fixedShift := scalarOf(offset); fixedStep && fixedShift {
		x = c.apply(x, Activation{Kind: Quantize, A: step, B: float32(lowest) - shift, C: float32(highest) - shift})
		return c.castWhole(c.binary(Add, x, c.reshape(offset, nil)), zero.Type)
	}
	x = c.binary(Add, c.apply(c.binary(Div, x, scale), Activation{Kind: Round}), offset)
	return c.castWhole(c.apply(x, Activation{Kind: Clamp, A: float32(lowest), B: float32(highest)}), zero.Type)
}

// centre returns x minus its zero point, which may be nil.
func (c *call) centre(x, zero value) value {
	x = c.cast(x, tensor.Float32)
	if zero == nil || zero.IsConstant() && !slices.ContainsFunc(zero.Data, func(b byte) bool { return b != 0 }) {
		return x
	}
	return c.binary(Sub, x, c.cast(zero, tensor.Float32))
}

func (c *call) dequantize(x, scale, zero value) value { return c.binary(Mul, c.centre(x, zero), scale) }

func dynamicQuantize(c *call) values {
	x, zero := c.Inputs[0], c.scalar(tensor.Float32, 0)
	c.needFloat32(x)
	extreme := func(op Operation) value {
		return c.binary(op, c.reshape(c.reduce(x, Reduce{Op: op, Axes: span(0, len(x.Shape))}), nil), zero)
	}
	lowest := extreme(Min)
	width := c.binary(Sub, extreme(Max), lowest)
	scale := c.where(c.binary(Equal, width, zero), c.scalar(x.Type, 1), c.binary(Div, width, c.scalar(x.Type, 255)))
	zeroPoint := c.quantize(negate(c, lowest), scale, c.scalar(tensor.Uint8, 0))
	return values{c.quantize(x, scale, zeroPoint), scale, zeroPoint}
}
