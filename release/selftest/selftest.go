// Package selftest records what a model answers on the operator's CPU, so that
// a device can tell whether its own back end computes the same.
package selftest

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"edged/engine"
	"edged/internal/format"
	"edged/task/chat"
)

const version = 1

// ErrWrong marks an answer that is not the expected one.
var ErrWrong = errors.New("the self-test failed")

// Model is what is tested. A test uses one of the two.
type Model struct {
	// Run runs a graph once, and says in which precision.
	Run     func(inputs []engine.Tensor) (outputs []engine.Tensor, precision string, err error)
	Advance chat.Advance
}

type test struct {
	Inputs  []input    `json:"inputs,omitempty"`
	Prompt  []int32    `json:"prompt,omitempty"` // a language model's tokens, in place of inputs
	Outputs []expected `json:"outputs"`
}

// expected describes one output.
type expected struct {
	Name  string          `json:"name"`
	Type  engine.DataType `json:"type"`
	Shape []int           `json:"shape"`
	// OpenShape says that the model does not promise this shape.
	OpenShape bool `json:"open_shape,omitempty"`
	// Samples is empty if even the shape changes with the input's values. A NaN is not compared.
	Samples samples `json:"samples"`
	// How far the output moved when the inputs were nudged by about the rounding error of fp32, and of fp16.
	FineDrift   float64 `json:"fine_drift"`
	CoarseDrift float64 `json:"coarse_drift"`
}

// Check runs a test that Make returned. A wrong answer matches ErrWrong.
func Check(data []byte, model Model) error {
	var t test
	if err := format.Unmarshal(data, version, &t); err != nil {
		return fmt.Errorf("read the self-test: %w", err)
	}
	outputs, precision, err := t.run(model)
	if err != nil {
		return fmt.Errorf("run the self-test: %w", err)
	}
	if len(outputs) != len(t.Outputs) {
		return fmt.Errorf("%w: the model gave %d outputs, not %d", ErrWrong, len(outputs), len(t.Outputs))
	}
	for i, want := range t.Outputs {
		if err := want.compare(outputs[i], precision); err != nil {
			return fmt.Errorf("%w in %s: output %q %w", ErrWrong, precision, want.Name, err)
		}
	}
	return nil
}

func (t test) run(model Model) (outputs []engine.Tensor, precision string, err error) {
	isForLanguage := len(t.Prompt) > 0
	if isForLanguage && model.Advance == nil || !isForLanguage && model.Run == nil {
		return nil, "", errors.New("it is for another kind of model")
	}
	if isForLanguage {
		// Whatever the back end's precision, the CPU that made the test may have rounded to int8.
		outputs, err = logitsAfter(t.Prompt, model.Advance)
		return outputs, "mixed precision", err
	}
	inputs, err := expand(t.Inputs)
	if err != nil {
		return nil, "", err
	}
	return model.Run(inputs)
}

func (e expected) compare(got engine.Tensor, precision string) error {
	if e.Type == engine.Float16 && precision == "fp32" {
		precision = "fp16"
	}
	switch {
	case got.Type != e.Type:
		return fmt.Errorf("is %s, not %s", got.Type, e.Type)
	case len(e.Samples) == 0:
		return nil
	case !slices.Equal(got.Shape, e.Shape):
		if e.OpenShape && precision != "fp32" && len(got.Shape) == len(e.Shape) {
			return nil // rounding may move a score across a threshold, and so change a count
		}
		return fmt.Errorf("has the shape %v, not %v", got.Shape, e.Shape)
	}
	values := sample(got, len(e.Samples))
	if len(values) != len(e.Samples) {
		return fmt.Errorf("has %d elements, too few for its shape", len(values))
	}
	if isIndex(e.Type) {
		wrong, compared := mismatches(e.Samples, values)
		if allowed := allowedMismatches(compared, precision); wrong > allowed {
			return fmt.Errorf("differs in %d of %d values, where %d may", wrong, compared, allowed)
		}
		return nil
	}
	switch off, allowed := distance(e.Samples, values), e.tolerance(precision); {
	case math.IsNaN(off) || math.IsInf(off, 0):
		return errors.New("has values that are not finite")
	case off > allowed:
		return fmt.Errorf("is off by %.3g%%, where %.3g%% is allowed", 100*off, 100*allowed)
	}
	return nil
}

// tolerance is a base for the precision, plus what this model makes of errors of that size.
func (e expected) tolerance(precision string) float64 {
	switch precision {
	case "fp32":
		return 0.002 + 4*e.FineDrift
	case "fp16":
		return 0.02 + 4*e.FineDrift + 2*e.CoarseDrift
	}
	return 0.1 + 4*e.FineDrift + 4*e.CoarseDrift
}

// allowedMismatches covers the near ties that nudging the inputs did not find.
func allowedMismatches(compared int, precision string) int {
	if precision == "fp32" {
		return compared / 50
	}
	return (compared + 3) / 4
}

// isIndex tells types whose values are equal or wrong from those that measure. 8-bit integers are quantised measures.
func isIndex(t engine.DataType) bool {
	return !slices.Contains([]engine.DataType{engine.Float16, engine.Float32, engine.Float64, engine.Int8, engine.Uint8}, t)
}

// distance is the root-mean-square error, relative to the size of want.
func distance(want, got samples) float64 {
	const leastSize = 1e-4 // below this, outputs are compared as they are
	var errs, size, count float64
	for i, w := range want {
		if finite(w) {
			difference := float64(got[i]) - float64(w)
			errs, size, count = errs+difference*difference, size+float64(w)*float64(w), count+1
		}
	}
	if count == 0 {
		return 0
	}
	return math.Sqrt(errs / max(size, count*leastSize*leastSize))
}

func mismatches(want, got samples) (wrong, compared int) {
	for i, w := range want {
		if finite(w) {
			if compared++; got[i] != w {
				wrong++
			}
		}
	}
	return wrong, compared
}

func finite(v float32) bool { return !math.IsNaN(float64(v)) && !math.IsInf(float64(v), 0) }
