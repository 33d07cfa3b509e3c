package dispatch

import (
	"cmp"
	"slices"
)

// maxWalkAxes is what fits in the push constants.
const maxWalkAxes = 5

// axis is one of shaders/walk.glsl's.
type axis struct {
	size    int
	strides [4]int // of the result and the inputs
}

// walk describes a step built on shaders/walk.glsl. Its operands, the result first, all have one shape.
type walk struct {
	Step
	operands []view
	// reach is the strides that the shader itself adds to each operand's offset, which whole loads must divide.
	reach [4][]int
	team  int // invocations for each place, if more than one
	// ownSizes are the kernel's own, five at most. As settings they would need a pipeline for each shape.
	ownSizes []int
}

// mostAxes is how many one step can walk.
func (w *walk) mostAxes() int { return maxWalkAxes - flag(w.ownSizes != nil) }

func (b *builder) run(w walk) {
	result := w.operands[0]
	axes, lanes := mergeAxes(w.operands), 1
	halves, aligned := 0, 0
	var starts [4]int
	for i, x := range w.operands {
		w.Buffers, starts[i], halves = append(w.Buffers, x.buffer), x.offset, halves|flag(x.half)<<i
		if result.padded != noAxis && x.alignedOn(result.padded, 4) && !slices.ContainsFunc(w.reach[i], func(stride int) bool { return stride%4 != 0 }) {
			aligned |= 1 << i
		}
		if x.buffer != nil {
			w.Bytes += x.bytes()
		}
	}
	if result.padded != noAxis {
		lanes, axes[0].size = axes[0].size, b.padded(axes[0].size)/4
	}
	w.Settings = append(words(flag(result.half), min(len(axes), w.mostAxes()), flag(result.padded != noAxis), halves, aligned), w.Settings...)
	w.Grids[0] = result.grid
	w.Threads, w.team = workgroupSize, max(w.team, 1)
	if w.team > 1 {
		w.SharedQuads = workgroupSize
	}
	b.addWalk(w, axes, starts, lanes)
}

// addWalk takes one step for each position on the shortest axes, if there are too many axes for one.
func (b *builder) addWalk(w walk, axes []axis, starts [4]int, lanes int) {
	if len(axes) > w.mostAxes() {
		shortest := 1 + slices.Index(axes[1:], slices.MinFunc(axes[1:], func(a, b axis) int { return cmp.Compare(a.size, b.size) }))
		peeled, rest := axes[shortest], slices.Delete(slices.Clone(axes), shortest, shortest+1)
		w.Bytes, w.FLOPs = w.Bytes/float64(peeled.size), w.FLOPs/float64(peeled.size)
		for range peeled.size {
			b.addWalk(w, rest, starts, lanes)
			for i := range starts {
				starts[i] += peeled.strides[i]
			}
		}
		return
	}
	count := 1
	for _, a := range axes {
		count *= a.size
	}
	w.Sizes = words(append([]int{count, lanes}, starts[:]...)...)
	for _, a := range axes {
		w.Sizes = append(w.Sizes, words(append([]int{a.size}, a.strides[:]...)...)...)
	}
	if w.ownSizes != nil {
		const sizesOfAnAxis = 5
		w.Sizes = slices.Concat(w.Sizes, make([]uint32, sizesOfAnAxis*(w.mostAxes()-len(axes))), words(w.ownSizes...))
	}
	w.Workgroups = ceilDiv(count, workgroupSize/w.team)
	b.add(&w.Step)
}

// mergeAxes lists the axes in the result's memory order, innermost first, with
// neighbours that every operand walks as one made one. A padded axis stays apart.
func mergeAxes(operands []view) []axis {
	result := operands[0]
	var axes, others []axis
	for i, size := range result.shape {
		a := axis{size: size}
		for j, x := range operands {
			a.strides[j] = x.strides[i]
		}
		if i == result.padded {
			axes = append(axes, a)
		} else if size > 1 {
			others = append(others, a)
		}
	}
	slices.SortStableFunc(others, func(a, b axis) int { return cmp.Compare(a.strides[0], b.strides[0]) })
	apart := len(axes)
	for _, a := range others {
		if len(axes) > apart && axes[len(axes)-1].runsInto(a) {
			axes[len(axes)-1].size *= a.size
		} else {
			axes = append(axes, a)
		}
	}
	if len(axes) == 0 {
		return []axis{{size: 1}}
	}
	return axes
}

func (a axis) runsInto(outer axis) bool {
	for i, stride := range a.strides {
		if stride*a.size != outer.strides[i] {
			return false
		}
	}
	return true
}

// counter is an operand with no memory, whose offset counts along one axis.
func counter(like view, axis, step int) view {
	x := view{shape: like.shape, strides: make([]int, len(like.shape)), padded: noAxis}
	x.strides[axis] = step
	return x
}

// restrided returns x seen with the given shape, and another stride on one axis.
func (x view) restrided(like view, axis, stride int) view {
	x.shape, x.strides = like.shape, slices.Clone(x.strides)
	if x.strides[axis] = stride; x.padded == axis {
		x.padded = noAxis
	}
	return x
}
