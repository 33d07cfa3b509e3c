package worker

import (
	"slices"
	"unsafe"

	"edged/engine"
	"edged/task/chat"
)

// A step's tokens and an outcome's logits are too many for the control socket. They go through
// the shared memory, as an int32 or a float32 tensor for each, and the rest goes in the message.

// tensors returns what the call has for the shared memory.
func (c Call) tensors() []engine.Tensor {
	if len(c.Steps) == 0 {
		return c.Inputs
	}
	tokens := make([]engine.Tensor, len(c.Steps))
	for i, step := range c.Steps {
		tokens[i] = vectorOf(engine.Int32, step.Tokens)
	}
	return tokens
}

func withoutTokens(steps []chat.Step) []chat.Step {
	steps = slices.Clone(steps)
	for i := range steps {
		steps[i].Tokens = nil
	}
	return steps
}

// call is the inverse of tensors and withoutTokens.
func (r request) call(tensors []engine.Tensor) Call {
	c := Call{Variant: r.Variant, Entry: r.Entry, Steps: r.Steps, Slice: r.Slice, Carry: r.Carry}
	if len(c.Steps) == 0 {
		c.Inputs = tensors
	}
	for i := range c.Steps {
		c.Steps[i].Tokens = valuesOf[int32](tensors[i])
	}
	return c
}

// detach returns what the result has for the shared memory, and leaves it without.
func (r *Result) detach() []engine.Tensor {
	tensors := r.Outputs
	r.Outputs = nil
	for i := range r.Outcomes {
		tensors = append(tensors, vectorOf(engine.Float32, r.Outcomes[i].Logits))
		r.Outcomes[i].Logits = nil
	}
	return tensors
}

// attach is the inverse of detach.
func (r *Result) attach(tensors []engine.Tensor) {
	if len(r.Outcomes) == 0 {
		r.Outputs = tensors
		return
	}
	for i := range min(len(r.Outcomes), len(tensors)) {
		r.Outcomes[i].Logits = valuesOf[float32](tensors[i])
	}
}

func vectorOf[T int32 | float32](element engine.DataType, values []T) engine.Tensor {
	data := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*element.Size())
	return engine.Tensor{Type: element, Shape: []int{len(values)}, Data: data}
}

func valuesOf[T int32 | float32](t engine.Tensor) []T {
	if len(t.Data) == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&t.Data[0])), len(t.Data)/int(unsafe.Sizeof(T(0))))
}
