// Package onnx reads ONNX files into graphs. Field numbers are those of onnx.proto.
package onnx

import (
	"cmp"
	"errors"
	"fmt"

	"edged/engine/internal/graph"
)

const (
	// MaxFileBytes is protobuf's own limit; larger models keep their weights in other files.
	MaxFileBytes = 2 << 30
	maxRecords   = 100_000 // nodes, weights, inputs and outputs together, with those of bodies
)

// Read parses a model whose external weights, if any, are in dir. Where the
// model holds unsupported things, it returns both what could be read and a
// graph.Unsupported, so that the caller can complete the list.
func Read(data []byte, dir string) (*graph.Graph, error) { return read(data, external{dir: dir}) }

func read(data []byte, files external) (*graph.Graph, error) {
	if len(data) == 0 {
		return nil, errors.New("the file is empty: copy or export the model again")
	}
	r := reader{scope: &scope{values: map[string]*graph.Value{}}, external: files}
	err := r.readModel(data)
	switch {
	case errors.Is(err, errCutShort):
		return nil, fmt.Errorf("truncated, or not an ONNX model: %w; copy or export it again", err)
	case errors.As(err, &externalError{}):
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("not a valid ONNX model: %w; export it again", err)
	}
	return &r.graph, r.lacking.Err()
}

type reader struct {
	*scope
	opset    int
	records  int
	external external
	lacking  graph.Unsupported
}

func (r *reader) readModel(data []byte) error {
	var body []byte
	hasOpset := false
	err := walk(data, func(f field) error {
		switch f.number {
		case 7:
			body = f.bytes
		case 8:
			hasOpset = true
			return r.readOpset(f.bytes)
		}
		return nil
	})
	switch {
	case err != nil:
		return err
	case body == nil:
		return errors.New("it has no graph, so it may be truncated")
	case !hasOpset:
		return errors.New("it names no operator set, so it may be truncated")
	}
	return r.readGraph(body)
}

func (r *reader) readOpset(message []byte) error {
	var domain string
	var version int
	err := walk(message, func(f field) error {
		switch f.number {
		case 1:
			domain = string(f.bytes)
		case 2:
			version = int(f.bits)
		}
		return nil
	})
	if isStandard(domain) {
		r.opset = version
	}
	return err
}

func isStandard(domain string) bool { return domain == "" || domain == "ai.onnx" }

func (r *reader) readGraph(message []byte) error {
	// Each kind of record refers only to those before it in this list.
	kinds := []struct {
		number  int
		read    func([]byte) error
		records [][]byte
	}{
		{number: 5, read: r.readWeight},
		{number: 15, read: r.readSparseWeight},
		{number: 11, read: r.readInput},
		{number: 1, read: r.readNode},
		{number: 12, read: r.readOutput},
	}
	err := walk(message, func(f field) error {
		for i := range kinds {
			if kinds[i].number == int(f.number) {
				kinds[i].records = append(kinds[i].records, f.bytes)
				r.records++
			}
		}
		if r.records > maxRecords {
			return fmt.Errorf("it has more than %d nodes and tensors", maxRecords)
		}
		return nil
	})
	for _, kind := range kinds {
		for _, record := range kind.records {
			if err != nil {
				return err
			}
			err = r.lacking.Collect(kind.read(record))
		}
	}
	if err == nil && len(r.graph.Outputs) == 0 {
		return errors.New("it has no outputs")
	}
	return err
}

func (r *reader) define(v *graph.Value) error {
	if r.values[v.Name] != nil {
		return fmt.Errorf("%q is defined twice", v.Name)
	}
	if v.Name != "" {
		r.values[v.Name] = v
	}
	return nil
}

func (r *reader) readWeight(message []byte) error {
	v, err := readTensor(message, &r.external)
	// An unsupported weight is still defined, so that reading can go on.
	return cmp.Or(r.define(r.hoist(v)), err)
}

func (r *reader) readSparseWeight(message []byte) error {
	err := walk(message, func(f field) error {
		if f.number == 1 {
			return r.readWeight(f.bytes)
		}
		return nil
	})
	return cmp.Or(err, graph.Unsupportedf("sparse weights"))
}

func (r *reader) readInput(message []byte) error {
	v, err := readPort(message, r.outer != nil)
	if r.values[v.Name] != nil {
		return nil // older exporters list the weights as inputs too
	}
	if err == nil && v.Shape == nil && r.outer == nil {
		err = graph.Unsupportedf("input %q with no declared shape", v.Name)
	}
	r.graph.Inputs = append(r.graph.Inputs, v)
	return cmp.Or(r.define(v), err)
}

func (r *reader) readOutput(message []byte) error {
	port, err := readPort(message, r.outer != nil)
	v := r.find(port.Name)
	if v == nil {
		return fmt.Errorf("no node makes the output %q", port.Name)
	}
	if v.Type == "" {
		v.Tensor = port.Tensor // a declaration, which shape inference replaces
	}
	r.graph.Outputs = append(r.graph.Outputs, v)
	return err
}
