package placement

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"edged/engine/internal/enginetest"
	"edged/engine/internal/gpu/vulkan"
	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
	"edged/internal/npy"
	"edged/internal/testenv"
)

func open(t *testing.T, path, backend string) *Model {
	t.Helper()
	if _, err := VulkanDevice(); err != nil {
		testenv.Missing(t, "%v", err)
	}
	m, err := Open(path, Options{Backend: backend})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(m.Close)
	return m
}

// openPreferringHalf opens a model as "auto" does on a GPU that gains by fp16.
func openPreferringHalf(t *testing.T, path string) *Model {
	t.Helper()
	before := prefersHalf
	prefersHalf = func(*vulkan.Device) bool { return true }
	t.Cleanup(func() { prefersHalf = before })
	return open(t, path, "vulkan")
}

func TestAutoKeepsFloatTFLiteFilesInFP32(t *testing.T) {
	for name, want := range map[string]string{"CONV_2D-1": "fp32", "ADD-1-int8": "fp16"} {
		path := enginetest.TFLiteCases(t, "operators/"+name)[0] + "/model.tflite"
		opened := openPreferringHalf(t, path)
		estimate, err := Fit(path, FitOptions{DecoderOptions: DecoderOptions{Options: Options{Backend: "vulkan"}}})
		if err != nil || estimate.Precision != want || opened.Current().Precision() != want {
			t.Errorf("%s runs in %s and is estimated in %s, want %s: %v", name, opened.Current().Precision(), estimate.Precision, want, err)
		}
	}
}

// amplifier is a chain of layers, each of which scales its input by about its gain. It ends in a function of that name.
func amplifier(t *testing.T, last string, gains ...float32) string {
	m := enginetest.New(1)
	x := m.Input(2, 8, 6, 6)
	for _, gain := range gains {
		bound := gain / 2
		x = m.Op("Conv", graph.Attrs{}, x, m.Random(-bound, bound, 8, 8, 1, 1))
		x = m.Op("LeakyRelu", graph.Attrs{"alpha": float32(0.5)}, x)
	}
	return m.Output(m.Op(last, nil, x)).File(t)
}

// batchOf scales each of two random items.
func batchOf(first, second float32) []tensor.Tensor {
	values := enginetest.New(2).Random(-1, 1, 2, 8, 6, 6).Floats()
	for i := range values {
		if i < len(values)/2 {
			values[i] *= first
		} else {
			values[i] *= second
		}
	}
	return []tensor.Tensor{tensor.Of(tensor.Float32, tensor.Shape{2, 8, 6, 6}, values...)}
}

// wantAsOnCPU compares each item of the batch apart, so that a small one is not lost beside a large one.
func wantAsOnCPU(t *testing.T, m *Model, path string, inputs []tensor.Tensor, precision string) {
	t.Helper()
	got, err := m.Run(inputs)
	if err != nil {
		t.Fatal(err)
	}
	want, err := open(t, path, "cpu").Run(inputs)
	if err != nil {
		t.Fatal(err)
	}
	size := len(want[0].Data) / 2
	for item := range 2 {
		part := func(of tensor.Tensor) tensor.Tensor {
			return tensor.Tensor{Type: tensor.Float32, Shape: tensor.Shape{size / 4}, Data: of.Data[item*size:][:size]}
		}
		if err := enginetest.Compare(part(got[0]), part(want[0]), enginetest.ToleranceFP16); err != nil {
			t.Errorf("item %d: %v", item, err)
		}
	}
	if m.Current().Precision() != precision {
		t.Errorf("it ran in %s, want %s", m.Current().Precision(), precision)
	}
}

func TestAutoPrecisionRunsAgainWhatFP16CannotHold(t *testing.T) {
	for name, c := range map[string]struct {
		last      string
		gains     []float32
		inputs    []tensor.Tensor
		precision string
	}{
		"ordinary numbers":            {"Neg", []float32{1, 1, 1}, batchOf(1, 255), "fp16"},
		"zeros":                       {"Neg", []float32{1, 1, 1}, batchOf(0, 0), "fp16"},
		"a huge input":                {"Neg", []float32{1, 1, 1}, batchOf(1, 1e6), "fp32"},
		"a tiny input":                {"Neg", []float32{1, 1, 1}, batchOf(1e-8, 1e-8), "fp32"},
		"one tiny item in a batch":    {"Neg", []float32{1, 1, 1}, batchOf(1, 1e-8), "fp32"},
		"growth":                      {"Neg", []float32{1e3, 1e3, 1}, batchOf(1, 1), "fp32"},
		"decay":                       {"Neg", []float32{1e-2, 1e-2, 1e-2, 1e-2, 1}, batchOf(1, 1), "fp32"},
		"decay that is made up again": {"Neg", []float32{1e-2, 1e-2, 1e-2, 1e-2, 1e4, 1e4}, batchOf(1, 1), "fp32"},
		"overflow that ends finite":   {"Tanh", []float32{1e3, 1e3, 1e-3, 1e-3}, batchOf(1, 1), "fp32"},
		"huge weights":                {"Neg", []float32{1, 1e6}, batchOf(1, 1), "fp32"},
		"tiny weights":                {"Neg", []float32{1, 1e-8}, batchOf(1, 1), "fp32"},
	} {
		t.Run(name, func(t *testing.T) {
			path := amplifier(t, c.last, c.gains...)
			wantAsOnCPU(t, openPreferringHalf(t, path), path, c.inputs, c.precision)
		})
	}
}

