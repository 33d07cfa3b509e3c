package ops

import (
	"fmt"
	"slices"

	"edged/engine/internal/tensor"
)

func init() {
	define("Gather", 2, 2, func(c *call) value {
		x, indices, axis := c.Inputs[0], c.indices(1), c.axisAttr(0)
		picked := c.gather(x, c.reshape(indices, shape{indices.Shape.Count()}), axis)
		return c.reshape(picked, slices.Concat(x.Shape[:axis], indices.Shape, x.Shape[axis+1:]))
	})
	define("GatherElements", 2, 2, func(c *call) value {
		x, indices, axis := c.Inputs[0], c.indices(1), c.axisAttr(0)
		c.needRank(indices, len(x.Shape), len(x.Shape))
		for i, size := range indices.Shape {
			c.need(i == axis || size <= x.Shape[i], "indices %v do not fit %v", indices.Shape, x.Shape)
		}
		return c.emit(GatherElements{axis}, x.Type, indices.Shape, x, indices)
	})
}

func (c *call) indices(input int) value {
	v := c.Inputs[input]
	c.need(v.Type == tensor.Int64 || v.Type == tensor.Int32, "its indices are %s, but must be integers", v.Type)
	return c.cast(v, tensor.Int64)
}

// checkIndices takes the indices in tuples, one for each of the sizes.
func checkIndices(indices tensor.Tensor, sizes ...int) error {
	for i, index := range indices.Int64s() {
		if size := int64(sizes[i%len(sizes)]); index < -size || index >= size {
			return fmt.Errorf("index %d is outside an axis of %d elements", index, size)
		}
	}
	return nil
}

// Position resolves a checked index, which may count from the end.
func Position(index int64, size int) int { return (int(index) + size) % size }

// Gather picks positions along one axis. Its second input is a list of them.
type Gather struct{ Axis int }

func (c *call) gather(x, indices value, axis int) value {
	if indices.IsConstant() {
		c.must(checkIndices(indices.Tensor, x.Shape[axis]))
		if indices.Shape.Count() == 1 {
			return c.narrow(x, axis, Position(indices.Int64s()[0], x.Shape[axis]), 1)
		}
	}
	return c.emit(Gather{axis}, x.Type, resized(x.Shape, axis, indices.Shape.Count()), x, indices)
}

// Check refuses an index that is out of range.
func (g Gather) Check(in []tensor.Tensor) error { return checkIndices(in[1], in[0].Shape[g.Axis]) }

// Run implements graph.Kernel.
func (g Gather) Run(in, out []tensor.Tensor) {
	x, rest := in[0], out[0].Data
	length, size := x.Shape[g.Axis], x.Shape[g.Axis+1:].Count()*x.Type.Size()
	for outer := range x.Shape[:g.Axis].Count() {
		for _, index := range in[1].Int64s() {
			rest = rest[copy(rest, x.Data[(outer*length+Position(index, length))*size:][:size]):]
		}
	}
}

// GatherElements gives each element of its result its own position along one axis.
type GatherElements struct{ Axis int }

// Check refuses an index that is out of range.
func (g GatherElements) Check(in []tensor.Tensor) error { return Gather(g).Check(in) }

// Run implements graph.Kernel.
func (g GatherElements) Run(in, out []tensor.Tensor) {
	x, indices, size := in[0], in[1].Int64s(), in[0].Type.Size()
	strides := x.Shape.Strides()
	step := strides[g.Axis]
	strides[g.Axis] = 0
	each(out[0].Shape, strides, strides, func(i, from, _ int) {
		copy(out[0].Data[i*size:][:size], x.Data[(from+step*Position(indices[i], x.Shape[g.Axis]))*size:])
	})
}
