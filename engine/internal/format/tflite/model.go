package tflite

import (
	"fmt"
	"math"
	"slices"
	"strings"

	flatbuffers "github.com/google/flatbuffers/go"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// model is an open file.
type model struct {
	root     table
	hollow   bool
	builtins []string
	lacking  graph.Unsupported
	// operators counts those translated, and denseBytes what sparse and packed weights have grown to.
	operators, denseBytes int
}

func openModel(data []byte, hollow bool) *model {
	m := &model{root: rootOf(data), hollow: hollow, builtins: strings.Fields(builtinNames)}
	for i := range m.root.count(modelCodes) {
		if m.operatorName(i) == "edgetpu-custom-op" {
			panic(refusal{edgeTPUError{}})
		}
	}
	return m
}

func (m *model) operatorName(index int) string {
	const custom = 32
	code := m.root.item(modelCodes, index, "operator code")
	builtin := max(code.int8(codeNarrow), code.int32(codeWide))
	switch {
	case builtin == custom:
		return code.text(codeCustom)
	case builtin < 0 || builtin >= len(m.builtins):
		return fmt.Sprint("number ", builtin)
	}
	return m.builtins[builtin]
}

// buffer returns the file's own bytes.
func (m *model) buffer(index int) []byte {
	buffer := m.root.item(modelBuffers, index, "buffer")
	offset := buffer.uint64(bufferOffset)
	if offset <= 1 {
		return buffer.vector(bufferData, 1)
	}
	// Newer converters put weights after the FlatBuffer.
	size, length := buffer.uint64(bufferSize), uint64(len(m.root.Bytes))
	need(offset <= length && size <= length-offset, "buffer %d runs past its end", index)
	m.root.spend(int(size))
	return m.root.Bytes[offset:][:size]
}

// declared is what a file says of one tensor.
type declared struct {
	table
	name  string
	typ   tensor.Type
	shape tensor.Shape
	// scales and zeros are empty unless it is quantised, and have one number or one for each position along axis.
	scales []float32
	zeros  []int64
	axis   int
}

func declare(t table) *declared {
	d := &declared{table: t, name: t.text(tensorName), shape: t.ints(tensorShape)}
	err := d.shape.Check()
	need(err == nil, "tensor %.80q: %v", d.name, err)
	code := t.int8(tensorType)
	support(code >= 0 && code < len(elementTypes), "TFLite's element type %d", code)
	d.typ = elementTypes[code]
	if !d.typ.IsFloat() && d.typ != tensor.Bool {
		d.readQuantization(t.child(tensorQuantization))
	}
	return d
}

func (d *declared) readQuantization(q table) {
	support(q.int8(quantizationDetails) == 0, "TFLite weights that are quantised in blocks")
	scales := q.floats(quantizationScales)
	if len(scales) == 0 || len(scales) == 1 && scales[0] == 0 {
		return
	}
	isUsable := func(scale float32) bool { return scale >= 0 && scale <= math.MaxFloat32 }
	need(!slices.ContainsFunc(scales, func(scale float32) bool { return !isUsable(scale) }), "tensor %.80q has a negative or infinite scale", d.name)
	d.scales = scales
	d.zeros = list(q, quantizationZeros, 8, flatbuffers.GetInt64)
	if len(d.zeros) <= 1 {
		d.zeros = slices.Repeat(append(d.zeros, 0)[:1], len(scales))
	}
	need(len(d.zeros) == len(scales), "tensor %.80q has %d scales and %d zero points", d.name, len(scales), len(d.zeros))
	if len(scales) == 1 {
		return
	}
	// A depthwise layer's bias may name the axis of its weights.
	d.axis = min(q.int32(quantizationAxis), len(d.shape)-1)
	need(d.axis >= 0 && d.shape[d.axis] == len(scales), "tensor %.80q has %d scales for the shape %v", d.name, len(scales), d.shape)
}

// openShape is the shape with the sizes that the model leaves to its caller marked.
func (d *declared) openShape() tensor.Shape {
	shape := slices.Clone(d.shape)
	signature := d.ints(tensorSignature)
	for axis := range min(len(signature), len(shape)) {
		if signature[axis] < 0 {
			shape[axis] = tensor.Open
		}
	}
	return shape
}

// content returns a constant's elements, or reports that the tensor is none.
func (m *model) content(d *declared) (t tensor.Tensor, isConstant bool) {
	support(d.int32(tensorExternal) == 0, "TFLite weights that are kept in another file")
	var data []byte
	if index := d.int32(tensorBuffer); index != 0 {
		data = m.buffer(index)
	}
	sparsity := d.child(tensorSparsity)
	if len(data) == 0 && d.shape.Count() > 0 && !sparsity.exists() {
		return t, false
	}
	t = tensor.Tensor{Type: d.typ, Shape: d.shape}
	if d.typ == int4 {
		t.Type = tensor.Int8
		data = unpackNibbles(data, d.shape.Count())
	}
	support(t.Type.Size() > 0, "TFLite's %s tensors", d.typ)
	need(len(data) >= t.Bytes() || sparsity.exists(), "tensor %.80q has %d bytes, but %s%v takes %d", d.name, len(data), t.Type, t.Shape, t.Bytes())
	switch {
	case m.hollow && t.Bytes() >= tensor.LeastHollow:
		t.Data = tensor.Hollow(t.Bytes(), t.Type.Size() == 1)
	case sparsity.exists():
		t.Data = m.densify(t, data, sparsity)
	default:
		t.Data = tensor.Alloc(t.Bytes())
		copy(t.Data, data)
	}
	return t, true
}

func unpackNibbles(packed []byte, count int) []byte {
	unpacked := make([]byte, min(count, 2*len(packed)))
	for i := range unpacked {
		nibble := packed[i/2] >> (i % 2 * 4)
		unpacked[i] = byte(int8(nibble<<4) >> 4)
	}
	return unpacked
}
