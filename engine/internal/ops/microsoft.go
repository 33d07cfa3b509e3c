package ops

import "slices"

// ONNX Runtime's quantiser writes these beside QLinearConv. Each is a standard operator between a
// dequantisation and a quantisation, with a scale and a zero point after each tensor.
func init() {
	for _, op := range []string{"Add", "Mul"} {
		define("com.microsoft.QLinear"+op, 8, 8, func(c *call) value {
			return c.requantized(op, 6, c.dequantizeInput(0), c.dequantizeInput(3))
		})
	}
	for _, op := range []string{"AveragePool", "GlobalAveragePool", "LeakyRelu", "Sigmoid", "Softmax"} {
		define("com.microsoft.QLinear"+op, 5, 5, func(c *call) value {
			c.support(!c.flag("channels_last"), "with channels_last")
			return c.requantized(op, 3, c.dequantizeInput(0))
		})
	}
	define("com.microsoft.QLinearConcat", 5, many, func(c *call) value {
		c.need(len(c.Inputs)%3 == 2, "each of its inputs needs a scale and a zero point")
		var parts values
		for first := 2; first < len(c.Inputs); first += 3 {
			parts = append(parts, c.dequantizeInput(first))
		}
		return c.requantized("Concat", 0, parts...)
	})
	define("com.microsoft.QGemm", 6, 9, func(c *call) value {
		in, columnAxis := c.Inputs, 1-min(max(c.intAttr("transB", 0), 0), 1)
		operands := values{c.dequantizeInput(0), c.dequantize(in[3], c.along(in[4], columnAxis, 2), c.along(in[5], columnAxis, 2))}
		if bias := c.Input(6); bias != nil {
			scale := c.binary(Mul, c.binary(Mul, in[1], in[4]), c.scalar(in[1].Type, float64(c.floatAttr("alpha", 1))))
			operands = append(operands, c.dequantize(bias, scale, nil))
		}
		if c.Input(7) == nil || c.Input(8) == nil {
			return c.as("Gemm", operands...)
		}
		return c.requantized("Gemm", 7, operands...)
	})
}

func (c *call) dequantizeInput(first int) value {
	return c.dequantize(c.Inputs[first], c.reshape(c.Inputs[first+1], nil), c.reshape(c.Inputs[first+2], nil))
}

func (c *call) requantized(op string, scale int, inputs ...value) value {
	return c.quantize(c.as(op, inputs...), c.reshape(c.Inputs[scale], nil), c.reshape(c.Inputs[scale+1], nil))
}

// as lowers another operator with this node's attributes.
func (c *call) as(op string, inputs ...value) value {
	other := *c.Node
	other.Inputs, other.Opset = slices.Clone(inputs), c.intAttr("opset", c.Opset)
	return operators[op].lower(&call{c.Builder, &other})[0]
}
