package onnx

import (
	"cmp"
	"fmt"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

const maxNodeFields = 10_000

func (r *reader) readNode(message []byte) error {
	n := &graph.Node{Opset: r.opset, Attrs: graph.Attrs{}}
	var domain string
	var inputs []string
	fields := 0
	err := walk(message, func(f field) error {
		if fields++; fields > maxNodeFields {
			return fmt.Errorf("a node has more than %d inputs, outputs and attributes", maxNodeFields)
		}
		switch f.number {
		case 1:
			inputs = append(inputs, string(f.bytes))
		case 2:
			n.Outputs = append(n.Outputs, &graph.Value{Name: string(f.bytes)})
		case 3:
			n.Name = string(f.bytes)
		case 4:
			n.Op = string(f.bytes)
		case 5:
			return r.lacking.Collect(r.readAttribute(f.bytes, n.Attrs))
		case 7:
			domain = string(f.bytes)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if !isStandard(domain) {
		n.Op = domain + "." + n.Op
	}
	if n.Op == "" || len(n.Outputs) == 0 {
		return fmt.Errorf("node %q has no operator or no output", n.Name)
	}
	for _, name := range inputs {
		v := r.find(name)
		if v == nil && name != "" {
			return fmt.Errorf("%v reads %q, which no earlier node makes", n, name)
		}
		n.Inputs = append(n.Inputs, v)
	}
	if err := r.readBodies(n); err != nil {
		return err
	}
	if literal, ok := n.Attrs["value"].(tensor.Tensor); ok && n.Op == "Constant" && r.outer != nil && literal.Data != nil {
		return r.define(r.hoist(&graph.Value{Name: n.Outputs[0].Name, Tensor: literal}))
	}
	for _, v := range n.Outputs {
		err = cmp.Or(err, r.define(v))
	}
	r.graph.Nodes = append(r.graph.Nodes, n)
	return err
}

func (r *reader) readAttribute(message []byte, attrs graph.Attrs) error {
	var (
		name   string
		kind   uint64
		float  float32
		number int
		text   string
		body   []byte
		floats = []float32{}
		ints   = []int{}
		texts  []string
	)
	err := walk(message, func(f field) error {
		switch f.number {
		case 1:
			name = string(f.bytes)
		case 2:
			float = toFloat(f.bits)
		case 3:
			number = int(f.bits)
		case 4:
			text = string(f.bytes)
		case 5, 6:
			body = f.bytes
		case 7:
			return appendNumbers(&floats, f, protowire.Fixed32Type, toFloat)
		case 8:
			return appendInts(&ints, f)
		case 9:
			texts = append(texts, string(f.bytes))
		case 20:
			kind = f.bits
		}
		return nil
	})
	if err != nil {
		return err
	}
	switch kind {
	case 0:
		return fmt.Errorf("attribute %q has no type", name)
	case 1:
		attrs[name] = float
	case 2:
		attrs[name] = number
	case 3:
		attrs[name] = text
	case 4:
		v, err := readTensor(body, &r.external)
		attrs[name] = v.Tensor
		return err
	case 5:
		attrs[name] = encodedBody(body)
	case 6:
		attrs[name] = floats
	case 7:
		attrs[name] = ints
	case 8:
		attrs[name] = texts
	default:
		attrs[name] = nil // sparse tensors and the like: no supported operator takes them
	}
	return nil
}

func toFloat(bits uint64) float32 { return math.Float32frombits(uint32(bits)) }
