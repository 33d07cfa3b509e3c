package ops

import (
	"slices"

	"edged/engine/internal/tensor"
)

func init() {
	define("GatherND", 2, 2, func(c *call) value {
		x, indices, batchAxes := c.Inputs[0], c.indices(1), c.intAttr("batch_dims", 0)
		return c.emit(GatherND{batchAxes}, x.Type, c.addressed(x, indices, batchAxes), x, indices)
	})
	define("ScatterND", 3, 3, func(c *call) value {
		x, indices, updates := c.Inputs[0], c.indices(1), c.Inputs[2]
		c.need(updates.Type == x.Type && updates.Shape.Equal(c.addressed(x, indices, 0)),
			"updates %s%v do not fit indices %v into %s%v", updates.Type, updates.Shape, indices.Shape, x.Type, x.Shape)
		return c.emit(ScatterND{c.scatterReduction()}, x.Type, x.Shape, x, indices, updates)
	})
}

// addressed returns the shape of what tuples of indices point at.
func (c *call) addressed(x, indices value, batchAxes int) shape {
	last := len(indices.Shape) - 1
	c.need(batchAxes >= 0 && batchAxes <= last && indices.Shape[last] > 0 && batchAxes+indices.Shape[last] <= len(x.Shape) &&
		indices.Shape[:batchAxes].Equal(x.Shape[:batchAxes]), "indices %v do not fit %v", indices.Shape, x.Shape)
	return slices.Concat(indices.Shape[:last], x.Shape[batchAxes+indices.Shape[last]:])
}

// GatherND picks the slices that tuples of indices point at, within each item of a batch.
type GatherND struct{ BatchAxes int }

func (g GatherND) indexed(in []tensor.Tensor) shape {
	return in[0].Shape[g.BatchAxes:][:in[1].Shape[len(in[1].Shape)-1]]
}

// Check refuses an index that is out of range.
func (g GatherND) Check(in []tensor.Tensor) error { return checkIndices(in[1], g.indexed(in)...) }

// eachSlice gives the bytes of whole that each tuple points at, beside that tuple's own bytes in parts.
func (g GatherND) eachSlice(in []tensor.Tensor, whole, parts []byte, visit func(inWhole, part []byte)) {
	sizes := g.indexed(in)
	tuples := in[1].Shape.Count() / len(sizes)
	for t := range tuples {
		at, size := t/(tuples/in[0].Shape[:g.BatchAxes].Count()), len(parts)/tuples
		for axis, index := range in[1].Int64s()[t*len(sizes):][:len(sizes)] {
			at = at*sizes[axis] + Position(index, sizes[axis])
		}
		visit(whole[at*size:][:size], parts[t*size:][:size])
	}
}

// Run implements graph.Kernel.
func (g GatherND) Run(in, out []tensor.Tensor) {
	g.eachSlice(in, in[0].Data, out[0].Data, func(from, to []byte) { copy(to, from) })
}

// ScatterND replaces, or combines with updates, the slices that tuples of indices point at.
type ScatterND struct{ Op Operation }

// Check refuses an index that is out of range.
func (ScatterND) Check(in []tensor.Tensor) error { return GatherND{}.Check(in) }

// Run implements graph.Kernel.
func (s ScatterND) Run(in, out []tensor.Tensor) {
	copy(out[0].Data, in[0].Data)
	list := func(data []byte) tensor.Tensor {
		return tensor.Tensor{Type: in[0].Type, Shape: shape{len(data) / in[0].Type.Size()}, Data: data}
	}
	GatherND{}.eachSlice(in, out[0].Data, in[2].Data, func(target, update []byte) {
		Elementwise{Op: s.Op}.Run([]tensor.Tensor{list(update), list(target)}, []tensor.Tensor{list(target)})
	})
}
