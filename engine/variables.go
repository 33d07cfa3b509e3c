package engine

import (
	"fmt"

	"edged/engine/internal/tensor"
)

// Variables describes what the model's file keeps from one run to the next, as a TFLite wake word does. Most models have none.
func (m *Model) Variables() []Port { return portsOf(m.placed.Variables) }

// Reset gives the variables their first content again, for the next Run.
func (m *Model) Reset() { m.carried = nil }

// RunAfresh is Run from the variables' first content. It leaves alone what Run carries.
func (m *Model) RunAfresh(inputs []Tensor) ([]Tensor, error) {
	outputs, _, err := m.RunFrom(nil, inputs)
	return outputs, err
}

// RunFrom is Run for a caller who keeps the variables, and so can serve several streams with one model. state has
// their content in the order of Variables, or is empty for their first. It leaves alone what Run carries.
// Like the outputs, next is read-only and valid until the model runs again: copy it before passing it back.
func (m *Model) RunFrom(state, inputs []Tensor) (outputs, next []Tensor, _ error) {
	if err := checkInputs(m.placed.Inputs, inputs); err != nil {
		return nil, nil, err
	}
	if len(state) > 0 {
		if err := checkInputs(m.placed.Variables, state); err != nil {
			return nil, nil, fmt.Errorf("the state does not fit the model's variables: %w", err)
		}
	}
	m.given = appendOwn(m.given[:0], inputs)
	m.given = appendOwn(m.given, state)
	if len(state) == 0 {
		m.given = append(m.given, m.placed.Initial...)
	}
	all, err := m.placed.Run(m.given)
	clear(m.given)
	if err != nil {
		return nil, nil, err
	}
	m.results = m.results[:0]
	for _, t := range all {
		m.results = append(m.results, Tensor{DataType(t.Type), t.Shape, t.Data})
	}
	shown := len(m.placed.Outputs)
	return m.results[:shown:shown], m.results[shown:], nil
}

func appendOwn(own []tensor.Tensor, tensors []Tensor) []tensor.Tensor {
	for _, t := range tensors {
		own = append(own, tensor.Tensor{Type: tensor.Type(t.Type), Shape: t.Shape, Data: t.Data})
	}
	return own
}

// carry copies the variables out of the plan's memory, which the next run overwrites.
func (m *Model) carry(next []Tensor) {
	if m.carried == nil {
		m.carried = make([]Tensor, len(next))
	}
	for i, t := range next {
		kept := &m.carried[i]
		kept.Type = t.Type
		kept.Shape = append(kept.Shape[:0], t.Shape...)
		kept.Data = append(kept.Data[:0], t.Data...)
	}
}
