package dispatch

import (
	"slices"

	"edged/engine/internal/arena"
	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

// A value is held in one or both of two layouts, converted on first need.
//
// Planar is the model's own order, in fp32. Inputs, outputs and the arithmetic
// of a detector's head stay in it, where fp16 would cost box coordinates their precision.
//
// Packed moves axis 1, the channels, last and pads it to whole loads, in fp16 if
// the target says so. Padding meets only zero weights, so it must be finite:
// every kernel that writes a packed tensor writes its padding too.

// operand is a buffer with the way to walk it, in elements.
type operand struct {
	buffer  *Buffer
	packed  bool
	offset  int
	strides []int // one for each of the value's own axes
}

func (b *builder) paddedChannels(channels int) int {
	if b.Matrix != nil {
		return arena.RoundUp(channels, 8)
	}
	return arena.RoundUp(channels, 4)
}

func (b *builder) packedType() tensor.Type {
	if b.Half {
		return tensor.Float16
	}
	return tensor.Float32
}

func planarOperand(buffer *Buffer, shape tensor.Shape) operand {
	return operand{buffer: buffer, strides: shape.Strides()}
}

func (b *builder) packedShape(shape tensor.Shape) tensor.Shape {
	return slices.Concat(shape[:1], shape[2:], tensor.Shape{b.paddedChannels(shape[1])})
}

func (b *builder) packedOperand(buffer *Buffer, shape tensor.Shape) operand {
	strides := b.packedShape(shape).Strides()
	return operand{buffer: buffer, packed: true, strides: slices.Insert(strides[:len(strides)-1], 1, 1)}
}

// create makes room for v in one layout.
func (b *builder) create(v *graph.Value, packed bool) operand {
	if packed {
		b.packed[v] = b.newBuffer(b.packedShape(v.Shape).Count() * b.packedType().Size())
		return b.packedOperand(b.packed[v], v.Shape)
	}
	b.planar[v] = b.newBuffer(v.Bytes())
	return planarOperand(b.planar[v], v.Shape)
}

// operand returns v in a layout that it already has; planar if it has both, as that may be more exact.
func (b *builder) operand(v *graph.Value) operand {
	if v.IsConstant() && b.planar[v] == nil {
		b.planar[v] = b.constant(v.Data)
	}
	if b.planar[v] != nil {
		return planarOperand(b.planar[v], v.Shape)
	}
	return b.packedOperand(b.packed[v], v.Shape)
}

// onlyPacked reports whether v comes from a kernel that works channels last.
func (b *builder) onlyPacked(v *graph.Value) bool { return b.packed[v] != nil && b.planar[v] == nil }

func (b *builder) asPlanar(v *graph.Value) *Buffer {
	if source := b.operand(v); source.packed {
		b.copy(v.Shape, b.create(v, false), source)
	}
	return b.planar[v]
}

func (b *builder) asPacked(v *graph.Value) *Buffer {
	if b.packed[v] == nil {
		source := b.operand(v)
		b.copy(v.Shape, b.create(v, true), source)
	}
	return b.packed[v]
}

// download arranges for v to end where the host can read it.
func (b *builder) download(v *graph.Value) *Buffer {
	if v.IsConstant() {
		return nil
	}
	buffer := b.asPlanar(v)
	// Host memory is slow for a GPU to read, so what other steps still need is copied instead.
	if buffer.Heap == Upload || buffer.Last >= buffer.readyAt {
		source := b.operand(v)
		buffer = b.newBuffer(v.Bytes())
		b.copy(v.Shape, planarOperand(buffer, v.Shape), source)
	}
	buffer.Heap = Download
	return buffer
}

func (b *builder) view(n *graph.Node) {
	x, y := n.Inputs[0], n.Outputs[0]
	if b.onlyPacked(x) && len(y.Shape) >= 2 && y.Shape[:2].Equal(x.Shape[:2]) {
		b.packed[y] = b.packed[x]
		return
	}
	b.planar[y] = b.asPlanar(x)
}

func (b *builder) strided(n *graph.Node, k ops.Strided) {
	source := b.operand(n.Inputs[0])
	source.offset, source.strides = k.Source(source.strides)
	b.copy(n.Outputs[0].Shape, b.create(n.Outputs[0], false), source)
}

func (b *builder) concat(n *graph.Node, k ops.Concat) {
	// Packed tensors are written in whole loads, so a join of channels must fall between them.
	packed := slices.ContainsFunc(n.Inputs, b.onlyPacked)
	if packed && k.Axis == 1 {
		packed = !slices.ContainsFunc(n.Inputs[:len(n.Inputs)-1], func(v *graph.Value) bool {
			return b.paddedChannels(v.Shape[1]) != v.Shape[1]
		})
	}
	result := b.create(n.Outputs[0], packed)
	for _, v := range n.Inputs {
		b.copy(v.Shape, result, b.operand(v))
		result.offset += v.Shape[k.Axis] * result.strides[k.Axis]
	}
}
