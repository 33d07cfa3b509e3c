package vulkan

import (
	"cmp"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"edged/engine/internal/enginetest"
	"edged/engine/internal/gpu/dispatch"
	"edged/engine/internal/graph"
	"edged/engine/internal/plan"
)

type (
	model = *enginetest.Model
	value = *graph.Value
	attrs = graph.Attrs
)

// packed returns an input that has been through a channels-last kernel.
func packed(m model, shape ...int) value {
	return m.Op("MaxPool", attrs{"kernel_shape": slices.Repeat([]int{1}, len(shape)-2)}, m.Input(shape...))
}

// awkwardConv leaves a remainder on every axis of every tile, and has several rounds of depth.
func awkwardConv(m model) value {
	y := m.Conv(m.Input(2, 133, 5, 11), 70, 3, attrs{"pads": []int{2, 0, 1, 3}, "strides": []int{1, 2}, "dilations": []int{2, 1}})
	return m.Op("Relu", nil, m.Op("Add", nil, y, m.Input(y.Shape...)))
}

var kernelCases = map[string]func(model) value{
	"conv, awkward":          awkwardConv,
	"conv, one element":      func(m model) value { return m.Conv(m.Input(1, 1, 1, 1), 1, 1, nil) },
	"conv, stem":             func(m model) value { return m.Conv(m.Input(1, 3, 23, 19), 10, 7, attrs{"strides": []int{2, 2}}) },
	"conv, register tiles":   func(m model) value { return m.Conv(m.Input(1, 5, 67, 63), 62, 2, nil) },
	"conv, one dimension":    func(m model) value { return m.Op("Conv", nil, m.Input(2, 5, 17), m.Random(-1, 1, 6, 5, 4)) },
	"conv, depthwise":        func(m model) value { return m.Conv(m.Input(2, 13, 7, 6), 13, 5, attrs{"group": 13}) },
	"conv, grouped":          func(m model) value { return m.Conv(m.Input(2, 15, 5, 6), 9, 3, attrs{"group": 3}) },
	"conv, depth multiplier": func(m model) value { return m.Conv(m.Input(1, 5, 4, 4), 10, 3, attrs{"group": 5}) },
	"dense": func(m model) value {
		return m.Op("Gemm", attrs{"transB": 1, "alpha": float32(0.5), "beta": float32(2)}, m.Input(3, 301), m.Random(-1, 1, 11, 301), m.Random(-1, 1, 11))
	},
	"gemm of inputs": func(m model) value {
		return m.Op("Gemm", attrs{"transA": 1, "beta": float32(2)}, m.Input(7, 3), m.Input(7, 5), m.Input(3, 1))
	},
	"matmul, broadcast batch": func(m model) value { return m.Op("MatMul", nil, m.Input(2, 1, 3, 5), m.Input(3, 5, 4)) },
	"matmul, vector":          func(m model) value { return m.Op("MatMul", nil, m.Input(5), packed(m, 2, 5, 4)) },
	"pool past the padding": func(m model) value {
		return m.Op("AveragePool", attrs{"kernel_shape": []int{3, 3}, "strides": []int{2, 2}, "pads": []int{1, 1, 1, 1},
			"ceil_mode": 1, "count_include_pad": 1}, m.Input(2, 5, 6, 8))
	},
	"mean, channels last":  func(m model) value { return m.Op("GlobalAveragePool", nil, packed(m, 2, 13, 31, 29)) },
	"mean, scattered axes": func(m model) value { return m.Op("ReduceMean", attrs{"axes": []int{0, 2, 3}}, m.Input(3, 5, 7, 9, 2)) },
	"softmax, long rows":   func(m model) value { return m.Op("Softmax", nil, m.Input(3, 1001)) },
	"softmax, large values": func(m model) value {
		return m.Op("Softmax", attrs{"axis": 1}, m.Op("Mul", nil, m.Input(2, 19, 5), m.Random(200, 201)))
	},
	"broadcast both ways": func(m model) value { return m.Op("Sub", nil, packed(m, 2, 5, 1, 7), m.Input(3, 1)) },
	"join whole loads": func(m model) value {
		return m.Conv(m.Op("Concat", attrs{"axis": 1}, packed(m, 2, 8, 3, 3), m.Input(2, 3, 3, 3)), 4, 1, nil)
	},
	"join ragged channels": func(m model) value {
		return m.Op("Concat", attrs{"axis": 1}, packed(m, 2, 3, 3, 3), packed(m, 2, 6, 3, 3))
	},
	"join rows": func(m model) value {
		return m.Op("Concat", attrs{"axis": 2}, packed(m, 2, 5, 2, 3), m.Input(2, 5, 4, 3))
	},
	"slice backwards": func(m model) value {
		return m.Op("Slice", nil, packed(m, 2, 7, 5, 6), m.Ints(-2, 1), m.Ints(0, 99), m.Ints(1, 3), m.Ints(-2, 3))
	},
	"transpose six axes": func(m model) value { return m.Op("Transpose", nil, m.Input(2, 3, 2, 3, 2, 3)) },
	"input as output":    func(m model) value { return m.Op("Identity", nil, m.Input(3, 2)) },
	"transposed conv": func(m model) value {
		return m.Op("ConvTranspose", attrs{"strides": []int{2, 3}, "group": 2, "pads": []int{3, 0, 0, 1}}, m.Input(2, 6, 5, 4), m.Random(-1, 1, 6, 5, 3, 2))
	},
	"resize channels and rows": func(m model) value {
		return m.Op("Resize", attrs{"mode": "cubic"}, packed(m, 2, 9, 5, 7), nil, nil, m.Ints(2, 13, 3, 7))
	},
	"gather, channels last": func(m model) value {
		return m.Op("Gather", attrs{"axis": 1}, packed(m, 2, 9, 3, 3), m.Ints(8, -9, 3, 3, 1))
	},
	"attention":             func(m model) value { return m.SelfAttention(m.Input(2, 37, 24), 3, 16, m.Random(-9, 0, 2, 1, 1, 37)) },
	"attention, odd depth":  func(m model) value { return m.SelfAttention(m.Input(1, 5, 7), 2, 3, nil) },
	"attention, many keys":  func(m model) value { return m.SelfAttention(m.Input(1, 150, 8), 2, 32, m.Random(-9, 0, 150, 150)) },
	"layer norm":            func(m model) value { return m.LayerNorm(m.Input(3, 5, 301)) },
	"log softmax":           func(m model) value { return m.Op("LogSoftmax", attrs{"axis": 2}, packed(m, 2, 9, 70, 3)) },
	"maximum of everything": func(m model) value { return m.Op("ReduceMax", nil, m.Input(3, 70, 71)) },
	"comparison as output":  func(m model) value { return m.Op("Less", nil, m.Input(3, 5), m.Input(5)) },
	"whole quotients": func(m model) value {
		divisors := m.Op("Ceil", nil, m.Op("Mul", nil, m.Op("Abs", nil, m.Input(999)), m.Scalar(999)))
		return m.Op("Floor", nil, m.Op("Div", nil, m.Op("Mul", nil, divisors, m.Scalar(3)), divisors))
	},
	"negative powers": func(m model) value { return m.Op("Pow", nil, m.Input(6), m.Floats(0, 1, 2, 3, -1, -4)) },
	"large angles":    func(m model) value { return m.Op("Sin", nil, m.Op("Mul", nil, m.Input(99), m.Scalar(1024))) },
	"constant output": func(m model) value { return m.Op("Shape", nil, m.Input(3, 2)) },
}

