package cpu_test

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"testing"

	"edged/engine/internal/cpu"
	"edged/engine/internal/enginetest"
	"edged/engine/internal/graph"
	"edged/engine/internal/kernel"
	"edged/engine/internal/plan"
)

type (
	model = *enginetest.Model
	value = *graph.Value
	attrs = graph.Attrs
)

// using stands in for an accelerator, to run a plan on one set of kernels with a guard page after every buffer.
type using struct {
	t   *testing.T
	set *kernel.Set
}

func (using) Refuses(*graph.Node) string { return "" }

func (u using) Compile(g *graph.Graph) (plan.Program, error) {
	return cpu.CompileGuarded(u.t, g, u.set), nil
}

func eachSet(t *testing.T, test func(*testing.T, using)) {
	for _, set := range kernel.Supported() {
		t.Run(set.Name, func(t *testing.T) { test(t, using{t, set}) })
	}
}

// packed returns an input that has been through a channels-last kernel.
func packed(m model, shape ...int) value {
	return m.Op("MaxPool", attrs{"kernel_shape": slices.Repeat([]int{1}, len(shape)-2)}, m.Input(shape...))
}

func residual(m model, y value) value { return m.Op("Add", nil, y, m.Input(y.Shape...)) }

var layers = map[string]func(model) value{
	"conv, awkward": func(m model) value {
		y := m.Conv(m.Input(2, 133, 5, 11), 70, 3, attrs{"pads": []int{2, 0, 1, 3}, "strides": []int{1, 2}, "dilations": []int{2, 1}})
		return m.Op("Relu", nil, residual(m, y))
	},
	"conv, deeper than a chunk": func(m model) value { return m.Op("Relu", nil, residual(m, m.Conv(m.Input(1, 1101, 3, 5), 67, 1, nil))) },
	"conv, many blocks":         func(m model) value { return residual(m, m.SiLU(m.Conv(m.Input(1, 5, 37, 33), 62, 2, nil))) },
	"conv, stem":                func(m model) value { return m.Conv(m.Input(2, 3, 23, 19), 10, 7, attrs{"strides": []int{2, 2}}) },
	"conv, one element":         func(m model) value { return m.Conv(m.Input(1, 1, 1, 1), 1, 1, nil) },
	"conv, one dimension":       func(m model) value { return m.Op("Conv", nil, m.Input(2, 5, 17), m.Random(-1, 1, 6, 5, 4)) },
	"conv, three dimensions": func(m model) value {
		return m.Op("Conv", attrs{"pads": []int{1, 0, 1, 0, 1, 1}}, m.Input(1, 5, 3, 4, 5), m.Random(-1, 1, 6, 5, 2, 3, 2))
	},
	"conv, narrow groups":    func(m model) value { return m.Conv(m.Input(2, 35, 5, 6), 42, 3, attrs{"group": 7}) },
	"conv, wide groups":      func(m model) value { return m.Conv(m.Input(1, 10, 5, 6), 64, 3, attrs{"group": 2}) },
	"conv, depth multiplier": func(m model) value { return m.Conv(m.Input(1, 9, 4, 4), 18, 3, attrs{"group": 9}) },
	"conv, transposed": func(m model) value {
		return m.Op("ConvTranspose", attrs{"strides": []int{2, 3}, "group": 2, "pads": []int{3, 0, 0, 1}}, m.Input(2, 6, 5, 4), m.Random(-1, 1, 6, 5, 3, 2))
	},
	"conv, transposed by phases": func(m model) value {
		window := attrs{"strides": []int{2, 3}, "group": 2, "pads": []int{4, 0, 0, 1}, "output_padding": []int{1, 2}}
		return m.Op("Relu", nil, m.Op("ConvTranspose", window, m.Input(2, 6, 5, 4), m.Random(-1, 1, 6, 5, 3, 7), m.Random(-1, 1, 10)))
	},
	"conv, transposed in one dimension": func(m model) value {
		return m.Op("ConvTranspose", attrs{"strides": []int{8}, "pads": []int{4, 4}}, m.Input(1, 7, 9), m.Random(-1, 1, 7, 3, 16))
	},
	"conv with PRelu": func(m model) value {
		y := m.Op("PRelu", nil, residual(m, m.Conv(m.Input(2, 5, 6, 7), 70, 1, nil)), m.Random(-2, 2, 70, 1, 1))
		y = m.Op("Tanh", nil, m.Op("PRelu", nil, m.Conv(y, 70, 3, attrs{"group": 70}), m.Random(-2, 2, 1, 70, 1, 1)))
		return m.Op("PRelu", nil, m.Conv(y, 7, 1, nil), m.Random(-2, 2, 7))
	},
	"depthwise, by rows": func(m model) value {
		y := m.Input(2, 21, 23, 67)
		for _, window := range [][2]int{{3, 1}, {5, 1}, {3, 2}, {5, 2}} {
			y = m.Op("Relu", nil, m.Conv(y, 21, window[0], attrs{"group": 21, "strides": []int{window[1], window[1]}}))
		}
		return y
	},
	"argmax": func(m model) value { return m.Op("ArgMax", attrs{"axis": 1}, packed(m, 2, 21, 70, 65)) },
	"mean of a large image": func(m model) value {
		return m.Op("AveragePool", attrs{"kernel_shape": []int{37, 41}}, packed(m, 2, 19, 37, 41))
	},
	"depthwise": func(m model) value {
		return residual(m, m.Op("Relu", nil, m.Conv(m.Input(2, 21, 7, 13), 21, 5, attrs{"group": 21})))
	},
	"depthwise, beyond the input": func(m model) value {
		return m.Conv(m.Input(1, 5, 4, 9), 5, 2, attrs{"group": 5, "pads": []int{3, 4, 5, 3}, "dilations": []int{2, 1}, "strides": []int{1, 2}})
	},
	"winograd, large tiles": func(m model) value { return residual(m, m.SiLU(m.Conv(m.Input(2, 19, 23, 26), 35, 3, nil))) },
	"winograd, small tiles": func(m model) value {
		return m.Op("Relu", nil, m.Conv(m.Input(1, 17, 13, 11), 70, 3, attrs{"pads": []int{0, 2, 1, 0}}))
	},
	"winograd, in stages": func(m model) value { return residual(m, m.Conv(m.Input(1, 81, 12, 11), 90, 3, nil)) },
	"dense":               func(m model) value { return m.Gelu(m.Dense(m.Input(3, 301), 11)) },
	"matmul, broadcast":   func(m model) value { return m.Op("MatMul", nil, m.Input(2, 1, 53, 5), m.Input(3, 5, 70)) },
	"matmul, vector":      func(m model) value { return m.Op("MatMul", nil, m.Input(5), packed(m, 2, 5, 4)) },
	"attention":           func(m model) value { return m.SelfAttention(m.Input(2, 51, 24), 3, 16, m.Random(-9, 0, 2, 1, 1, 51)) },
	"attention, odd":      func(m model) value { return m.SelfAttention(m.Input(1, 5, 7), 2, 3, nil) },
	"layer norm":          func(m model) value { return m.LayerNorm(m.Input(3, 5, 301)) },
	"softmax, long rows":  func(m model) value { return m.Op("Softmax", nil, m.Input(3, 1001)) },
	"softmax, large values": func(m model) value {
		return m.Op("Softmax", attrs{"axis": 1}, m.Op("Mul", nil, m.Input(2, 19, 5), m.Random(200, 201)))
	},
	"pool past the padding": func(m model) value {
		return m.Op("AveragePool", attrs{"kernel_shape": []int{3, 3}, "strides": []int{2, 2}, "pads": []int{1, 1, 1, 1},
			"ceil_mode": 1, "count_include_pad": 1}, m.Input(2, 5, 6, 18))
	},
	"mean, channels last":  func(m model) value { return m.Op("GlobalAveragePool", nil, packed(m, 2, 301, 5, 7)) },
	"mean, scattered axes": func(m model) value { return m.Op("ReduceMean", attrs{"axes": []int{0, 2, 3}}, m.Input(3, 5, 7, 9, 2)) },
	"broadcast both ways":  func(m model) value { return m.Op("Sub", nil, packed(m, 2, 5, 1, 7), m.Input(3, 1)) },
	"long rows":            func(m model) value { return m.Op("Mul", nil, m.Input(3, 9001), m.Input(9001)) },
	"join in place": func(m model) value {
		inner := m.Op("Concat", attrs{"axis": 1}, packed(m, 2, 16, 3, 3), m.Op("Neg", nil, packed(m, 2, 32, 3, 3)))
		return m.Conv(m.Op("Concat", attrs{"axis": 1}, inner, m.Input(2, 3, 3, 3), inner), 4, 1, nil)
	},
	"resize": func(m model) value {
		return m.Op("Resize", attrs{"mode": "cubic"}, packed(m, 2, 9, 5, 7), nil, nil, m.Ints(2, 13, 3, 17))
	},
	"gather": func(m model) value {
		return m.Op("Gather", attrs{"axis": 2}, packed(m, 2, 9, 9, 3), m.Ints(8, -9, 3, 3, 1))
	},
	"transpose, large":   func(m model) value { return m.Transpose(m.Input(2, 37, 531), 0, 2, 1) },
	"transpose six axes": func(m model) value { return m.Op("Transpose", nil, m.Input(2, 3, 2, 3, 2, 3)) },
}

func TestLayersMatchTheReference(t *testing.T) {
	eachSet(t, func(t *testing.T, u using) {
		for name, build := range layers {
			m := enginetest.New(1)
			if err := m.Output(build(m)).Check(u, enginetest.RelativeL2(1e-5)); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	})
}

func TestNetworksMatchTheReference(t *testing.T) {
	networks, _ := strconv.ParseUint(cmp.Or(os.Getenv("EDGED_TEST_NETWORKS"), "30"), 10, 64)
	eachSet(t, func(t *testing.T, u using) {
		for seed := range networks {
			if err := enginetest.RandomNetwork(2000+seed).Check(u, enginetest.ToleranceFP32); err != nil {
				t.Errorf("seed %d: %v", 2000+seed, err)
			}
		}
	})
}
