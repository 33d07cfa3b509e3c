// Package ops defines each operator in terms of a few kernels, and each kernel by its plain reference.
//
// An operator's file registers it with define. Most are written as other operators, as the
// standard describes them, and the passes then recognise and fuse what back ends have kernels for.
package ops

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

type (
	value  = *graph.Value
	values = []*graph.Value
	shape  = tensor.Shape
)

type operator struct {
	required, allowed int   // inputs
	settings          []int // the inputs whose content decides a shape, and so must be known to plan
	lower             func(*call) values
}

const many = math.MaxInt

// operators are ONNX's, and builtins are those that a decoder needs and ONNX lacks.
var operators, builtins = map[string]operator{}, map[string]operator{}

func operatorOf(n *graph.Node) (op operator, known bool) {
	table := operators
	if n.Builtin {
		table = builtins
	}
	op, known = table[n.Op]
	return op, known
}

// defineBuiltin registers one of the engine's own operators.
func defineBuiltin(name string, inputs int, lower func(*call) value) {
	builtins[name] = operator{required: inputs, allowed: inputs, lower: func(c *call) values { return values{lower(c)} }}
}

func defineMany(name string, required, allowed int, lower func(*call) values, settings ...int) {
	operators[name] = operator{required, allowed, settings, lower}
}

// define registers an operator with one output.
func define(name string, required, allowed int, lower func(*call) value, settings ...int) {
	defineMany(name, required, allowed, func(c *call) values { return values{lower(c)} }, settings...)
}

// These took other attributes, or broadcast differently, before opset 7.
var changedByOpset7 = []string{"Add", "And", "BatchNormalization", "Cast", "Concat", "Div", "Dropout", "Equal", "Gemm", "Greater",
	"GRU", "Less", "LSTM", "Mul", "Or", "Pow", "PRelu", "Reshape", "Sub", "Tile", "Upsample", "Xor"}

// Names lists the supported operators in order.
func Names() []string { return slices.Sorted(maps.Keys(operators)) }

// Check refuses a node that cannot run whatever its inputs are.
func Check(n *graph.Node) error {
	op, ok := operatorOf(n)
	if !ok {
		return graph.Unsupportedf("operator %s", n.Op)
	}
	if n.Bodies != nil || bodyCounts[n.Op] > 0 {
		return checkBodies(n)
	}
	if n.Opset < 7 && slices.Contains(changedByOpset7, n.Op) {
		return graph.Unsupportedf("%s from before opset 7", n.Op)
	}
	mustBePresent := op.required
	if op.allowed == many {
		mustBePresent = len(n.Inputs)
	}
	if len(n.Inputs) < op.required || len(n.Inputs) > op.allowed || slices.Contains(n.Inputs[:mustBePresent], nil) {
		return fmt.Errorf("%v has the wrong number of inputs", n)
	}
	return nil
}

// Awaits lists the inputs of a checked node that have to be computed before it can be planned.
func Awaits(n *graph.Node) (awaited []*graph.Value) {
	op, _ := operatorOf(n)
	for _, i := range op.settings {
		if v := n.Input(i); v != nil && !v.IsConstant() {
			awaited = append(awaited, v)
		}
	}
	return awaited
}

// Operands lists the values' tensors as a kernel takes them.
func Operands(values []*graph.Value) []tensor.Tensor {
	tensors := make([]tensor.Tensor, len(values))
	for i, v := range values {
		if v == nil {
			continue
		}
		tensors[i] = v.Tensor
		if v.State != nil {
			tensors[i].Data = v.State.Host
		}
	}
	return tensors
}

// Execute runs a kernel's reference, once the kernel has accepted the content of its inputs.
func Execute(kernel graph.Kernel, in, out []tensor.Tensor) error {
	if checker, ok := kernel.(interface{ Check([]tensor.Tensor) error }); ok {
		if err := checker.Check(in); err != nil {
			return graph.BadContent{Cause: err}
		}
	}
	if slices.ContainsFunc(out, func(t tensor.Tensor) bool { return len(t.Data) > 0 }) {
		kernel.Run(in, out)
	}
	return nil
}
