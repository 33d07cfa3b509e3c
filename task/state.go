package task

import (
	"fmt"
	"slices"

	"edged/engine"
	"edged/release/manifest"
)

// MaxStateBytes bounds what a model carries from one request to the next.
const MaxStateBytes = 16 << 20

func portNamed(ports []engine.Port, name string) (engine.Port, bool) {
	at := slices.Index(PortNames(ports), name)
	if at < 0 {
		return engine.Port{}, false
	}
	return ports[at], true
}

// MayAgree reports whether one tensor could have both shapes, in which -1 is an open size.
func MayAgree(a, b []int) bool {
	return slices.EqualFunc(a, b, func(x, y int) bool { return x < 0 || y < 0 || x == y })
}

// OpenSizes counts those of a port's shape.
func OpenSizes(shape []int) (count int) {
	for _, size := range shape {
		if size < 0 {
			count++
		}
	}
	return count
}

// CheckStates makes sure that each output can feed its input, and that the first state has a shape.
func CheckStates(states []manifest.State, model Signature) error {
	for _, s := range states {
		input, hasInput := portNamed(model.Inputs, s.Input)
		output, hasOutput := portNamed(model.Outputs, s.Output)
		switch {
		case !hasInput:
			return fmt.Errorf("state.input is %.80q, but the model's inputs are %q", s.Input, PortNames(model.Inputs))
		case !hasOutput:
			return fmt.Errorf("state.output is %.80q, but the model's outputs are %q", s.Output, PortNames(model.Outputs))
		case input.Type != output.Type || len(output.Shape) > 0 && !MayAgree(input.Shape, output.Shape): // an output may declare no shape
			return fmt.Errorf("the output %v cannot feed the input %v: correct their [[state]] table", output, input)
		case s.Shape != nil && !MayAgree(input.Shape, s.Shape):
			return fmt.Errorf("state.shape is %v, which the input %v does not take", s.Shape, input)
		case s.Shape == nil && OpenSizes(input.Shape) > 1:
			return fmt.Errorf("the input %v has several open sizes: give the first state's in state.shape, with -1 for the request's batch size", input)
		}
	}
	return nil
}

// FirstState returns the zeros that a state, which CheckStates has passed, starts from.
func FirstState(s manifest.State, inputs []engine.Port, batch int) (engine.Tensor, error) {
	port, _ := portNamed(inputs, s.Input)
	shape := slices.Clone(port.Shape)
	size := port.Type.Size()
	for axis := range shape {
		if shape[axis] < 0 && s.Shape != nil {
			shape[axis] = s.Shape[axis]
		}
		if shape[axis] < 0 {
			shape[axis] = batch
		}
		if shape[axis] > MaxStateBytes/max(size, 1) {
			return engine.Tensor{}, BadInput("the state %q would pass the limit of %d MiB: send a smaller batch", s.Input, MaxStateBytes>>20)
		}
		size *= shape[axis]
	}
	return engine.Tensor{Type: port.Type, Shape: shape, Data: make([]byte, size)}, nil
}
