package tflite

import "edged/engine/internal/tensor"

func init() {
	define("GATHER", gather)
	define("EMBEDDING_LOOKUP", func(c *call) operand {
		rows := c.own(1)
		return rows.moved(c.emit("Gather", nil, rows.value, c.own(0).value)).ranked(rows.rank() + c.in(0).rank() - 1)
	})
	define("GATHER_ND", func(c *call) operand {
		return c.reshaped(c.own(0), c.emit("GatherND", nil, c.own(0).value, c.own(1).value))
	})
	define("SCATTER_ND", func(c *call) operand {
		updates := c.own(1)
		zeros := c.emit("Expand", nil, c.scalar(updates.typ, 0), c.list(2))
		return c.reshaped(updates.computed(nil), c.emit("ScatterND", attrs{"reduction": "add"}, zeros, c.own(0).value, updates.value))
	})
	define("ONE_HOT", oneHot)
	define("WHERE", func(c *call) operand {
		found := c.emit("Transpose", nil, c.emit("NonZero", nil, c.own(0).value))
		return operand{value: found, typ: tensor.Int64}.ranked(2)
	})
}

func gather(c *call) operand {
	x, indices := c.own(0), c.own(1)
	axis, batchAxes := x.axis(c.options.int32(0)), c.options.int32(1)
	if batchAxes < 0 {
		batchAxes += indices.rank()
	}
	rank := x.rank() + indices.rank() - 1 - batchAxes
	if batchAxes == 0 {
		return x.moved(c.emit("Gather", attrs{"axis": axis}, x.value, indices.value)).ranked(rank)
	}
	support(axis == batchAxes, "TFLite operator %s on axis %d after %d batch axes", c.name, axis, batchAxes)
	tuples := c.addAxis(indices, indices.rank())
	return x.moved(c.emit("GatherND", attrs{"batch_dims": batchAxes}, x.value, tuples.value)).ranked(rank)
}

func oneHot(c *call) operand {
	indices := c.addAxis(c.own(0), c.options.int32(0))
	axis := indices.axis(c.options.int32(0))
	classes := c.emit("Range", nil, c.scalar(tensor.Int64, 0), c.list(1), c.scalar(tensor.Int64, 1))
	classes = c.emit("Unsqueeze", nil, classes, c.integers(ownOrder(indices.rank() - axis)[1:]...))
	isHot := c.emit("Equal", nil, c.cast(indices.value, tensor.Int64), classes)
	return c.own(2).computed(c.emit("Where", nil, isHot, c.own(2).value, c.own(3).value)).ranked(indices.rank())
}
