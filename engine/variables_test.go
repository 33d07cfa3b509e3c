package engine

import (
	"errors"
	"slices"
	"testing"

	"edged/engine/internal/enginetest"
	"edged/engine/internal/tensor"
)

// accumulator answers with the sum of its inputs so far, from 10. ONNX has no variables, so its last ports are made into one.
func accumulator(t *testing.T, backend string) *Model {
	g := enginetest.New(1)
	x := g.Input(1)
	sum := g.Op("Add", nil, x, g.Input(1))
	m := open(t, g.Output(g.Op("Relu", nil, sum), sum).File(t), backend)
	m.placed.Variables = m.placed.Inputs[1:]
	m.placed.Inputs = m.placed.Inputs[:1]
	m.placed.Outputs = m.placed.Outputs[:1]
	m.placed.Initial = []tensor.Tensor{tensor.Of(tensor.Float32, tensor.Shape{1}, float32(10))}
	return m
}

func TestOnlyRunCarriesVariables(t *testing.T) {
	for _, backend := range []string{"cpu", "vulkan"} {
		t.Run(backend, func(t *testing.T) {
			m := accumulator(t, backend)
			one := []Tensor{floats([]int{1}, 1)}
			expect := func(run func([]Tensor) ([]Tensor, error), want float32) {
				t.Helper()
				got, err := run(one)
				if err != nil || len(got) != 1 || !slices.Equal(got[0].Data, floats(nil, want).Data) {
					t.Fatalf("got %v, %v, want %v", got, err, want)
				}
			}
			expect(m.Run, 11)
			expect(m.RunAfresh, 11)
			expect(func(inputs []Tensor) ([]Tensor, error) {
				_, next, err := m.RunFrom([]Tensor{floats([]int{1}, 50)}, inputs)
				return next, err
			}, 51)
			if _, err := m.Run(nil); !errors.Is(err, ErrInput) {
				t.Errorf("a run without inputs: %v", err)
			}
			if _, _, err := m.RunFrom([]Tensor{floats([]int{2}, 1, 2)}, one); !errors.Is(err, ErrInput) {
				t.Errorf("a state of another shape: %v", err)
			}
			expect(m.Run, 12)
			m.Reset()
			expect(m.Run, 11)
		})
	}
}
