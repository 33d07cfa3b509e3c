package dispatch

import (
	"slices"

	"edged/engine/internal/arena"
	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

// wish is how a value's readers would like it stored. They make their wishes before anything is lowered, last reader first.
//
// Only what is about to be multiplied by fp16 weights is kept in fp16. Squares, sums,
// a transformer's residual stream and a detector's box arithmetic thus stay in fp32.
type wish struct {
	axis  int // innermost, and padded; or noAxis
	half  bool
	exact bool // the host reads it, so it is not to be half
}

func (b *builder) wishFor(v value) wish {
	if w, ok := b.wishes[v]; ok {
		return w
	}
	return wish{axis: noAxis}
}

func (b *builder) ask(v value, w wish) {
	old := b.wishFor(v)
	if w.axis == noAxis || old.axis != noAxis && old.half && !w.half {
		w.axis = old.axis
	}
	w.exact = w.exact || old.exact
	w.half = (w.half || old.half) && b.Half && !w.exact
	b.wishes[v] = w
}

// unit is what a padded axis is rounded up to.
func (t Target) unit() int {
	if t.Matrix != nil {
		return 8
	}
	return 4
}

func (t Target) padded(size int) int { return arena.RoundUp(size, t.unit()) }

// mayPad reports whether a buffer could hold shape with that axis padded.
func (t Target) mayPad(shape tensor.Shape, axis int) bool {
	return 4*shape.Count()/shape[axis]*t.padded(shape[axis]) <= t.MaxBufferBytes
}

// largestSize is the most bytes that a node's kernel needs for one of its tensors.
func (t Target) largestSize(n *graph.Node, v value) int {
	axis := len(v.Shape) - 1
	switch k := n.Kernel.(type) {
	case ops.Conv:
		if v == n.Inputs[ops.ConvWeights] {
			return 4 * t.padded(v.Shape[0]) * t.padded(v.Shape[1]) * k.Taps()
		}
		axis = min(k.ChannelAxis(v.Shape), axis)
	case ops.Pool:
		axis = 1
	case ops.Attention:
		if k.Cached {
			return 4 * v.Shape.Count()
		}
		keys := n.Inputs[ops.AttentionKeys].Shape
		rows := n.Outputs[0].Shape[:len(keys)-1].Count()
		return 4 * max(v.Shape.Count(), rows*t.padded(max(keys[len(keys)-1], n.Outputs[0].Shape[len(keys)-1])))
	case ops.Norm, ops.MatMul:
	default:
		axis = noAxis
	}
	if axis == noAxis {
		return 4 * v.Shape.Count()
	}
	return 4 * v.Shape.Count() / v.Shape[axis] * t.padded(v.Shape[axis])
}

// create makes room for a tensor, with one axis moved innermost and padded, or in the model's own order.
func (b *builder) create(shape tensor.Shape, axis int, half bool) view {
	order := make([]int, len(shape))
	for i := range order {
		order[i] = i
	}
	if last := len(shape) - 1; axis == noAxis && last >= 0 && shape[last]%b.unit() == 0 {
		axis = last
	}
	if axis == noAxis {
		return view{buffer: b.newBuffer(4 * shape.Count()), shape: shape, strides: shape.Strides(), padded: noAxis}
	}
	return b.createOrdered(shape, append(slices.Delete(order, axis, axis+1), axis), half)
}

// createOrdered lays the axes out in the given order, outermost first, and pads the last of them.
func (b *builder) createOrdered(shape tensor.Shape, order []int, half bool) view {
	x, count := view{half: half, shape: shape, strides: make([]int, len(shape)), padded: order[len(order)-1]}, 1
	for _, axis := range slices.Backward(order) {
		if x.strides[axis], count = count, count*shape[axis]; axis == x.padded {
			count = b.padded(count)
		}
	}
	if x.buffer = b.newBuffer(count * (4 >> flag(half))); half {
		x.buffer.Type = tensor.Float16
		if len(order) > 1 && order[0] == 0 {
			x.buffer.rowBytes = x.strides[0] * tensor.Float16.Size()
		}
	}
	return x
}

// result makes room for v, for a kernel that writes it with that axis padded.
func (b *builder) result(v value, axis int) view {
	if grid, ok := b.asBytes[v]; ok {
		b.views[v] = b.createBytes(v.Shape, grid)
	} else if h, ok := b.homes[v]; ok && b.wishFor(h.whole).axis == axis {
		b.views[v] = b.roomIn(h, v)
	} else {
		b.views[v] = b.create(v.Shape, axis, b.wishFor(v).half && axis != noAxis)
	}
	return b.views[v]
}

// anyResult is result for a kernel that can write any layout. It takes the one wished for, or else that of a like input.
func (b *builder) anyResult(v value, inputs ...view) view {
	w := b.wishFor(v)
	for _, x := range inputs {
		if w.axis == noAxis && !w.exact && len(x.shape) == len(v.Shape) && x.shape.Count() >= v.Shape.Count()/4 {
			w.axis = x.innermost(b.unit())
		}
	}
	if w.axis != noAxis && !b.mayPad(v.Shape, w.axis) {
		w.axis = noAxis
	}
	return b.result(v, w.axis)
}

// innermost returns the axis along which x is read in whole loads, or noAxis.
func (x view) innermost(unit int) int {
	for axis, size := range x.shape {
		if size >= unit && x.alignedOn(axis, unit) && (size%unit == 0 || x.padded == axis) {
			return axis
		}
	}
	return noAxis
}

// read returns v where it already is.
func (b *builder) read(v value) view {
	if _, ok := b.views[v]; !ok {
		buffer := b.derived(Constants, 4*v.Shape.Count(), v.Data, string(v.Type), func() []byte { return v.As(tensor.Float32).Data })
		b.views[v] = view{buffer: buffer, shape: v.Shape, strides: v.Shape.Strides(), padded: noAxis}
	}
	return b.views[v]
}

// precision is what a kernel needs of an input.
type precision int

const (
	anyPrecision precision = iota
	weightsPrecision
)

type copyKey struct {
	value value
	axis  int
}

// pixels returns v as evenly spaced pixels whose channels lie along axis, and their pitch. It copies v only if it must.
func (b *builder) pixels(v value, axis int, p precision) (view, int) {
	x := b.read(v)
	// Host memory is slow for a GPU to read again and again.
	if pitch, ok := x.pitch(axis, b.unit()); ok && (p == anyPrecision || x.grid.Step != 0 || x.half == b.Half && x.buffer.Heap != Upload) {
		return x, pitch
	}
	key := copyKey{v, axis}
	if made, ok := b.copies[key]; !ok || p == weightsPrecision && made.half != b.Half {
		b.copies[key] = b.copyTo(b.create(v.Shape, axis, b.Half && p == weightsPrecision), x)
	}
	return b.copies[key], b.padded(v.Shape[axis])
}
