package engine

import (
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"edged/engine/internal/enginetest"
	"edged/engine/internal/graph"
	"edged/engine/internal/plan"
	"edged/engine/internal/tensor"
	"edged/internal/testenv"
)

func floats(shape []int, values ...float32) Tensor {
	return Tensor{Float32, shape, tensor.AsBytes(values)}
}

// doubler is a model that takes a tensor of the given shape and adds it to itself.
func doubler(t *testing.T, shape ...int) string {
	m := enginetest.New(1)
	x := m.Input(1)
	x.Shape = shape
	return m.Output(m.Op("Add", nil, x, x)).File(t)
}

func open(t *testing.T, path, backend string) *Model {
	t.Helper()
	if backend != "cpu" {
		if _, err := VulkanDevice(); err != nil {
			testenv.Missing(t, "%v", err)
		}
	}
	m, err := Open(path, Options{Backend: backend})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(m.Close)
	return m
}

func TestOpenSizesGetABoundedNumberOfPlans(t *testing.T) {
	for _, backend := range []string{"cpu", "vulkan"} {
		t.Run(backend, func(t *testing.T) {
			m := open(t, doubler(t, -1, -1), backend)
			if got := m.Inputs()[0].Shape; !slices.Equal(got, []int{-1, -1}) {
				t.Errorf("the input's shape is %v", got)
			}
			for _, size := range []int{1, 2, 3, 1, 4, 5, 6, 7, 8, 9, 10, 2, 1} {
				out, err := m.Run([]Tensor{floats([]int{1, size}, slices.Repeat([]float32{float32(size)}, size)...)})
				if err != nil {
					t.Fatal(err)
				}
				got, want := tensor.View[float32](out[0].Data), slices.Repeat([]float32{float32(2 * size)}, size)
				if !slices.Equal(got, want) || !slices.Equal(out[0].Shape, []int{1, size}) || m.Backend() != backend {
					t.Errorf("size %d: got %v %v on %s", size, out[0].Shape, got, m.Backend())
				}
			}
			if got := m.placed.Plans(); got != plan.MaxPlans {
				t.Errorf("%d plans are kept, want %d", got, plan.MaxPlans)
			}
		})
	}
}

func TestAVulkanRequestAllocatesNothing(t *testing.T) {
	m, inputs := open(t, doubler(t, 2), "vulkan"), []Tensor{floats([]int{2}, 1, 2)}
	// Under the race detector, pools drop items on purpose.
	if allocations := testing.AllocsPerRun(100, func() { _, _ = m.Run(inputs) }); allocations > 0 && !raceDetector {
		t.Errorf("%v allocations a request", allocations)
	}
	if out, err := m.Run(inputs); err != nil || !slices.Equal(tensor.View[float32](out[0].Data), []float32{2, 4}) {
		t.Errorf("got %v, %v", out, err)
	}
}

func TestCallersMistakesAreNamedAndHarmless(t *testing.T) {
	model := enginetest.New(1)
	x := model.Input(1)
	x.Shape = tensor.Shape{1, -1}
	m := open(t, model.Output(model.Op("Reshape", nil, x, model.Ints(2, -1))).File(t), "cpu")
	for want, inputs := range map[string][]Tensor{
		"got 0 tensors":                  nil,
		"is int32[1,2], but":             {{Int32, []int{1, 2}, make([]byte, 8)}},
		"the model takes float32[1,?]":   {floats([]int{2}, 1, 2)},
		"has 4 bytes":                    {floats([]int{1, 2}, 1)},
		"negative size":                  {floats([]int{1, -1}, 1)},
		"beyond the limit":               {floats([]int{1, 1 << 62}, 1)},
		"cannot reshape [1,3] to [2 -1]": {floats([]int{1, 3}, 1, 2, 3)},
	} {
		if _, err := m.Run(inputs); !errors.Is(err, ErrInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want ErrInput with %q", err, want)
		}
	}
	if out, err := m.Run([]Tensor{floats([]int{1, 2}, 1, 2)}); err != nil || !slices.Equal(out[0].Shape, []int{2, 1}) {
		t.Errorf("afterwards: got %v, %v", out, err)
	}
	m.Close()
	if _, err := m.Run([]Tensor{floats([]int{1, 2}, 1, 2)}); err == nil {
		t.Error("a closed model ran")
	}
}

