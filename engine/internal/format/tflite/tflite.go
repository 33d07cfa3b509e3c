// Package tflite reads TensorFlow Lite files into the operators that ONNX names.
//
// A quantised tensor becomes the float32 numbers that it stands for, rounded to its steps after each operator.
// The back ends find the integers in those again, as they do in a quantised ONNX model.
package tflite

import (
	"errors"
	"fmt"
	"slices"

	"edged/engine/internal/format/mapfile"
	"edged/engine/internal/graph"
)

// Limits on a file.
const (
	// MaxFileBytes is the FlatBuffers format's own limit.
	MaxFileBytes = 2 << 30
	// MaxOperators counts each subgraph as often as it is called.
	MaxOperators = 100_000
	// MaxDepth bounds subgraphs that call others.
	MaxDepth = 16
)

// Matches reports whether a file starts as a TFLite model does: with a FlatBuffer's small offset, and then its identifier.
func Matches(head []byte) bool { return len(head) >= 8 && string(head[2:8]) == "\x00\x00TFL3" }

// ReadFile reads the model at path.
func ReadFile(path string) (*graph.Graph, error) {
	return mapfile.Read(path, func(data []byte) (*graph.Graph, error) { return read(data, false) })
}

// ReadHollow is ReadFile with tensor.Hollow in place of the weights.
func ReadHollow(path string) (*graph.Graph, error) {
	return mapfile.Read(path, func(data []byte) (*graph.Graph, error) { return read(data, true) })
}

// IsFloat reports that nothing in the model at path is quantised. It is false for a file that cannot be read.
func IsFloat(path string) bool {
	g, err := ReadHollow(path)
	return err == nil && !slices.ContainsFunc(g.AllNodes(), func(n *graph.Node) bool { return n.Op == "DequantizeLinear" })
}

func read(data []byte, hollow bool) (_ *graph.Graph, err error) {
	defer catch(&err)
	if len(data) > MaxFileBytes {
		return nil, errors.New("larger than the limit of 2 GiB on a TFLite file: use the model's ONNX export")
	}
	m := openModel(data, hollow)
	g := translate(m)
	if err := m.lacking.Err(); err != nil {
		return nil, err
	}
	return g, nil
}

// refusal unwinds the reader, every step of which can meet a damaged file.
type refusal struct{ error }

func catch(err *error) {
	switch thrown := recover().(type) {
	case nil:
	case refusal:
		*err = thrown.error
	default:
		panic(thrown)
	}
}

// need refuses a file that is not valid.
func need(holds bool, format string, args ...any) {
	if !holds {
		panic(refusal{fmt.Errorf("the TFLite file is cut short or garbled (%s): copy or download it again", fmt.Sprintf(format, args...))})
	}
}

// support refuses a valid file that edged cannot run.
func support(holds bool, format string, args ...any) {
	if !holds {
		panic(refusal{graph.Unsupportedf(format, args...)})
	}
}

// edgeTPUError matches errors.ErrUnsupported.
type edgeTPUError struct{}

func (edgeTPUError) Error() string {
	return "the model was compiled for a Coral Edge TPU, and only that chip can run it: " +
		"use the file that edgetpu_compiler was given, which usually has the same name without _edgetpu"
}

func (edgeTPUError) Is(target error) bool { return target == errors.ErrUnsupported }
