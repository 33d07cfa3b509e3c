package selftest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"edged/engine"
	"edged/internal/format"
)

const (
	// Outputs share this many samples, but each gets at least leastSamples.
	totalSamples, leastSamples = 8192, 64
	coarseProbes               = 2
)

// Make runs the model in file on the CPU, and returns a test for Check.
func Make(file string) ([]byte, error) {
	if engine.IsLanguageModel(file) {
		return makeForLanguage(file)
	}
	model, err := engine.Open(file, engine.Options{Backend: "cpu", Precision: "fp32"})
	if err != nil {
		return nil, err
	}
	defer model.Close()
	return record(model.Inputs(), model.Outputs(), model.RunAfresh)
}

type runner func([]engine.Tensor) ([]engine.Tensor, error)

func (run runner) on(inputs []input) ([]engine.Tensor, error) {
	tensors, err := expand(inputs)
	if err != nil {
		return nil, err
	}
	return run(tensors)
}

func record(inputPorts, outputPorts []engine.Port, run runner) ([]byte, error) {
	inputs, outputs, err := findInputs(inputPorts, run)
	if err != nil {
		return nil, fmt.Errorf("the model takes none of the inputs that were tried: %w", err)
	}
	t := test{Inputs: inputs}
	for i, out := range outputs {
		t.Outputs = append(t.Outputs, expected{Name: outputPorts[i].Name, Type: out.Type, Shape: slices.Clone(out.Shape),
			OpenShape: slices.Contains(outputPorts[i].Shape, -1), Samples: sample(out, max(totalSamples/len(outputs), leastSamples))})
	}
	for probe := range 1 + coarseProbes {
		moved, err := run.on(nudged(inputs, probe))
		if err != nil {
			continue // without this probe the test is only stricter
		}
		for i := range t.Outputs {
			t.Outputs[i].allowFor(moved[i], probe > 0)
		}
	}
	return format.Marshal(version, t)
}

// allowFor loosens e by what nudged inputs gave.
func (e *expected) allowFor(moved engine.Tensor, coarse bool) {
	if !slices.Equal(moved.Shape, e.Shape) {
		e.Samples = nil
	}
	values := sample(moved, len(e.Samples))
	for i, v := range values {
		if !finite(v) || isIndex(e.Type) && v != e.Samples[i] {
			e.Samples[i] = float32(math.NaN())
		}
	}
	if drift := distance(e.Samples, values); coarse {
		e.CoarseDrift = max(e.CoarseDrift, drift)
	} else {
		e.FineDrift = drift
	}
}

func isFloat(t engine.DataType) bool {
	return t == engine.Float16 || t == engine.Float32 || t == engine.Float64
}

// pattern is the same at every push. Its fractions are positive, and exact in fp16.
func pattern(t engine.DataType, seed int) samples {
	random := rand.NewPCG(1, uint64(seed))
	values := make(samples, patternLength)
	for i := range values {
		switch level := float32(4 + random.Uint64()%248); {
		case isFloat(t):
			values[i] = level / 256
		case t == engine.Uint8:
			values[i] = level
		case t == engine.Int8:
			values[i] = level - 128
		case i == 0 || level > 64:
			values[i] = 1
		}
	}
	return values
}

// nudged moves inputs that measure something: probe 0 as little as their type allows, the others by two levels in 256.
func nudged(inputs []input, probe int) []input {
	random := rand.NewPCG(2, uint64(probe))
	inputs = slices.Clone(inputs)
	for i, in := range inputs {
		if isIndex(in.Type) || len(in.Pattern) == 1 {
			continue
		}
		level := float32(1)
		if isFloat(in.Type) {
			level = 1.0 / 256
		}
		moved := slices.Clone(in.Pattern)
		for j := range moved {
			switch sign := float32(random.Uint64()%2)*2 - 1; {
			case probe > 0:
				moved[j] += 2 * sign * level
			case in.Type.Size() >= 4:
				moved[j] += sign * level / 256
			case j == 0:
				moved[j] += level
			}
		}
		inputs[i].Pattern = moved
	}
	return inputs
}
