package cpu

import (
	"slices"
	"unsafe"

	"edged/engine/internal/admit"
	"edged/engine/internal/arena"
	"edged/engine/internal/derived"
	"edged/engine/internal/graph"
	"edged/engine/internal/int8grid"
	"edged/engine/internal/kernel"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
	"edged/engine/internal/workers"
)

type value = *graph.Value

// builder turns nodes into steps. No step may refer to it, or to the graph, which holds the weights as they were read.
type builder struct {
	program *Program
	kernels *kernel.Set
	lanes   int
	label   string
	buffers []*buffer
	views   map[value]view
	copies  map[copyKey]view
	homes   map[value]home
	tables  map[tableKey][]uint32
	grids   map[value]int8grid.Grid
	leaks   map[value]*graph.Node
	fused   map[*graph.Node]bool // with the step of an earlier node

	consumes bool
	newBytes int   // packed since the last collection
	size     *Size // set if the program is only to be measured

	claim          *admit.Claim
	derived        *derived.Store
	workspace      *Workspace
	temporaryBytes int // the most that one step allocates while it runs
}

// copyKey names a second form of a value: with an axis innermost, or one of those below.
type copyKey struct {
	value value
	form  int
}

const (
	asDense = -1 - iota
	asFloats
	asBytes
)

func newBuilder(g *graph.Graph, kernels *kernel.Set) *builder {
	b := &builder{program: &Program{}, kernels: kernels, derived: g.Derived, views: make(map[value]view, len(g.Nodes)), tables: map[tableKey][]uint32{}, copies: map[copyKey]view{}}
	if kernels != nil {
		b.lanes = kernels.Lanes
		b.leaks = findLeaks(g)
		b.fused = map[*graph.Node]bool{}
		if b.homes = findHomes(g, b.lanes); kernels.MultiplyBytes != nil {
			b.grids = int8grid.Grids(g)
		}
	}
	return b
}

func (b *builder) lowerAll(g *graph.Graph) (inputs, outputs []view) {
	for _, v := range g.Inputs {
		inputs = append(inputs, b.denseResult(v))
	}
	b.touch(inputs...)
	for _, n := range g.Nodes {
		b.label = n.String()
		if !b.fused[n] && !b.move(n) && !b.argMax(n) && !b.widen(n) && !b.compute(n) {
			b.reference(n)
		}
		if b.consumes {
			n.Inputs = nil
			b.collect()
		}
	}
	b.label = "the outputs"
	for _, v := range g.Outputs {
		outputs = append(outputs, b.dense(v))
	}
	b.touch(outputs...)
	return inputs, outputs
}

func isEmpty(v value) bool { return v != nil && v.Shape.Count() == 0 }

// compute reports whether the kernels could take a node.
func (b *builder) compute(n *graph.Node) bool {
	if b.kernels == nil || len(n.Outputs) != 1 || slices.ContainsFunc(n.Inputs, isEmpty) || isEmpty(n.Outputs[0]) ||
		n.Outputs[0].Type != tensor.Float32 || n.Input(0) == nil || n.Inputs[0].Type != tensor.Float32 {
		return false
	}
	switch k := n.Kernel.(type) {
	case ops.Conv:
		return b.mayPad(n, k.ChannelAxis(n.Outputs[0].Shape)) && b.conv(n, k)
	case ops.Pool:
		return b.mayPad(n, 1) && b.pool(n, k)
	case ops.Elementwise:
		return b.elementwise(n, k)
	case ops.Reduce:
		return b.reduce(n, k)
	case ops.Resample:
		return b.resample(n, k)
	case ops.Softmax:
		return b.mayPad(n, k.Axis) && b.softmax(n, k)
	case ops.Norm:
		return b.norm(n, k)
	case ops.MatMul:
		b.matMul(n)
	case ops.Attention:
		if k.Cached {
			return false
		}
		b.attention(n, k)
	default:
		return false
	}
	return true
}

// mayPad refuses a large result with so few channels that whole vectors would multiply its memory.
func (b *builder) mayPad(n *graph.Node, axis int) bool {
	const mostWaste = 256 << 20
	v := n.Outputs[0]
	return v.Bytes()/v.Shape[axis]*(b.lanes-v.Shape[axis]) <= mostWaste
}

func (b *builder) reference(n *graph.Node) {
	in, out := make([]view, len(n.Inputs)), make([]view, len(n.Outputs))
	for i, v := range n.Inputs {
		if v != nil && !v.IsResident() {
			in[i] = b.dense(v)
		}
	}
	for i, v := range n.Outputs {
		if !v.IsResident() {
			out[i] = b.denseResult(v)
		}
	}
	b.noteTemporaries(n)
	b.noteResident(n)
	operands, results := ops.Operands(n.Inputs), ops.Operands(n.Outputs)
	k := residentKernel(n, operands)
	b.add(step{serial: func() error { return ops.Execute(k, bind(operands, in), bind(results, out)) }}, slices.Concat(in, out)...)
}

// bind points tensors at dense views.
func bind(tensors []tensor.Tensor, views []view) []tensor.Tensor {
	for i := range views {
		if views[i].buffer != nil {
			tensors[i].Data = unsafe.Slice((*byte)(views[i].at(0)), tensors[i].Bytes())
		}
	}
	return tensors
}

func tensorsOf(values []value, views []view) []tensor.Tensor {
	return bind(ops.Operands(values), views)
}

// add appends a step that uses the given memory.
func (b *builder) add(s step, uses ...view) {
	b.touch(uses...)
	s.label = b.label
	b.program.steps = append(b.program.steps, s)
}

