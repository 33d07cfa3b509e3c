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
	if c.Inputs[0].Type == tensor.Int64 {
		return wholeSequence(c)
	}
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

// wholeSequence is Range for int64, whose larger values float64 does not hold.
func wholeSequence(c *call) value {
	var settings [3]int64
	for i, v := range c.Inputs {
		c.need(v.Shape.Count() == 1, "input %d is %v, but must hold one number", i, v.Shape)
		settings[i] = v.As(tensor.Int64).Int64s()[0]
	}
	start, limit, step := settings[0], settings[1], settings[2]
	c.need(step != 0, "it has a step of zero")
	var count uint64
	switch {
	case step > 0 && limit > start:
		count = (uint64(limit-start)-1)/uint64(step) + 1
	case step < 0 && limit < start:
		count = (uint64(start-limit)-1)/uint64(-step) + 1
	}
	c.need(count <= tensor.MaxElements, "it would make %d elements; the limit is %d", count, tensor.MaxElements)
	v := c.constant(tensor.Int64, shape{int(count)})
	for i := range v.Int64s() {
		v.Int64s()[i] = start + int64(i)*step
	}
	return v
}
