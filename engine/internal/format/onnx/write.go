package onnx

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// leastIR is the first version of the format that goes with opset 13.
const leastIR = 7

type message []byte

func (m message) number(field protowire.Number, v int) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(v))
}

func (m message) float(field protowire.Number, v float32) message {
	return protowire.AppendFixed32(protowire.AppendTag(m, field, protowire.Fixed32Type), math.Float32bits(v))
}

// opening starts a field whose content follows.
func (m message) opening(field protowire.Number, size int) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.BytesType), uint64(size))
}

func (m message) bytes(field protowire.Number, v []byte) message {
	return append(m.opening(field, len(v)), v...)
}

func (m message) text(field protowire.Number, v string) message { return m.bytes(field, []byte(v)) }

// Write stores a graph as it was read or rewritten, before its shapes were resolved, in one file.
// Values need no names: it makes them unique, and leaves those of inputs and outputs alone.
func Write(to io.Writer, g *graph.Graph, around Envelope) error {
	encoder := writer{names: map[*graph.Value]string{nil: ""}, taken: map[string]int{}}
	for _, v := range slices.Concat(g.Inputs, g.Outputs) {
		encoder.name(v)
	}
	body, err := encoder.encodeGraph(g, around)
	if err != nil {
		return err
	}
	// The weights go out from where they are, so that they are never in memory twice.
	parts, size := [][]byte{body}, len(body)
	for _, v := range g.Reads() {
		if v.IsConstant() {
			head := tensorHead(encoder.name(v), v.Tensor)
			head = append(message{}.opening(5, len(head)+len(v.Data)), head...)
			parts, size = append(parts, head, v.Data), size+len(head)+len(v.Data)
		}
	}
	head := append(message{}.number(1, max(around.version, leastIR)).text(2, "edged"), around.kept...)
	head = head.bytes(8, message{}.text(1, "").number(2, cmp.Or(encoder.opset, 13))).opening(7, size)
	if len(head)+size >= MaxFileBytes {
		return errors.New("it would be larger than ONNX's limit of 2 GiB")
	}
	w := bufio.NewWriter(to) // which keeps its first error for Flush
	for _, part := range append([][]byte{head}, parts...) {
		_, _ = w.Write(part)
	}
	return w.Flush()
}

// writer gives each value a name that no other has, in any body.
type writer struct {
	names map[*graph.Value]string
	taken map[string]int
	opset int
}

func (w *writer) name(v *graph.Value) string {
	if name, named := w.names[v]; named {
		return name
	}
	stem := cmp.Or(v.Name, "v")
	name := stem
	for w.taken[name] > 0 {
		w.taken[stem]++
		name = fmt.Sprint(stem, "_", w.taken[stem])
	}
	w.names[v] = name
	w.taken[name] = 1
	return name
}

// encodeGraph leaves out the weights.
func (w *writer) encodeGraph(g *graph.Graph, around Envelope) (message, error) {
	m := message{}.text(2, "main")
	for _, n := range g.Nodes {
		encoded, err := w.encodeNode(n)
		if err != nil {
			return nil, err
		}
		m = m.bytes(1, encoded)
		w.opset = max(w.opset, n.Opset)
	}
	for _, v := range g.Inputs {
		m = m.bytes(11, around.encodePort(w.name(v), v))
	}
	for _, v := range g.Outputs {
		m = m.bytes(12, around.encodePort(w.name(v), v))
	}
	return m, nil
}

// tensorHead is a TensorProto but for its content, which must follow.
func tensorHead(name string, t tensor.Tensor) (m message) {
	for _, size := range t.Shape {
		m = m.number(1, size)
	}
	return m.number(2, t.Type.ONNX()).text(8, name).opening(9, len(t.Data))
}

func (e Envelope) encodePort(name string, v *graph.Value) message {
	if v.Type == "" { // as in a body
		return message{}.text(1, name)
	}
	var sizes message
	for axis, size := range v.Shape {
		var dimension message
		if size != tensor.Open {
			dimension = dimension.number(1, size)
		} else if name := e.sizeNames[portAxis{v.Name, axis}]; name != "" {
			dimension = dimension.text(2, name)
		}
		sizes = sizes.bytes(1, dimension)
	}
	kind := message{}.number(1, v.Type.ONNX())
	if v.Shape != nil {
		kind = kind.bytes(2, sizes)
	}
	return message{}.text(1, name).bytes(2, message{}.bytes(1, kind))
}

func (w *writer) encodeNode(n *graph.Node) (m message, err error) {
	for _, v := range n.OwnInputs() {
		m = m.text(1, w.name(v))
	}
	for _, v := range n.Outputs {
		m = m.text(2, w.name(v))
	}
	dot := strings.LastIndexByte(n.Op, '.')
	if m = m.text(4, n.Op[dot+1:]); dot >= 0 {
		m = m.text(7, n.Op[:dot])
	}
	for _, name := range slices.Sorted(maps.Keys(n.Attrs)) {
		encoded := encodeAttribute(message{}.text(1, name), n.Attrs[name])
		if encoded == nil {
			return nil, fmt.Errorf("the attribute %q of %v is of a kind that cannot be written", name, n)
		}
		m = m.bytes(5, encoded)
	}
	for i, body := range n.Bodies {
		encoded, err := w.encodeBody(n, body)
		if err != nil {
			return nil, err
		}
		m = m.bytes(5, message{}.text(1, bodyAttributes[n.Op][i]).number(20, 5).bytes(6, encoded))
	}
	return m, nil
}

func encodeAttribute(m message, value any) message {
	const kind = 20
	switch v := value.(type) {
	case float32:
		return m.number(kind, 1).float(2, v)
	case int:
		return m.number(kind, 2).number(3, v)
	case string:
		return m.number(kind, 3).text(4, v)
	case tensor.Tensor:
		return m.number(kind, 4).bytes(5, append(tensorHead("", v), v.Data...))
	case []float32:
		return repeated(m.number(kind, 6), 7, v, message.float)
	case []int:
		return repeated(m.number(kind, 7), 8, v, message.number)
	case []string:
		return repeated(m.number(kind, 8), 9, v, message.text)
	}
	return nil
}

func repeated[T any](m message, field protowire.Number, items []T, add func(message, protowire.Number, T) message) message {
	for _, item := range items {
		m = add(m, field, item)
	}
	return m
}