// leastShared is the work, in elements moved or vectors multiplied, below which a second thread costs more than it saves.
const leastShared = 8192

// leastStoppable is the work from which a step takes so long that it must look between its items whether to stop.
const leastStoppable = 1 << 26

func (b *builder) loop(items, work int, task workers.Task, uses ...view) {
	if p, whole := b.program, task; work >= leastStoppable {
		task = func(worker, item int) {
			if !p.stopped() {
				whole(worker, item)
			}
		}
	}
	b.add(step{items: items, task: task, light: work < leastShared}, uses...)
}

func (b *builder) touch(views ...view) {
	now := len(b.program.steps)
	for _, x := range views {
		if x.buffer != nil && !x.constant {
			if x.Last = now; x.First < 0 {
				x.First = now
			}
		}
	}
}

// tableKey holds the sizes and strides of the axes that have more than one element.
type tableKey [tensor.MaxRank][2]int

// table lists offsets, and counts their memory. Layers of one size share it, so it must not be written.
func (b *builder) table(shape tensor.Shape, strides []int) []uint32 {
	var key tableKey
	axes := key[:0]
	for axis, size := range shape {
		if size != 1 {
			axes = append(axes, [2]int{size + 1, strides[axis]})
		}
	}
	if list := b.tables[key]; list != nil {
		return list
	}
	b.take(4 * shape.Count())
	b.program.tableBytes += 4 * shape.Count()
	b.tables[key] = offsets(shape, strides)
	return b.tables[key]
}

// create makes room for elements of the given size, with the axes in that order and the last rounded up to a multiple of unit.
func (b *builder) create(shape tensor.Shape, size int, order []int, unit int) view {
	x, span := view{shape: shape, strides: make([]int, len(shape)), size: size}, size
	for _, axis := range slices.Backward(order) {
		x.strides[axis], span, unit = span, span*arena.RoundUp(shape[axis], unit), 1
	}
	x.buffer = &buffer{Block: arena.Block{Size: arena.RoundUp(span, cacheLine), First: -1}}
	b.buffers = append(b.buffers, x.buffer)
	return x
}

// scratch makes room for a step's own use: that many bytes for each worker, strides[0] apart.
func (b *builder) scratch(bytes int) view {
	return b.create(tensor.Shape{workers.Most(), bytes}, 1, modelOrder(2), cacheLine)
}

func (b *builder) denseResult(v value) view {
	b.views[v] = b.create(v.Shape, v.Type.Size(), modelOrder(len(v.Shape)), 1)
	return b.views[v]
}

// result makes room for floats that a kernel writes in whole vectors along axis, and returns their pitch too.
func (b *builder) result(v value, axis int) (view, int) {
	if h, ok := b.homes[v]; ok && h.axis == axis {
		if _, made := b.views[h.whole]; !made {
			b.result(h.whole, axis)
		}
		b.views[v] = b.views[h.whole].narrow(axis, h.start, v.Shape[axis])
	} else {
		b.views[v] = b.create(v.Shape, 4, lastIs(axis, len(v.Shape)), b.lanes)
	}
	pitch, _ := b.views[v].pitch(axis)
	return b.views[v], pitch
}

func constantView(data unsafe.Pointer, shape tensor.Shape, size int) view {
	strides := shape.Strides()
	for i := range strides {
		strides[i] *= size
	}
	return view{buffer: &buffer{base: data, constant: true}, shape: shape, strides: strides, size: size}
}

// stored returns v as it is. A constant may end with its last element, so it is not for kernels.
func (b *builder) stored(v value) view {
	if _, ok := b.views[v]; !ok {
		v.Data = b.shared(v.Data)
		b.program.constants = append(b.program.constants, v.Data)
		b.views[v] = constantView(pointer(v.Data), v.Shape, v.Type.Size())
	}
	return b.views[v]
}

// once remembers a second form of a value.
func (b *builder) once(v value, form int, make func() view) view {
	key := copyKey{v, form}
	if _, ok := b.copies[key]; !ok {
		b.copies[key] = make()
	}
	return b.copies[key]
}

// plain returns v in its own type.
func (b *builder) plain(v value) view {
	if x := b.stored(v); !x.inBytes() {
		return x
	}
	return b.once(v, asFloats, func() view { return b.fromBytes(b.stored(v)) })
}

// floats returns v for a kernel to read.
func (b *builder) floats(v value) view {
	if !v.IsConstant() {
		return b.plain(v)
	}
	return constantView(b.pack(v, len(v.Data), func(to []byte) { copy(to, v.Data) }), v.Shape, 4)
}

// dense returns v in the model's own order.
func (b *builder) dense(v value) view {
	x, order := b.plain(v), modelOrder(len(v.Shape))
	if x.isDense(order) || isEmpty(v) {
		return x
	}
	return b.once(v, asDense, func() view { return b.rearrange(x, order, 1) })
}

// along returns floats whose vectors lie along axis.
func (b *builder) along(v value, axis int) view {
	if x := b.floats(v); x.liesAlong(axis) {
		return x
	}
	x, _ := b.pixels(v, axis)
	return x
}

// pixels is along with an even pitch, which it returns too.
func (b *builder) pixels(v value, axis int) (view, int) {
	x := b.floats(v)
	if _, even := x.pitch(axis); !even {
		x = b.once(v, axis, func() view { return b.rearrange(x, lastIs(axis, len(v.Shape)), b.lanes) })
	}
	pitch, _ := x.pitch(axis)
	return x, pitch
}
