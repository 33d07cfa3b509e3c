package graph

import (
	"slices"

	"edged/engine/internal/quant"
	"edged/engine/internal/tensor"
)

// Value is a tensor that flows through the graph. Its Type is empty until it
// is inferred. The Data of a constant is shared between clones: never write to it.
type Value struct {
	Name string
	tensor.Tensor
	Quantization
	// State is set on a value that outlives a run.
	State *State
}

// Quantization says how a value's numbers are held in fewer bits. The zero value means that they are not.
type Quantization struct {
	// Blocks is set on a constant in a block format, which its Type names. Such
	// weights stay where the file is mapped, and back ends know them by this address.
	Blocks *quant.Matrix
	// Scale is set on an input or an output whose integers q stand for Scale * (q - Zero).
	Scale float32
	Zero  int
}

// InBlocks makes a constant of a matrix, without expanding or copying it.
func InBlocks(name string, m *quant.Matrix) *Value {
	return &Value{Name: name, Tensor: m.Tensor(), Quantization: Quantization{Blocks: m}}
}

// IsConstant reports whether v's content is known before any request.
func (v *Value) IsConstant() bool { return v.Data != nil }

// IsResident reports whether v has memory of its own, which all of a model's plans
// share and use in place: it is state, or weights in blocks. v may be nil.
func (v *Value) IsResident() bool { return v != nil && (v.State != nil || v.Blocks != nil) }

// AllConstant reports whether every value that is not left out is a constant.
func AllConstant(values []*Value) bool {
	return !slices.ContainsFunc(values, func(v *Value) bool { return v != nil && !v.IsConstant() })
}