func TestEverythingUnsupportedIsListedAtOnce(t *testing.T) {
	m := enginetest.New(1)
	x := m.Input(1, 1, 2, 2, 2, 2)
	m.Output(m.Op("Second", nil, m.Op("First", nil, x)), m.Op("MaxPool", graph.Attrs{"kernel_shape": []int{1, 1, 1, 1}}, x))
	x.Shape = tensor.Shape{-1, 1, 2, -1, 2, 2}
	_, _, err := Check(m.File(t))
	for _, want := range []string{"model.onnx", "operator First", "operator Second", "MaxPool in 4 dimensions"} {
		if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want ErrUnsupported with %q", err, want)
		}
	}
}

func TestAnOpenBatchHidesNoFault(t *testing.T) {
	for want, shape := range map[string]tensor.Shape{"": {-1}, "cannot reshape [1,7]": {-1, 7}, "beyond the limit": {-1, 1 << 40}} {
		m := enginetest.New(1)
		x := m.Input(1)
		x.Shape = shape
		_, _, err := Check(m.Output(m.Op("Reshape", nil, x, m.Ints(2, 60))).File(t))
		if want == "" && err != nil || want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%v: got %v, want %q", shape, err, want)
		}
	}
}

func TestTheCPUTakesItsTurnWithinAVulkanPlan(t *testing.T) {
	m := enginetest.New(1)
	x, indices := m.Input(3), m.Input(1)
	picked := m.Op("Gather", nil, m.Op("Neg", nil, x), m.Op("Cast", graph.Attrs{"to": 7}, indices))
	path := m.Output(m.Op("Abs", nil, picked), m.Op("Relu", nil, m.Op("Neg", nil, x))).File(t)
	model := open(t, path, "vulkan")
	out, err := model.Run([]Tensor{floats([]int{3}, 5, 6, 7), floats([]int{1}, -1)})
	if err != nil || tensor.View[float32](out[0].Data)[0] != 7 || model.Backend() != "vulkan" {
		t.Errorf("got %v, %v on %s", out, err, model.Backend())
	}
	if _, err := model.Run([]Tensor{floats([]int{3}, 5, 6, 7), floats([]int{1}, 3)}); !errors.Is(err, ErrInput) || !strings.Contains(err.Error(), "index 3") {
		t.Errorf("got %v, want the index that is out of range", err)
	}
	if host, gpu := model.Memory(); host == 0 || gpu == 0 {
		t.Errorf("it counts %d bytes on the host and %d on the GPU", host, gpu)
	}

	report, err := Inspect(path, Options{Backend: "vulkan"}, nil)
	at := slices.IndexFunc(report.Operators, func(op Operator) bool { return op.Type == "Gather" })
	if err != nil || report.Operators[at].Backend != "cpu" || !strings.Contains(report.Operators[at].Reason, "indices") || report.Operators[at+1].Backend != "vulkan" {
		t.Errorf("got %+v, %v", report, err)
	}
}

func TestShapesMayDependOnTheData(t *testing.T) {
	m := enginetest.New(1)
	x := m.Op("Relu", nil, m.Input(4))
	path := m.Output(m.Op("Gather", nil, x, m.Op("NonZero", nil, x)), x).File(t)
	for _, backend := range []string{"cpu", "vulkan"} {
		model := open(t, path, backend)
		for _, c := range [][2][]float32{{{1, -2, 3, 0}, {1, 3}}, {{-1, -1, -1, -1}, nil}, {{4, 5, -6, 7}, {4, 5, 7}}} {
			out, err := model.Run([]Tensor{floats([]int{4}, c[0]...)})
			if err != nil || !slices.Equal(tensor.View[float32](out[0].Data), c[1]) || !slices.Equal(out[0].Shape, []int{1, len(c[1])}) || len(out[1].Data) != 16 {
				t.Errorf("%s, %v: got %v, %v", backend, c[0], out, err)
			}
		}
	}
}

func TestWithoutADriverTheCPUServes(t *testing.T) {
	const noDriver = "/nonexistent"
	if os.Getenv("VK_DRIVER_FILES") != noDriver {
		child := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), "VK_DRIVER_FILES="+noDriver, "VK_ICD_FILENAMES="+noDriver)
		if out, err := child.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS") {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	path := doubler(t, 1)
	if m, err := Open(path, Options{}); err != nil || m.Backend() != "cpu" {
		t.Errorf("auto: got %v", err)
	}
	if _, err := Open(path, Options{Backend: "vulkan"}); err == nil || !strings.Contains(err.Error(), "mesa-vulkan-drivers") {
		t.Errorf("vulkan: got %v, want the package to install", err)
	}
}
