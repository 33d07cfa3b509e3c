package onnx_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"edged/engine/internal/enginetest"
	"edged/engine/internal/format/onnx"
	"edged/engine/internal/tensor"
)

func TestLargeWeightsAreReadOrLeftHollowHoweverTheyAreStored(t *testing.T) {
	content := tensor.AsBytes(slices.Repeat([]float32{1, 2}, tensor.LeastHollow))
	header := func() message { return enginetest.TensorHeader("w", tensor.Float32, tensor.Shape{len(content) / 4}) }
	for form, weight := range map[string]message{
		"raw": header().Bytes(9, content), "floats": header().Bytes(4, content),
		"floats in two runs": header().Bytes(4, content[:8]).Bytes(4, content[8:]),
	} {
		path := filepath.Join(t.TempDir(), "m.onnx")
		if err := os.WriteFile(path, weightOnly(weight), 0o600); err != nil {
			t.Fatal(err)
		}
		if g, err := onnx.ReadFile(path); err != nil || !bytes.Equal(g.Outputs[0].Data, content) {
			t.Errorf("%s: wrong weights, or %v", form, err)
		}
		g, err := onnx.ReadHollow(path)
		if err != nil {
			t.Fatal(err)
		}
		if hollow, _ := tensor.IsHollow(g.Outputs[0].Data); len(g.Outputs[0].Data) != len(content) || !hollow && form != "floats in two runs" {
			t.Errorf("%s: got %d bytes, hollow: %t", form, len(g.Outputs[0].Data), hollow)
		}
	}
}
