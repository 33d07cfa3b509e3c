package ops

import (
	"math"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

func init() {
	define("Constant", 0, 0, constant)
	define("ConstantOfShape", 1, 1, func(c *call) value {
		filler := c.literal(graph.Attr(c.Node, "value", tensor.New(tensor.Float32, nil)))
		return c.expand(c.reshape(filler, nil), c.intList("", 0))
	}, 0)
	define("Shape", 1, 1, func(c *call) value {
		x, w := c.Inputs[0].Shape, Walk{Step: 1}
		length := w.cover(c.intAttr("start", 0), c.intAttr("end", len(x)), len(x))
		return c.integers(shape{length}, x[w.Start:][:length]...)
	})
	define("Size", 1, 1, func(c *call) value { return c.integers(nil, c.Inputs[0].Shape.Count()) })
	define("Range", 3, 3, sequence, 0, 1, 2)
}

func (c *call) literal(t tensor.Tensor) value { return &graph.Value{Name: c.Label(), Tensor: t} }

func constant(c *call) value {
	c.need(len(c.Attrs) == 1, "it needs exactly one value")
	for _, attribute := range c.Attrs {
		switch v := attribute.(type) {
		case tensor.Tensor:
			return c.literal(v)
		case float32:
			return c.literal(tensor.Of(tensor.Float32, nil, v))
		case []float32:
			return c.literal(tensor.Of(tensor.Float32, shape{len(v)}, v...))
		case int:
			return c.integers(nil, v)
		case []int:
			return c.integers(shape{len(v)}, v...)
		}
	}
	c.support(false, "with a string or sparse value")
	return nil
}

func sequence(c *call) value {
	start, step := c.number(0, 0), c.number(2, 0)
	count := max(math.Ceil((c.number(1, 0)-start)/step), 0)
	c.need(count <= tensor.MaxElements, "it would make %g elements; the limit is %d", count, tensor.MaxElements)
	v := c.constant(c.Inputs[0].Type, shape{int(count)})
	c.must(c.Claim.Borrow(8 * int(count))) // fill computes in float64
	fill(v.Tensor, func(y []float64) {
		for i := range y {
			y[i] = start + float64(i)*step
		}
	})
	return v
}
