package cpu

import (
	"encoding/binary"
	"slices"
	"unsafe"
)

// blockElements keeps what one item reads and writes within the first-level cache.
const blockElements = 4096

// block is some rows of some columns, in each of up to three views.
type block struct {
	at            [3]unsafe.Pointer
	rows, columns loop
}

// eachBlock adds a step that covers the loops with blocks of the last two, no wider than given.
func (b *builder) eachBlock(loops []loop, widest int, visit func(block), views ...view) {
	for len(loops) < 2 {
		loops = slices.Insert(loops, 0, loop{count: 1})
	}
	rows, columns, outer := loops[len(loops)-2], loops[len(loops)-1], loops[:len(loops)-2]
	width := min(columns.count, widest)
	height := max(blockElements/width, 1)
	across, down := ceilDiv(columns.count, width), ceilDiv(rows.count, height)
	items := across * down
	for _, l := range outer {
		items *= l.count
	}
	b.loop(items, views[0].shape.Count(), func(_, item int) {
		row, column := item%down*height, item/down%across*width
		next := block{rows: loop{min(height, rows.count-row), rows.steps}, columns: loop{min(width, columns.count-column), columns.steps}}
		for i := range views {
			offset, rest := row*rows.steps[i]+column*columns.steps[i], item/(down*across)
			for _, l := range slices.Backward(outer) {
				offset, rest = offset+rest%l.count*l.steps[i], rest/l.count
			}
			next.at[i] = views[i].at(offset)
		}
		visit(next)
	}, views...)
}

// rearrange copies x into new memory, laid out as create does.
func (b *builder) rearrange(x view, order []int, unit int) view {
	y := b.create(x.shape, x.size, order, unit)
	y.grid = x.grid
	b.copy(y, x)
	return y
}

func (b *builder) copy(to, from view) {
	const shortRun, transposedWidth = 16, 256
	if to.shape.Count() == 0 {
		return
	}
	loops, size := nest(to.order(), to, from), to.size
	if len(loops) == 0 {
		loops = []loop{{count: 1}}
	}
	last := len(loops) - 1
	together := loops[last].steps == [3]int{size, size}
	if run := loops[last].count * size; together && (run > shortRun || last == 0) {
		b.eachBlock(loops, blockElements, copyRows, to, from)
		return
	}
	// A block's rows take the axis that is read in order, so that whole cache lines are used on both sides.
	if i := slices.IndexFunc(loops[:last], func(l loop) bool { return l.steps[1] == size }); i >= 0 {
		read := loops[i]
		loops = slices.Insert(slices.Delete(loops, i, i+1), last-1, read)
	}
	if last > 0 && loops[last].count < min(loops[last-1].count, shortRun) {
		loops[last], loops[last-1] = loops[last-1], loops[last]
	}
	bySize := map[int]func(block){1: copyEach[uint8], 2: copyEach[uint16], 4: copyEach[uint32], 8: copyEach[uint64]}
	b.eachBlock(loops, transposedWidth, bySize[size], to, from)
}

func bytesAt(p unsafe.Pointer, offset, length int) []byte {
	return unsafe.Slice((*byte)(unsafe.Add(p, offset)), length)
}

func copyRows(k block) {
	length := k.columns.count * k.columns.steps[0]
	for row := range k.rows.count {
		copy(bytesAt(k.at[0], row*k.rows.steps[0], length), bytesAt(k.at[1], row*k.rows.steps[1], length))
	}
}

func copyEach[T any](k block) {
	toStep, fromStep := k.columns.steps[0], k.columns.steps[1]
	for row := range k.rows.count {
		to, from := row*k.rows.steps[0], row*k.rows.steps[1]
		for range k.columns.count {
			*(*T)(unsafe.Add(k.at[0], to)) = *(*T)(unsafe.Add(k.at[1], from))
			to, from = to+toStep, from+fromStep
		}
	}
}

// fill sets every element of x to an integer.
func (b *builder) fill(x view, with int) {
	if x.shape.Count() == 0 {
		return
	}
	x.shape, x.strides = slices.Concat(x.shape, []int{x.size}), slices.Concat(x.strides, []int{1})
	loops := nest(x.order(), x)
	if len(loops) == 0 || loops[len(loops)-1].steps[0] != 1 {
		loops = append(loops, loop{1, [3]int{1}})
	}
	element := binary.LittleEndian.AppendUint64(nil, uint64(with))[:x.size]
	pattern := slices.Repeat(element, min(loops[len(loops)-1].count, blockElements)/x.size)
	x.shape = []int{x.shape.Count() / cacheLine} // as a measure of the work
	b.eachBlock(loops, len(pattern), func(k block) {
		k.at[1] = pointer(pattern)
		copyRows(k)
	}, x)
}
