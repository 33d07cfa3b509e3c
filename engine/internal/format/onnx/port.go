package onnx

import (
	"errors"
	"fmt"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// readPort reads the declaration of an input or output. Its Shape is nil if none is declared.
// A body's ports need no type either.
func readPort(message []byte, inBody bool) (*graph.Value, error) {
	v := &graph.Value{}
	var declared []byte
	err := walk(message, func(f field) error {
		switch f.number {
		case 1:
			v.Name = string(f.bytes)
		case 2:
			declared = f.bytes
		}
		return nil
	})
	if err != nil {
		return v, err
	}
	if v.Name == "" {
		return v, errors.New("an input or output has no name")
	}
	return v, walk(declared, func(f field) error {
		switch f.number {
		case 1:
			return readTensorType(f.bytes, v, inBody)
		case 4, 5, 8, 9:
			return graph.Unsupportedf("%q, which is a sequence, map, optional or sparse value", v.Name)
		}
		return nil
	})
}

func readTensorType(message []byte, v *graph.Value, inBody bool) error {
	code := 0
	err := walk(message, func(f field) error {
		switch f.number {
		case 1:
			code = int(f.bits)
		case 2:
			v.Shape = tensor.Shape{}
			return walk(f.bytes, func(dim field) error { return readSize(dim.bytes, v) })
		}
		return nil
	})
	if err != nil {
		return err
	}
	v.Type = tensor.TypeForONNX(code)
	if v.Type == "" && (code != 0 || !inBody) {
		return unsupportedType(code)
	}
	return nil
}

func readSize(message []byte, v *graph.Value) error {
	if len(v.Shape) == tensor.MaxRank {
		return fmt.Errorf("%q has more than %d axes", v.Name, tensor.MaxRank)
	}
	size := tensor.Open
	err := walk(message, func(f field) error {
		if f.number == 1 && int(f.bits) >= 0 {
			size = int(f.bits)
		}
		return nil
	})
	v.Shape = append(v.Shape, size)
	return err
}
