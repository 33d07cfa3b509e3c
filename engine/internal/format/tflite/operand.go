package tflite

import (
	"fmt"
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

type (
	value = *graph.Value
	attrs = graph.Attrs
)

// opset is the version of ONNX whose operators the reader writes.
const opset = 21

// operand is a tensor of the file, as a value of the graph.
//
// TFLite's images have their channels last, and ONNX's have them second. An operand keeps whichever order it
// was made in until a reader needs another, so that a layer and what follows it stay neighbours, and can be fused.
type operand struct {
	value value
	// order gives the file's axis for each of the value's.
	order []int
	// typ is the value's, and so float32 for a tensor that the file quantises.
	typ tensor.Type
	// grid is set if the value is known to lie on one.
	grid grid
}

func ownOrder(rank int) []int {
	order := make([]int, rank)
	for axis := range order {
		order[axis] = axis
	}
	return order
}

// channelsFirst is the order of an image of that many axes, as ONNX has it.
func channelsFirst(rank int) []int { return slices.Insert(ownOrder(rank-1), 1, rank-1) }

func (x operand) rank() int { return len(x.order) }

// axis returns the value's axis for one of the file's, which may count from the end.
func (x operand) axis(given int) int {
	need(given >= -x.rank() && given < x.rank(), "axis %d is outside a tensor of %d axes", given, x.rank())
	return slices.Index(x.order, (given+x.rank())%x.rank())
}

// moved returns an operand whose elements are some of x's, in the same order of axes.
func (x operand) moved(v value) operand {
	x.value = v
	return x
}

// computed returns an operand of new numbers, of x's type and order of axes.
func (x operand) computed(v value) operand {
	x.grid = grid{}
	return x.moved(v)
}

// ranked returns x for a value that has that many axes, in the file's own order.
func (x operand) ranked(rank int) operand {
	need(rank >= 0 && rank <= tensor.MaxRank, "a tensor has %d axes", rank)
	x.order = ownOrder(rank)
	return x
}

// without returns x for a value that has lost some of its axes.
func (x operand) without(axes ...int) operand {
	var kept []int
	for axis, own := range x.order {
		if !slices.Contains(axes, axis) {
			kept = append(kept, own)
		}
	}
	sorted := slices.Sorted(slices.Values(kept))
	x.order = make([]int, len(kept))
	for axis, own := range kept {
		x.order[axis] = slices.Index(sorted, own)
	}
	return x
}

// builder collects the nodes of one graph.
type builder struct {
	nodes      []*graph.Node
	label      string // names the nodes, after the file's tensor that they lead to
	transposes map[transposeKey]value
}

type transposeKey struct {
	value value
	perm  string
}

func (b *builder) emit(op string, settings attrs, inputs ...value) value {
	return b.emitMany(op, 1, settings, inputs...).Outputs[0]
}

func (b *builder) emitMany(op string, outputs int, settings attrs, inputs ...value) *graph.Node {
	n := &graph.Node{Name: b.label, Op: op, Opset: opset, Attrs: settings, Inputs: inputs}
	for range outputs {
		n.Outputs = append(n.Outputs, &graph.Value{Name: b.label})
	}
	b.nodes = append(b.nodes, n)
	return n
}

// emitBuiltin adds one of the engine's own operators.
func (b *builder) emitBuiltin(op string, outputs int, settings attrs, inputs ...value) []value {
	n := b.emitMany(op, outputs, settings, inputs...)
	n.Builtin = true
	return n.Outputs
}

func (b *builder) literal(t tensor.Tensor) value { return &graph.Value{Name: b.label, Tensor: t} }

func (b *builder) scalar(t tensor.Type, number float64) value {
	return b.literal(tensor.Of(tensor.Float64, nil, number).As(t))
}

func (b *builder) integers(numbers ...int) value {
	t := tensor.New(tensor.Int64, tensor.Shape{len(numbers)})
	for i, number := range numbers {
		t.Int64s()[i] = int64(number)
	}
	return b.literal(t)
}

func (b *builder) cast(v value, to tensor.Type) value {
	support(to.Size() > 0, "TFLite's %s tensors", to)
	return b.emit("Cast", attrs{"to": to.ONNX()}, v)
}

func (b *builder) reshape(v value, shape ...int) value {
	return b.emit("Reshape", nil, v, b.integers(shape...))
}

// arrange returns x with its axes in the given order.
func (b *builder) arrange(x operand, order []int) operand {
	need(len(order) == x.rank(), "%.80q has %d axes, where %d are needed", x.value.Name, x.rank(), len(order))
	if slices.Equal(order, x.order) {
		return x
	}
	perm := make([]int, len(order))
	for axis, own := range order {
		perm[axis] = x.axis(own)
	}
	key := transposeKey{x.value, fmt.Sprint(perm)}
	if b.transposes[key] == nil {
		b.transposes[key] = b.emit("Transpose", attrs{"perm": perm}, x.value)
	}
	x.order = order
	return x.moved(b.transposes[key])
}

// plain returns x in the file's own order.
func (b *builder) plain(x operand) operand { return b.arrange(x, ownOrder(x.rank())) }

// align puts operands in one order of axes, in which they broadcast as they do in the file's. It returns the one that leads.
func (b *builder) align(operands ...operand) (lead operand, values []value) {
	lead = operands[0]
	for _, x := range operands[1:] {
		if x.rank() > lead.rank() || x.rank() == lead.rank() && slices.IsSorted(lead.order) {
			lead = x
		}
	}
	for _, x := range operands {
		missing := lead.rank() - x.rank()
		if missing > 0 && x.rank() > 0 {
			x = x.moved(b.emit("Unsqueeze", nil, b.plain(x).value, b.integers(ownOrder(missing)...))).ranked(lead.rank())
		}
		if x.rank() > 0 {
			x = b.arrange(x, lead.order)
		}
		values = append(values, x.value)
	}
	return lead, values
}
