package task

import (
	"strings"
	"testing"

	"edged/engine"
	"edged/release/manifest"
	"edged/task/internal/tensor"
)

func TestEachIntegerTypeIsDequantized(t *testing.T) {
	for kind, want := range map[engine.DataType]float64{engine.Uint8: 125.5, engine.Int8: -2.5, engine.Uint16: 32765.5, engine.Int16: -2.5} {
		stored := engine.Tensor{Type: kind, Shape: []int{1}, Data: []byte{0xFE, 0xFF}[:kind.Size()]}
		if got := tensor.Element(Dequantize(stored, engine.Port{Scale: 0.5, Zero: 3}), 0); got != want {
			t.Errorf("%s: got %g, want %g", kind, got, want)
		}
	}
}

func TestOnlyATaskMayHaveVariantsOfOtherScales(t *testing.T) {
	giving := func(scale float32) Signature {
		return Signature{Outputs: []engine.Port{{Name: "y", Type: engine.Int8, Scale: scale}}}
	}
	m := &manifest.Manifest{Task: manifest.TaskTensor, Variants: []manifest.Variant{{Name: "large"}, {Name: "small"}}}
	err := CheckNames(m, 1, giving(0.25), giving(0.5))
	if err == nil || !strings.Contains(err.Error(), `"y" has the scale 0.5 and zero point 0 in variant large, but 0.25`) {
		t.Error(err)
	}
	m.Task = manifest.TaskClassify
	if err := CheckNames(m, 1, giving(0.25), giving(0.5)); err != nil {
		t.Error(err)
	}
}
