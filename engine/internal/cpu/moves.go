package cpu

import (
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

// move reports whether a node only moves elements, of any type, and could be taken as such.
func (b *builder) move(n *graph.Node) bool {
	if slices.ContainsFunc(n.Inputs, isEmpty) || isEmpty(n.Outputs[0]) || graph.AllConstant(n.Inputs) {
		return false
	}
	switch k := n.Kernel.(type) {
	case ops.View:
		x := b.stored(n.Inputs[0])
		y, ok := x.reshape(n.Outputs[0].Shape)
		if !ok {
			y, _ = b.rearrange(x, modelOrder(len(x.shape)), 1).reshape(n.Outputs[0].Shape)
		}
		b.views[n.Outputs[0]] = y
	case ops.Strided:
		y := b.stored(n.Inputs[0])
		offset, strides := k.Source(y.strides)
		y.offset, y.strides, y.shape = y.offset+offset, strides, n.Outputs[0].Shape
		b.views[n.Outputs[0]] = y
	case ops.Concat:
		b.concat(n, k.Axis)
	case ops.Gather:
		b.gather(n, k)
	default:
		return false
	}
	return true
}

// home is a value's place in a join, where its kernel can write it at once.
type home struct {
	whole       value
	axis, start int
}

func findHomes(g *graph.Graph, lanes int) map[value]home {
	homes := map[value]home{}
	for _, n := range g.Nodes {
		k, ok := n.Kernel.(ops.Concat)
		start := 0
		for i := 0; ok && i < len(n.Inputs); i++ {
			length := n.Inputs[i].Shape[k.Axis]
			if start%lanes == 0 && length%lanes == 0 {
				homes[n.Inputs[i]] = home{n.Outputs[0], k.Axis, start}
			}
			start += length
		}
	}
	return homes
}

func (b *builder) concat(n *graph.Node, axis int) {
	v := n.Outputs[0]
	if _, made := b.views[v]; !made {
		largest := slices.MaxFunc(n.Inputs, func(a, b value) int { return a.Shape[axis] - b.Shape[axis] })
		order := b.stored(largest).order()
		if largest.Shape[axis] == 1 {
			order = modelOrder(len(v.Shape))
		}
		b.views[v] = b.create(v.Shape, v.Type.Size(), order, 1)
	}
	start := 0
	for _, part := range n.Inputs {
		from, to := b.plain(part), b.views[v].narrow(axis, start, part.Shape[axis])
		if from.buffer != to.buffer || from.offset != to.offset || !slices.Equal(from.strides, to.strides) {
			b.copy(to, from)
		}
		start += part.Shape[axis]
	}
}

// gather keeps its input's layout, so that enlarging an image copies whole pixels or rows.
func (b *builder) gather(n *graph.Node, k ops.Gather) {
	x, list, v := b.plain(n.Inputs[0]), []view{{}, b.dense(n.Inputs[1])}, n.Outputs[0]
	order := x.order()
	if !x.isDense(order) {
		x = b.rearrange(x, order, 1)
	}
	y := b.create(v.Shape, x.size, order, 1)
	b.views[v] = y

	operands := []tensor.Tensor{{Shape: x.shape}, {Type: tensor.Int64, Shape: list[1].shape}}
	b.add(step{serial: func() error {
		if err := k.Check(bind(operands, list)); err != nil {
			return graph.BadContent{Cause: err}
		}
		return nil
	}}, list[1])

	run, length, picks := y.strides[k.Axis], x.shape[k.Axis], v.Shape[k.Axis]
	runs := v.Bytes() / run
	items := min(runs, ceilDiv(v.Shape.Count(), blockElements))
	b.loop(items, v.Shape.Count(), func(_, item int) {
		first, count := part(runs, items, item)
		indices, outer, pick := operands[1].Int64s(), first/picks, first%picks
		for i := first; i < first+count; i++ {
			index := int(indices[pick])
			if index < 0 {
				index += length
			}
			copy(bytesAt(y.at(0), i*run, run), bytesAt(x.at(0), (outer*length+index)*run, run))
			if pick++; pick == picks {
				outer, pick = outer+1, 0
			}
		}
	}, x, y, list[1])
}
