package dispatch

import (
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
)

func init() {
	handle(rule[ops.View]{lower: (*builder).reshape, wish: (*builder).wishThroughReshape})
	handle(rule[ops.Strided]{lower: (*builder).strided, wish: func(b *builder, n *graph.Node, k ops.Strided) {
		w := b.wishFor(n.Outputs[0])
		if w.axis != noAxis {
			w.axis = k.Walks[w.axis].Axis
		}
		b.ask(n.Inputs[0], w)
	}})
	handle(rule[ops.Concat]{lower: (*builder).concat, wish: (*builder).wishThroughConcat})
}

func (b *builder) wishThroughReshape(n *graph.Node, _ ops.View) {
	from, to, w := n.Inputs[0].Shape, n.Outputs[0].Shape, b.wishFor(n.Outputs[0])
	inner, wished := 1, w.axis
	w.axis = noAxis
	for axis, size := range slices.Backward(from) {
		if wished != noAxis && size > 1 && inner == to[wished+1:].Count() && (size == to[wished] || size%b.unit() == 0) {
			w.axis = axis
		}
		inner *= size
	}
	b.ask(n.Inputs[0], w)
}

func (b *builder) reshape(n *graph.Node, _ ops.View) {
	x, y := b.read(n.Inputs[0]), n.Outputs[0]
	reshaped, ok := x.reshaped(y.Shape)
	if ok {
		b.views[y] = reshaped
		return
	}
	// Written through the old shape, the layout that the readers want may take just this one copy.
	if w := b.wishFor(y); w.axis != noAxis && y.Shape[w.axis]%b.unit() == 0 {
		wished := b.create(y.Shape, w.axis, w.half)
		if through, ok := wished.reshaped(x.shape); ok {
			if through.padded = through.innermost(b.unit()); through.padded != noAxis || !w.half {
				b.copyTo(through, x)
				b.views[y] = wished
				return
			}
		}
		b.plan.Buffers = b.plan.Buffers[:len(b.plan.Buffers)-1]
	}
	b.views[y], _ = b.copyTo(b.create(x.shape, noAxis, false), x).reshaped(y.Shape)
}

func (b *builder) strided(n *graph.Node, k ops.Strided) {
	x := b.read(n.Inputs[0])
	y := view{buffer: x.buffer, half: x.half, shape: n.Outputs[0].Shape, padded: noAxis}
	y.offset, y.strides = k.Source(x.strides)
	y.offset += x.offset
	for axis, w := range k.Walks {
		if w.Axis == x.padded && w.Step == 1 && w.Start+y.shape[axis] == x.shape[w.Axis] {
			y.padded = axis
		}
	}
	b.views[n.Outputs[0]] = y
}

// home is a part of a join, where the kernel that makes that part can write it at once.
type home struct {
	whole       value
	axis, start int
}

func (b *builder) roomIn(h home, part value) view {
	if _, ok := b.views[h.whole]; !ok {
		b.result(h.whole, b.wishFor(h.whole).axis)
	}
	return b.partOf(b.views[h.whole], h.axis, h.start, part.Shape[h.axis])
}

// partOf returns a range of a joined tensor, to write to. Along the padded axis, a range must be whole loads or the last.
func (*builder) partOf(whole view, axis, start, length int) view {
	part := whole.narrowed(axis, start, length)
	part.padded = whole.padded
	return part
}

// joinsWholeLoads reports whether the parts of a join can be written with that axis padded.
func (b *builder) joinsWholeLoads(n *graph.Node, k ops.Concat, padded int) bool {
	return k.Axis != padded || !slices.ContainsFunc(n.Inputs[:len(n.Inputs)-1], func(v value) bool { return v.Shape[k.Axis]%b.unit() != 0 })
}

func (b *builder) wishThroughConcat(n *graph.Node, k ops.Concat) {
	y := n.Outputs[0]
	w, start := b.wishFor(y), 0
	for _, v := range n.Inputs {
		_, housed := b.homes[v]
		if !housed && w.axis == k.Axis && b.joinsWholeLoads(n, k, w.axis) && b.mayPad(y.Shape, w.axis) && !b.wishFor(v).exact {
			b.homes[v] = home{y, k.Axis, start}
		}
		b.ask(v, w)
		start += v.Shape[k.Axis]
	}
}

func (b *builder) concat(n *graph.Node, k ops.Concat) {
	y := n.Outputs[0]
	whole, begun := b.views[y]
	if !begun {
		if w := b.wishFor(y); w.axis != noAxis && b.joinsWholeLoads(n, k, w.axis) {
			whole = b.anyResult(y)
		} else if whole = b.create(y.Shape, noAxis, false); !b.joinsWholeLoads(n, k, whole.padded) {
			whole.padded = noAxis
		}
		b.views[y] = whole
	}
	start := 0
	for _, v := range n.Inputs {
		if x, part := b.read(v), b.partOf(whole, k.Axis, start, v.Shape[k.Axis]); x.buffer != part.buffer || x.offset != part.offset || b.homes[v].whole != y {
			b.copyTo(part, x)
		}
		start += v.Shape[k.Axis]
	}
}
