package ops

import (
	"maps"
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// ONNX Runtime's optimisers fuse these for its own kernels. Here they are spelt out again, and the passes fuse them anew.
func init() {
	unary("com.microsoft.Gelu", func(c *call, x value) value { return c.apply(x, Activation{Kind: Gelu}) })
	for name, kind := range map[string]ActivationKind{"BiasGelu": Gelu, "FastGelu": GeluTanh} {
		define("com.microsoft."+name, 1, 2, func(c *call) value {
			return c.apply(c.plus(c.Inputs[0], c.Input(1)), Activation{Kind: kind})
		})
	}
	unary("com.microsoft.QuickGelu", func(c *call, x value) value {
		gate := c.apply(c.times(x, c.floatAttr("alpha", 1.702)), Activation{Kind: Sigmoid})
		return c.binary(Mul, x, gate)
	})
	define("com.microsoft.FusedMatMul", 2, 2, func(c *call) value {
		product := c.matMul(c.fusedOperand(0, "A"), c.fusedOperand(1, "B"))
		return c.times(product, c.floatAttr("alpha", 1))
	})
	define("com.microsoft.MatMulIntegerToFloat", 4, 7, func(c *call) value {
		return c.integerProduct(c.Inputs[0], c.Inputs[2], c.Input(4), c.Inputs[1], c.Inputs[3], c.Input(5), c.Input(6))
	})
	define("com.microsoft.DynamicQuantizeMatMul", 3, 5, func(c *call) value {
		a := dynamicQuantize(c)
		return c.integerProduct(a[0], a[1], a[2], c.Inputs[1], c.Inputs[2], c.Input(3), c.Input(4))
	})
	defineMany("SimplifiedLayerNormalization", 2, 2, func(c *call) values { // which they put in the standard's domain
		x := c.Inputs[0]
		root := c.rootMeanSquare(x, span(c.axisAttr(-1), len(x.Shape)))
		return values{c.binary(Mul, c.binary(Div, x, root), c.Inputs[1]), c.apply(root, Activation{Kind: Reciprocal})}
	})
	defineMany("com.microsoft.SkipLayerNormalization", 3, 5, func(c *call) values {
		sum := c.skipSum(c.Input(4))
		y, mean, deviation := c.withFusedEpsilon().standardise(sum, []int{len(sum.Shape) - 1})
		return values{c.scaleAndShift(y, c.Inputs[2], c.Input(3)), mean, c.apply(deviation, Activation{Kind: Reciprocal}), sum}
	})
	defineMany("com.microsoft.SkipSimplifiedLayerNormalization", 3, 4, func(c *call) values {
		sum := c.skipSum(c.Input(3))
		root := c.withFusedEpsilon().rootMeanSquare(sum, []int{len(sum.Shape) - 1})
		y := c.binary(Mul, c.binary(Div, sum, root), c.Inputs[2])
		return values{y, c.expand(c.scalar(sum.Type, 0), root.Shape), c.apply(root, Activation{Kind: Reciprocal}), sum}
	})
	defineMany("com.microsoft.EmbedLayerNormalization", 1, 9, embedAndNormalise)
	defineMany("com.microsoft.DynamicQuantizeLSTM", 3, 12, quantizedLSTM)
}

// plus adds a term that may be left out.
func (c *call) plus(x, term value) value {
	if term == nil {
		return x
	}
	return c.binary(Add, x, term)
}

func (c *call) times(x value, factor float32) value {
	return c.binary(Mul, x, c.scalar(x.Type, float64(factor)))
}

// present returns an input that is required, though an optional one comes before it.
func (c *call) present(input int) value {
	c.need(c.Input(input) != nil, "it lacks input %d", input)
	return c.Inputs[input]
}

func (c *call) fusedOperand(input int, side string) value {
	x := c.Inputs[input]
	rank := len(x.Shape)
	order := span(0, rank)
	if c.flag("transBatch"+side) && rank >= 3 {
		order = append(span(1, rank-1), 0, rank-1)
	}
	if c.flag("trans"+side) && rank >= 2 {
		slices.Reverse(order[rank-2:])
	}
	return c.transpose(x, order...)
}

func (c *call) integerProduct(a, scaleA, zeroA, b, scaleB, zeroB, bias value) value {
	product := c.matMul(c.centreBytes(a, zeroA), c.centreBytes(b, zeroB))
	return c.plus(c.binary(Mul, product, c.binary(Mul, scaleA, scaleB)), bias)
}

func (c *call) skipSum(bias value) value {
	c.needRank(c.Inputs[0], 1, tensor.MaxRank)
	return c.binary(Add, c.plus(c.Inputs[0], bias), c.Inputs[1])
}

// withFusedEpsilon returns the call with the default of the fused norms, which is not the standard's.
func (c *call) withFusedEpsilon() *call {
	other := *c.Node
	other.Attrs = graph.Attrs{"epsilon": float32(1e-12)}
	maps.Copy(other.Attrs, c.Attrs)
	return &call{c.Builder, &other}
}

// lookUp picks a row of a table for each of the indices in an input.
func (c *call) lookUp(table, indices value) value {
	c.needRank(table, 2, 2)
	rows := c.gather(table, c.reshape(indices, shape{indices.Shape.Count()}), 0)
	return c.reshape(rows, slices.Concat(indices.Shape, table.Shape[1:]))
}

func embedAndNormalise(c *call) values {
	const tokens, segments, wordTable, positionTable, segmentTable, gain, shift, mask, positions = 0, 1, 2, 3, 4, 5, 6, 7, 8
	c.needRank(c.Inputs[tokens], 2, 2)
	c.needRank(c.present(positionTable), 2, 2)
	batch, length := c.Inputs[tokens].Shape[0], c.Inputs[tokens].Shape[1]
	sum := c.lookUp(c.present(wordTable), c.indices(tokens))
	if c.Input(positions) != nil {
		sum = c.binary(Add, sum, c.lookUp(c.Inputs[positionTable], c.indices(positions)))
	} else {
		sum = c.binary(Add, sum, c.narrow(c.Inputs[positionTable], 0, 0, length))
	}
	if c.Input(segments) != nil {
		sum = c.binary(Add, sum, c.lookUp(c.present(segmentTable), c.indices(segments)))
	}
	lengths := c.constant(tensor.Int32, shape{batch})
	if c.Input(mask) != nil {
		c.needRank(c.Inputs[mask], 2, 2)
		lengths = c.reshape(c.reduce(c.Inputs[mask], Reduce{Op: Add, Axes: []int{1}}), shape{batch})
	}
	y, _, _ := c.withFusedEpsilon().standardise(sum, []int{len(sum.Shape) - 1})
	return values{c.scaleAndShift(y, c.present(gain), c.present(shift)), lengths, sum}
}

// quantizedLSTM is an LSTM whose weights are quantised and transposed. ONNX Runtime also rounds what they multiply, and this does not.
func quantizedLSTM(c *call) values {
	const firstScale = 8
	weights := func(input, scale int) value {
		stored := c.Inputs[input]
		c.needRank(stored, 3, 3)
		spread := func(v value) value {
			return c.reshape(v, shape{stored.Shape[0], v.Shape.Count() / max(stored.Shape[0], 1), 1})
		}
		return c.dequantize(c.transpose(stored, 0, 2, 1), spread(c.present(scale)), spread(c.present(scale+1)))
	}
	input, feedback := weights(1, firstScale), weights(2, firstScale+2)
	plain := *c.Node
	plain.Inputs = slices.Concat(values{c.Inputs[0], input, feedback}, c.Inputs[3:firstScale])
	return operators["LSTM"].lower(&call{c.Builder, &plain})
}
