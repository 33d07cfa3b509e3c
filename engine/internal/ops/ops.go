// Package ops defines each operator: how its settings and input shapes resolve
// to a kernel, and that kernel's plain reference.
package ops

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// operator's resolve checks a node whose inputs are all inferred, and returns
// its kernel with the type and shape of its result.
type operator struct {
	required int // inputs that must be present
	allowed  int
	read     int // leading inputs that the kernel reads; the rest only configure it
	resolve  func(*graph.Node) (graph.Kernel, tensor.Tensor, error)
}

const many = math.MaxInt

var operators = map[string]operator{
	"Add":                {2, 2, 2, binary(Add)},
	"AveragePool":        {1, 1, 1, pool(false)},
	"BatchNormalization": {5, 5, 5, batchNorm},
	"Cast":               {1, 1, 1, cast},
	"Clip":               {1, 3, 1, clip},
	"Concat":             {1, many, many, concat},
	"Constant":           {0, 0, 0, constant},
	"Conv":               {2, 3, 3, conv},
	"Div":                {2, 2, 2, binary(Div)},
	"Dropout":            {1, 3, 1, dropout},
	"Exp":                {1, 1, 1, unary(Activation{Kind: Exp})},
	"Flatten":            {1, 1, 1, flatten},
	"Gather":             {2, 2, 1, gather},
	"Gemm":               {2, 3, 3, gemm},
	"GlobalAveragePool":  {1, 1, 1, globalAveragePool},
	"Identity":           {1, 1, 1, identity},
	"MatMul":             {2, 2, 2, matMul},
	"MaxPool":            {1, 1, 1, pool(true)},
	"Mul":                {2, 2, 2, binary(Mul)},
	"ReduceMean":         {1, 2, 1, reduceMean},
	"Relu":               {1, 1, 1, unary(Activation{Kind: Clamp, Max: infinity})},
	"Reshape":            {2, 2, 1, reshape},
	"Shape":              {1, 1, 0, shapeOf},
	"Sigmoid":            {1, 1, 1, unary(Activation{Kind: Sigmoid})},
	"Slice":              {1, 5, 1, slice},
	"Softmax":            {1, 1, 1, softmax},
	"Squeeze":            {1, 2, 1, squeeze},
	"Sub":                {2, 2, 2, binary(Sub)},
	"Transpose":          {1, 1, 1, transpose},
	"Unsqueeze":          {1, 2, 1, unsqueeze},
}

// These took other attributes, or broadcast differently, before opset 7.
var changedByOpset7 = []string{"Add", "BatchNormalization", "Cast", "Concat", "Div", "Dropout", "Gemm", "Mul", "Reshape", "Sub"}

// Names lists the supported operators in order.
func Names() []string { return slices.Sorted(maps.Keys(operators)) }

// Check refuses a node that cannot run whatever its inputs are.
func Check(n *graph.Node) error {
	op, ok := operators[n.Op]
	if !ok {
		return graph.Unsupportedf("operator %s", n.Op)
	}
	if n.Opset < 7 && slices.Contains(changedByOpset7, n.Op) {
		return graph.Unsupportedf("%s from before opset 7", n.Op)
	}
	if len(n.Outputs) > 1 {
		return graph.Unsupportedf("%s with more than one output", n.Op)
	}
	if len(n.Inputs) < op.required || len(n.Inputs) > op.allowed || slices.Contains(n.Inputs[:op.required], nil) {
		return fmt.Errorf("%v has the wrong number of inputs", n)
	}
	return nil
}

// Resolve gives a checked node its kernel, and its output a type and shape.
func Resolve(n *graph.Node) error {
	op := operators[n.Op]
	kernel, result, err := op.resolve(n)
	if err == nil {
		err = result.Shape.Check()
	}
	if errors.Is(err, errors.ErrUnsupported) {
		return err
	} else if err != nil {
		return fmt.Errorf("%v: %w", n, err)
	}
	n.Kernel, n.Inputs = kernel, n.Inputs[:min(op.read, len(n.Inputs))]
	n.Outputs[0].Tensor = tensor.Tensor{Type: result.Type, Shape: result.Shape}
	return nil
}

// Operands lists the values' tensors as a kernel takes them.
func Operands(values []*graph.Value) []tensor.Tensor {
	tensors := make([]tensor.Tensor, len(values))
	for i, v := range values {
		if v != nil {
			tensors[i] = v.Tensor
		}
	}
	return tensors
}
