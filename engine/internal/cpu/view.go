package cpu

import (
	"cmp"
	"slices"
	"unsafe"

	"edged/engine/internal/arena"
	"edged/engine/internal/int8grid"
	"edged/engine/internal/tensor"
)

// buffer is a range of the arena, whose base is set once every step is known, or else a constant.
type buffer struct {
	arena.Block
	base     unsafe.Pointer
	constant bool
}

// view is where a tensor's elements lie. Slicing, transposing and most reshaping only make another view.
type view struct {
	*buffer
	offset  int // like the strides, in bytes
	shape   tensor.Shape
	strides []int
	size    int           // of an element
	grid    int8grid.Grid // if it has a step, the elements are bytes that stand for floats
}

func (x *view) at(offset int) unsafe.Pointer { return unsafe.Add(x.base, x.offset+offset) }

func (x view) inBytes() bool { return x.grid.Step != 0 }

func modelOrder(rank int) []int {
	order := make([]int, rank)
	for i := range order {
		order[i] = i
	}
	return order
}

// lastIs is the model's order, but with one axis innermost.
func lastIs(axis, rank int) []int { return append(slices.Delete(modelOrder(rank), axis, axis+1), axis) }

// order lists the axes as they lie in memory, outermost first. Those of size one come before the rest.
func (x view) order() []int {
	weight := func(axis int) int {
		if x.shape[axis] == 1 || x.strides[axis] == 0 {
			return maxArenaBytes >> min(x.shape[axis]-1, 1)
		}
		return max(x.strides[axis], -x.strides[axis])
	}
	order := modelOrder(len(x.shape))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(weight(b), weight(a)) })
	return order
}

// liesAlong reports whether vectors can be read along an axis, and all else found at positive offsets.
func (x view) liesAlong(axis int) bool {
	return (x.shape[axis] == 1 || x.strides[axis] == x.size) && slices.Min(x.strides) >= 0
}

// isDense reports whether the elements follow each other in the given order, with no gaps.
func (x view) isDense(order []int) bool {
	loops := nest(order, x)
	return len(loops) == 0 || len(loops) == 1 && loops[0].steps[0] == x.size
}

// pitch returns the distance between pixels whose channels lie along axis, if it is always the same.
func (x view) pitch(axis int) (int, bool) {
	order := lastIs(axis, len(x.shape))
	loops := nest(order[:len(order)-1], x)
	if len(loops) == 0 {
		return 0, x.liesAlong(axis)
	}
	return loops[0].steps[0], len(loops) == 1 && x.liesAlong(axis)
}

func resized(list []int, axis, to int) []int {
	list = slices.Clone(list)
	list[axis] = to
	return list
}

func (x view) narrow(axis, start, length int) view {
	x.offset, x.shape = x.offset+start*x.strides[axis], resized(x.shape, axis, length)
	return x
}

func (x view) broadcast(shape tensor.Shape) view {
	x.shape, x.strides = shape, x.shape.Stretch(x.strides, len(shape))
	return x
}

// reshape fails if an axis of the new shape would span a gap.
func (x view) reshape(shape tensor.Shape) (view, bool) {
	loops, strides := nest(modelOrder(len(x.shape)), x), make([]int, len(shape))
	for axis, size := range slices.Backward(shape) {
		if size == 1 {
			continue
		}
		inner := &loops[len(loops)-1]
		if inner.count%size != 0 {
			return x, false
		}
		strides[axis] = inner.steps[0]
		if inner.count, inner.steps[0] = inner.count/size, inner.steps[0]*size; inner.count == 1 {
			loops = loops[:len(loops)-1]
		}
	}
	x.shape, x.strides = shape, strides
	return x, true
}

// loop is one or more axes that up to three views each cross in even steps.
type loop struct {
	count int
	steps [3]int
}

// nest returns the fewest loops that visit the given axes of views of one shape, outermost first.
func nest(order []int, views ...view) (loops []loop) {
	for _, axis := range order {
		next, span := loop{count: views[0].shape[axis]}, [3]int{}
		for i, x := range views {
			next.steps[i], span[i] = x.strides[axis], x.strides[axis]*next.count
		}
		if last := len(loops) - 1; next.count > 1 && last >= 0 && loops[last].steps == span {
			loops[last] = loop{loops[last].count * next.count, next.steps}
		} else if next.count > 1 {
			loops = append(loops, next)
		}
	}
	return loops
}

// offsets lists where each element of a shape is.
func offsets(shape tensor.Shape, strides []int) []uint32 {
	list := make([]uint32, max(shape.Count(), 1))
	if shape.Count() == 0 {
		return list
	}
	filled := 1
	for axis, size := range slices.Backward(shape) {
		var step uint32
		inner := list[:filled]
		for i := 1; i < size; i++ {
			step += uint32(strides[axis])
			next := list[i*filled:][:filled]
			for j, offset := range inner {
				next[j] = offset + step
			}
		}
		filled *= size
	}
	return list
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// part returns the bounds of one of some nearly equal parts of a range.
func part(length, parts, i int) (first, count int) {
	return length * i / parts, length*(i+1)/parts - length*i/parts
}