func TestKernels(t *testing.T) {
	eachDevice(t, func(t *testing.T, a Accelerator) {
		a.Emulated = a.Emulated && a.Matrix != nil // so that teams of invocations are chosen, as on hardware
		a.FixedSizes = a.Half
		for name, build := range kernelCases {
			m := enginetest.New(1)
			if err := m.Output(build(m)).Check(enginetest.EveryNode(t, a), a.tolerance(0.2)); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	})
}

// alternative runs every step that has so many kernels with the one of that number.
type alternative struct {
	Accelerator
	number int
	found  *bool
}

func (a alternative) Compile(g *graph.Graph) (plan.Program, error) {
	p := dispatch.Build(g, a.Target)
	for _, s := range p.Steps {
		if a.number < len(s.Alternatives) {
			s.Kernel, *a.found = s.Alternatives[a.number], true
		}
	}
	return a.Device.load(p, nil)
}

func checkAlternatives(t *testing.T, a Accelerator, first, stride int) {
	tried := 0
	for found := true; found; tried++ {
		found = false
		m, number := enginetest.New(1), first+tried*stride
		if err := m.Output(awkwardConv(m)).Check(alternative{a, number, &found}, a.tolerance(0.1)); err != nil {
			t.Errorf("alternative %d: %v", number, err)
		}
	}
	if tried*stride < 5 || tried < 2 {
		t.Errorf("there are only %d", tried-1)
	}
}

// Each takes up to seconds to compile, so the devices share them out. TestSoakEveryAlternativeKernel runs all on each.
func TestAlternativeKernels(t *testing.T) {
	eachDevice(t, func(t *testing.T, a Accelerator) {
		if a.Matrix != nil {
			checkAlternatives(t, a, 0, 5)
		} else {
			checkAlternatives(t, a, a.turn(), 2)
		}
	})
}

func TestQuantisedLayersRunOnInt8Matrices(t *testing.T) {
	onMatrixDevice(t, func(d *Device) {
		m := enginetest.New(1)
		x := m.Requantize(m.Input(2, 48, 7, 5), 0.01, 100)
		inner := m.Requantize(m.Op("Relu", nil, m.QuantizedConv(x, 16, 3, 1)), 0.01, 0)
		y := m.Requantize(m.Op("Add", nil, x, m.Requantize(m.QuantizedConv(inner, 48, 1, 1), 0.02, 131)), 0.03, 120)
		m.Output(m.QuantizedConv(y, 21, 3, 2))
		if err := m.Check(enginetest.EveryNode(t, d.accelerator(true)), enginetest.RelativeL2(2e-3)); err != nil {
			t.Error(err)
		}
		var shaders []string
		for _, s := range planOf(t, m, d.Target(true)).Steps {
			shaders = append(shaders, s.Shader)
		}
		if got := strings.Join(shaders, " "); got != "elementwise conv_int8 conv_int8 conv_int8 elementwise" {
			t.Errorf("it runs %s", got)
		}
	})
}

func TestHalvesAreRoundedToNearestAndKeepNaN(t *testing.T) {
	d, _ := openValidated(t, "fp16")
	const step = 1.0 / 1024 // between halves just above one
	given := []float32{1 + 0.75*step, 1 + 0.25*step, 1 + 0.5*step, 1 + 1.5*step, -1 - 0.75*step, float32(math.NaN())}
	want := []float32{1 + step, 1, 1, 1 + 2*step, -1 - step}
	m := enginetest.New(1)
	same := m.Op("Conv", nil, m.Input(1, 1, len(given)), m.Random(1, 1, 1, 1, 1))
	m.Output(m.Op("Clip", nil, same, m.Scalar(-2), m.Scalar(2)))
	copy(m.Feed[0].Floats(), given)

	got, err := enginetest.Case{Graph: &m.Graph, Feed: m.Feed}.Check(d.accelerator(true), nil)
	if err != nil || !slices.Equal(got[0].Floats()[:len(want)], want) || !math.IsNaN(float64(got[0].Floats()[len(want)])) {
		t.Errorf("got %v, %v; want %v and NaN", got[0].Floats(), err, want)
	}
}

// Their squares, and their sums, are far beyond fp16's 65,504.
func TestActivationsNearAThousandSurviveNormsAndReductions(t *testing.T) {
	eachDevice(t, func(t *testing.T, a Accelerator) {
		m := enginetest.New(1)
		x := m.Op("Mul", nil, m.Dense(m.Input(2, 9, 200), 200), m.Scalar(1000))
		squares := m.Op("Mul", nil, x, x)
		unrecognised := m.Op("Div", nil, x, m.Op("Sqrt", nil, m.Op("ReduceMean", attrs{"axes": []int{1}}, squares)))
		m.Output(m.Dense(x, 4), m.Dense(m.LayerNorm(x), 4), m.Dense(unrecognised, 4), m.Dense(m.Op("LpNormalization", nil, x), 4),
			m.Op("ReduceSum", nil, m.Op("Abs", nil, x)), m.Op("ReduceL2", nil, x))
		if err := m.Check(enginetest.EveryNode(t, a), a.tolerance(1)); err != nil {
			t.Error(err)
		}
	})
}

func TestRandomNetworks(t *testing.T) {
	networks, _ := strconv.ParseUint(cmp.Or(os.Getenv("EDGED_TEST_NETWORKS"), "2"), 10, 64)
	eachDevice(t, func(t *testing.T, a Accelerator) {
		for i := range networks {
			seed := uint64(a.turn())*networks + i
			if err := enginetest.RandomNetwork(seed).Check(a, a.tolerance(1)); err != nil {
				t.Errorf("seed %d: %v", seed, err)
			}
		}
	})
}

func TestONNXsOwnCases(t *testing.T) {
	eachDevice(t, func(t *testing.T, a Accelerator) {
		tolerance := enginetest.EachWithin(1e-3, 1e-6)
		if a.Half {
			tolerance = a.tolerance(0.2)
		}
		enginetest.Conformance(t, enginetest.DebianCases(t, "node"), a, tolerance).Require(t, 600)
		if !a.Half {
			enginetest.Conformance(t, enginetest.DebianCases(t, "pytorch-converted"), a, a.tolerance(0.1)).RequirePassed(t, 64)
			enginetest.Conformance(t, enginetest.NewerCases(t), a, tolerance).Require(t, 500)
		}
	})
}

func TestTFLiteModelsMatchLiteRT(t *testing.T) {
	eachDevice(t, func(t *testing.T, a Accelerator) {
		// The devices share a few files out here too.
		patterns := [][]string{{"files/hand_recrop", "inner/alexa"}, {"files/mobilenet_v1*"}, {"files/kws*"}}[a.turn()]
		if os.Getenv("EDGED_TEST_MODELS") != "" {
			patterns = []string{"files/*", "inner/*"}
			if a.Half { // which "auto" gives only to quantised files
				patterns = []string{"files/*_quant*", "files/*_ptq", "files/*_int8", "files/*_model", "inner/*"}
			}
			enginetest.TFLiteOperators(t, a, a.tolerance(1))
		}
		enginetest.TFLiteFiles(t, a, a.tolerance(1), patterns...)
	})
}

func TestRealModelsMatchONNXRuntime(t *testing.T) {
	eachDevice(t, func(t *testing.T, a Accelerator) {
		// A software driver is slow, so the devices share a few models out. 'make test-models' runs all on each.
		quick := []string{"mnist", "ultraface-rfb-320", "minilm"}
		if a.Matrix != nil {
			quick = []string{"vit_small_random", "resnet18_qdq"}
		} else if a.Half {
			quick = []string{"resnet18", "mobilenet_v3"}
		}
		enginetest.RealModels(t, a, a.tolerance(1), quick...)
	})
}
