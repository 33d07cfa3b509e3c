package synthetic

import (
	"bytes"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"edged/engine"
	"edged/engine/compress"
	"edged/engine/internal/format/gguf"
	"edged/engine/internal/format/onnx"
	"edged/engine/internal/tensor"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func saved(t *testing.T, write func(io.Writer) error) string {
	t.Helper()
	var content bytes.Buffer
	must(t, write(&content))
	path := filepath.Join(t.TempDir(), "model")
	must(t, os.WriteFile(path, content.Bytes(), 0o600))
	return path
}

func generated(t *testing.T, kind, format string) (path string, example Example) {
	t.Helper()
	path = saved(t, func(to io.Writer) (err error) {
		example, err = Write(to, Spec{Kind: kind, Format: format, Small: true})
		return err
	})
	return path, example
}

// shareOfTolerance checks a model on the CPU.
func shareOfTolerance(t *testing.T, path string, example Example, kind, format string) float64 {
	t.Helper()
	m, err := Open(path, example, engine.Options{Backend: "cpu"})
	must(t, err)
	defer m.Close()
	deviation, err := m.Check()
	must(t, err)
	return deviation / Spec{Kind: kind, Format: format}.Tolerance("cpu", "fp32")
}

func TestTheEngineAgreesWithEveryReference(t *testing.T) {
	tensors := []string{"fp32", "fp16", "int8"}
	for kind, formats := range map[string][]string{"dense": tensors, "depthwise": tensors, "encoder": tensors, "language": {"fp16", "Q8_0", "Q4_K", "Q4_0"}} {
		for _, format := range formats {
			path, example := generated(t, kind, format)
			if share := shareOfTolerance(t, path, example, kind, format); share > 0.5 || share == 0 {
				t.Errorf("%s in %s deviates by %g of its tolerance", kind, format, share)
			}
		}
	}
	for _, spec := range []Spec{{Kind: "dense", Format: "Q4_0"}, {Kind: "language", Format: "int8"}, {Kind: "other", Format: "fp32"}} {
		if _, err := Write(io.Discard, spec); err == nil {
			t.Errorf("%v was generated", spec)
		}
	}
}

// The loosest tolerance is that of 8 bits, and it must still catch a kernel that reads part of one layer's weights wrongly.
func TestAFaultInAnyLayerIsBeyondTheLoosestTolerance(t *testing.T) {
	for _, kind := range []string{"dense", "depthwise", "encoder"} {
		path, example := generated(t, kind, "int8")
		g, err := onnx.ReadFile(path)
		must(t, err)
		layers := 0
		for _, v := range g.Reads() {
			if v.Type != tensor.Int8 || len(v.Shape) < 2 {
				continue
			}
			layers++
			right := v.Data
			v.Data = slices.Clone(right)
			slices.Reverse(v.Data[:len(right)/4])
			faulty := saved(t, func(to io.Writer) error { return onnx.Write(to, g, onnx.Envelope{}) })
			if share := shareOfTolerance(t, faulty, example, kind, "int8"); share <= 1 {
				t.Errorf("a fault in layer %d of %s deviates by only %g of the tolerance", layers, kind, share)
			}
			v.Data = right
		}
		if layers < 12 {
			t.Errorf("%s has only %d layers in int8", kind, layers)
		}
	}

	path, example := generated(t, "language", "Q4_0")
	file, err := gguf.Open(path)
	must(t, err)
	defer file.Close()
	for name, m := range file.Tensors {
		if m.Rows == 1 {
			continue
		}
		right := m.Data
		m.Data = slices.Concat(right[m.Rows/2*m.RowBytes():], right[m.Rows/2*m.RowBytes():])
		if share := shareOfTolerance(t, saved(t, file.Write), example, "language", "Q4_0"); share <= 1 {
			t.Errorf("a fault in %s deviates by only %g of the tolerance", name, share)
		}
		m.Data = right
	}
}

func TestDeviation(t *testing.T) {
	want := []float32{2, -2, 2, -2}
	for expected, got := range map[float64][]float32{0: want, 0.25: {2, -2, 2.5, -2}, math.Inf(1): {2, float32(math.NaN()), 2, -2}} {
		if deviation := Deviation(got, want); deviation != expected {
			t.Errorf("%v deviates by %g, want %g", got, deviation, expected)
		}
	}
	if !math.IsInf(Deviation(want[:3], want), 1) || !math.IsInf(pickDeviation(4, want), 1) {
		t.Error("a short answer, or a token that does not exist, passes")
	}
	if pickDeviation(2, want) != 0 || pickDeviation(1, want) != 1 {
		t.Error("a pick is misjudged")
	}
}

func TestTheFormatsAreThoseThatCompressWrites(t *testing.T) {
	quantisers := func(path string) map[string]int {
		g, err := onnx.ReadFile(path)
		must(t, err)
		counts := map[string]int{}
		for _, n := range g.Nodes {
			if n.Op == "QuantizeLinear" || n.Op == "DequantizeLinear" {
				counts[n.Op]++
			}
		}
		return counts
	}
	for _, kind := range []string{"dense", "depthwise", "encoder"} {
		path, example := generated(t, kind, "fp32")
		inputs, _, err := engine.Check(path)
		must(t, err)
		original, err := compress.Open(path)
		must(t, err)
		quantised, err := original.Quantize(t.Context(), [][]engine.Tensor{{{Type: engine.Float32, Shape: inputs[0].Shape, Data: tensor.AsBytes(example.Input)}}})
		must(t, err)
		own, _ := generated(t, kind, "int8")
		if got, want := quantisers(own), quantisers(saved(t, quantised.Write)); !maps.Equal(got, want) {
			t.Errorf("%s has %v, and compress gives it %v", kind, got, want)
		}
	}

	formats := func(path string) map[string]string {
		file, err := gguf.Open(path)
		must(t, err)
		defer file.Close()
		names := map[string]string{}
		for name, m := range file.Tensors {
			names[name] = m.Format.String()
		}
		return names
	}
	original, _ := generated(t, "language", "fp16")
	for _, format := range []string{"Q8_0", "Q4_K", "Q4_0"} {
		own, _ := generated(t, "language", format)
		requantised := saved(t, func(to io.Writer) error { return compress.Requantize(t.Context(), to, original, format) })
		if got, want := formats(own), formats(requantised); !maps.Equal(got, want) {
			t.Errorf("%s has %v, and compress gives it %v", format, got, want)
		}
	}
}
