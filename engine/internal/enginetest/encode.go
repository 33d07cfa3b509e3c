package enginetest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// Message builds a protobuf message field by field.
type Message []byte

// Int adds a varint field.
func (m Message) Int(number protowire.Number, v int) Message {
	return protowire.AppendVarint(protowire.AppendTag(m, number, protowire.VarintType), uint64(v))
}

// Bytes adds a nested message or raw bytes.
func (m Message) Bytes(number protowire.Number, v []byte) Message {
	return protowire.AppendBytes(protowire.AppendTag(m, number, protowire.BytesType), v)
}

// Text adds a string.
func (m Message) Text(number protowire.Number, v string) Message { return m.Bytes(number, []byte(v)) }

// ONNX encodes the model at opset 13.
func (m *Model) ONNX() []byte {
	var body Message
	stored := map[*graph.Value]bool{}
	store := func(values []*graph.Value) {
		for _, v := range values {
			if v != nil && v.IsConstant() && !stored[v] {
				body, stored[v] = body.Bytes(5, TensorHeader(v.Name, v.Type, v.Shape).Bytes(9, v.Data)), true
			}
		}
	}
	for _, n := range m.Nodes {
		store(n.Inputs)
		body = body.Bytes(1, encodeNode(n))
	}
	store(m.Outputs)
	for _, v := range m.Inputs {
		body = body.Bytes(11, encodePort(v))
	}
	for _, v := range m.Outputs {
		body = body.Bytes(12, encodePort(v))
	}
	return ModelOf(body)
}

// ModelOf wraps an encoded graph.
func ModelOf(body Message) []byte {
	return Message{}.Int(1, 8).Bytes(7, body).Bytes(8, Message{}.Int(2, 13))
}

// File writes the model to a temporary file and returns its path.
func (m *Model) File(t testing.TB) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "model.onnx")
	if err := os.WriteFile(path, m.ONNX(), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func typeCode(t tensor.Type) int {
	for code := 1; code < 16; code++ {
		if t != "" && tensor.TypeForONNX(code) == t {
			return code
		}
	}
	return 1
}

// TensorHeader encodes a tensor without its content.
func TensorHeader(name string, t tensor.Type, shape tensor.Shape) Message {
	m := Message{}.Text(8, name).Int(2, typeCode(t))
	for _, size := range shape {
		m = m.Int(1, size)
	}
	return m
}

func encodePort(v *graph.Value) Message {
	var sizes Message
	for _, size := range v.Shape {
		if size == tensor.Open {
			sizes = sizes.Bytes(1, Message{}.Text(2, "n"))
		} else {
			sizes = sizes.Bytes(1, Message{}.Int(1, size))
		}
	}
	return Message{}.Text(1, v.Name).Bytes(2, Message{}.Bytes(1, Message{}.Int(1, typeCode(v.Type)).Bytes(2, sizes)))
}

func encodeNode(n *graph.Node) Message {
	m := Message{}.Text(4, n.Op).Text(2, n.Outputs[0].Name)
	for _, v := range n.Inputs {
		m = m.Text(1, cmp.Or(v, &graph.Value{}).Name)
	}
	for _, name := range slices.Sorted(maps.Keys(n.Attrs)) {
		a := Message{}.Text(1, name)
		switch v := n.Attrs[name].(type) {
		case float32:
			a = protowire.AppendFixed32(protowire.AppendTag(a.Int(20, 1), 2, protowire.Fixed32Type), math.Float32bits(v))
		case int:
			a = a.Int(20, 2).Int(3, v)
		case string:
			a = a.Int(20, 3).Text(4, v)
		case []int:
			a = a.Int(20, 7)
			for _, item := range v {
				a = a.Int(8, item)
			}
		}
		m = m.Bytes(5, a)
	}
	return m
}

// WriteCase stores the model and its inputs as ONNX's own cases are stored.
func (m *Model) WriteCase(dir string) error {
	err := errors.Join(os.MkdirAll(filepath.Join(dir, "test_data_set_0"), 0o700), os.WriteFile(filepath.Join(dir, "model.onnx"), m.ONNX(), 0o600))
	for i, t := range m.Feed {
		err = errors.Join(err, os.WriteFile(fmt.Sprintf("%s/test_data_set_0/input_%d.pb", dir, i), TensorHeader("", t.Type, t.Shape).Bytes(9, t.Data), 0o600))
	}
	return err
}
