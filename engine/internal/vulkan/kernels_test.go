package vulkan

import (
	"math"
	"slices"
	"testing"

	"edged/engine/internal/dispatch"
	"edged/engine/internal/enginetest"
	"edged/engine/internal/graph"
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
	y := m.Conv(m.Input(2, 37, 9, 11), 70, 3, attrs{"pads": []int{2, 0, 1, 3}, "strides": []int{1, 2}, "dilations": []int{2, 1}})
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
	"constant output":    func(m model) value { return m.Op("Shape", nil, m.Input(3, 2)) },
	"more workgroups than one axis holds": func(m model) value {
		return m.Op("Add", nil, m.Input(2901, 1), m.Input(1, 2903))
	},
}

func TestKernels(t *testing.T) {
	eachTier(t, func(t *testing.T, compile enginetest.Compiler, tolerance float64) {
		for name, build := range kernelCases {
			m := enginetest.New(1)
			if err := m.Output(build(m)).Check(compile, tolerance/5); err != nil { // one layer, not a whole model
				t.Errorf("%s: %v", name, err)
			}
		}
	})
}

func TestEveryMatrixTile(t *testing.T) {
	onMatrixDevice(t, func(d *Device) {
		if runnable := d.matrix.Runnable(dispatch.HardwareTiles); len(runnable) != len(dispatch.HardwareTiles) {
			t.Fatalf("%s can run only %v", d.Name(), runnable)
		}
		for _, tile := range dispatch.HardwareTiles {
			units := *d.matrix
			units.Tiles, units.Unroll = []dispatch.Tile{tile}, max(units.Unroll, 2)
			m := enginetest.New(1)
			if err := m.Output(awkwardConv(m)).Check(compiler(d, dispatch.Target{Half: true, Matrix: &units}), 1e-3); err != nil {
				t.Errorf("%v: %v", tile, err)
			}
		}
	})
}

func TestHalvesAreRoundedToNearestAndKeepNaN(t *testing.T) {
	d, _ := openValidated(t)
	const step = 1.0 / 1024 // between halves just above one
	given := []float32{1 + 0.75*step, 1 + 0.25*step, 1 + 0.5*step, 1 + 1.5*step, -1 - 0.75*step, float32(math.NaN())}
	want := []float32{1 + step, 1, 1, 1 + 2*step, -1 - step}
	m := enginetest.New(1)
	mean := m.Op("AveragePool", attrs{"kernel_shape": []int{1}}, m.Input(1, len(given), 1))
	m.Output(m.Op("Clip", nil, mean, m.Random(-3, -2), m.Random(2, 3)))
	copy(m.Feed[0].Floats(), given)

	got := runOnce(t, d, m, dispatch.Target{Half: true})
	if !slices.Equal(got[:len(want)], want) || !math.IsNaN(float64(got[len(want)])) {
		t.Errorf("got %v, want %v and NaN", got, want)
	}
}

func TestRandomNetworks(t *testing.T) {
	eachTier(t, func(t *testing.T, compile enginetest.Compiler, tolerance float64) {
		for seed := range uint64(12) {
			if err := enginetest.RandomNetwork(seed).Check(compile, tolerance); err != nil {
				t.Errorf("seed %d: %v", seed, err)
			}
		}
	})
}

func TestONNXsOwnCases(t *testing.T) {
	d, _ := openValidated(t)
	passed := enginetest.Conformance(t, compiler(d, dispatch.Target{}), 1e-5)
	for _, op := range []string{"Add", "AveragePool", "BatchNormalization", "Clip", "Concat", "Conv", "Div", "Exp", "Gemm",
		"GlobalAveragePool", "MatMul", "MaxPool", "Mul", "ReduceMean", "Relu", "Reshape", "Sigmoid", "Slice", "Softmax", "Sub", "Transpose"} {
		if passed[op] == 0 {
			t.Errorf("no case for %s ran", op)
		}
	}
}

func TestRealModelsMatchONNXRuntime(t *testing.T) {
	eachTier(t, func(t *testing.T, compile enginetest.Compiler, tolerance float64) {
		for _, name := range enginetest.RealModels {
			t.Run(name, func(t *testing.T) { enginetest.CheckRealModel(t, name, compile, tolerance) })
		}
	})
}