func TestOneOddRequestDoesNotKeepAModelInFP32(t *testing.T) {
	path := amplifier(t, "Neg", 1, 1)
	m := openPreferringHalf(t, path)
	wantAsOnCPU(t, m, path, batchOf(1, 1), "fp16")
	wantAsOnCPU(t, m, path, batchOf(1e-8, 1e-8), "fp32")
	if m.Compiling() == 0 {
		t.Error("the change of precision was counted as running time")
	}
	wantAsOnCPU(t, m, path, batchOf(1, 1), "fp32")

	patience := m.widening.patience
	m.widening.ran = patience + 1
	wantAsOnCPU(t, m, path, batchOf(1, 1), "fp16")
	wantAsOnCPU(t, m, path, batchOf(1e6, 1), "fp32")
	if m.widening.patience < 2*patience {
		t.Errorf("it waits %v after the second change, and %v after the first", m.widening.patience, patience)
	}
}

func TestAChangedFileIsNotTakenForTheModel(t *testing.T) {
	path := amplifier(t, "Neg", 1, 1)
	m := openPreferringHalf(t, path)
	if err := os.Chtimes(path, time.Time{}, time.Now().Add(time.Hour)); err != nil {
		t.Fatal(err)
	}
	if _, err := m.Run(batchOf(1e6, 1)); err == nil || !strings.Contains(err.Error(), "has changed since it was opened") {
		t.Errorf("got %v", err)
	}
	wantAsOnCPU(t, m, path, batchOf(1, 1), "fp16")
}

func TestATinyItemIsFoundBesideLargeImages(t *testing.T) {
	m := enginetest.New(1)
	x := m.Input(3, 8, 23, 23)
	for range 3 {
		x = m.Op("Conv", graph.Attrs{}, x, m.Random(-1, 1, 8, 8, 1, 1))
		x = m.Op("Relu", nil, x)
	}
	path := m.Output(x).File(t)
	for scale, precision := range map[float32]string{1: "fp16", 1e-8: "fp32", 1e6: "fp32"} {
		input := enginetest.New(2).Random(-1, 1, 3, 8, 23, 23).Tensor
		values := input.Floats()
		for i := len(values) / 3; i < 2*len(values)/3; i++ {
			values[i] *= scale
		}
		opened := openPreferringHalf(t, path)
		_, err := opened.Run([]tensor.Tensor{input})
		if err != nil || opened.Current().Precision() != precision {
			t.Errorf("with the middle item times %g it ran in %s, want %s: %v", scale, opened.Current().Precision(), precision, err)
		}
	}
}

func TestRealModelsStayInFP16(t *testing.T) {
	testenv.Shared(t, "images") // the cases are recorded only where these are
	all, _ := filepath.Glob(filepath.Dir(testenv.Tool(t, "models/mnist")) + "/*/input.npy")
	if os.Getenv("EDGED_TEST_MODELS") == "" {
		all = slices.DeleteFunc(all, func(path string) bool {
			return !slices.Contains([]string{"mnist", "ultraface-slim-320"}, filepath.Base(filepath.Dir(path)))
		})
	}
	if len(all) == 0 {
		t.Fatal("there are no reference models")
	}
	for _, first := range all {
		dir := filepath.Dir(first)
		t.Run(filepath.Base(dir), func(t *testing.T) {
			m := openPreferringHalf(t, dir+"/model.onnx")
			var inputs []tensor.Tensor
			for i := range m.Inputs {
				path := first
				if i > 0 {
					path = fmt.Sprintf("%s/input%d.npy", dir, i)
				}
				array, err := npy.ReadFile(path)
				if err != nil {
					t.Fatal(err)
				}
				inputs = append(inputs, tensor.Tensor{Type: tensor.Type(array.Type), Shape: array.Shape, Data: array.Data})
			}
			if _, err := m.Run(inputs); err != nil || m.Current().Precision() != "fp16" {
				t.Errorf("it ran in %s: %v", m.Current().Precision(), err)
			}
		})
	}
}
