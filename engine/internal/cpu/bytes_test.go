package cpu_test

import (
	"testing"

	"edged/engine/internal/enginetest"
	"edged/engine/internal/graph"
	"edged/engine/internal/plan"
)

func quantisedInput(m model, shape ...int) value { return m.Requantize(m.Input(shape...), 0.008, 120) }

// offCentre returns uint8 weights with one scale and a zero point.
func offCentre(m model, zero float32, shape ...int) value {
	toUint8 := func(v value) value { return m.Op("Cast", attrs{"to": 2}, v) }
	return m.Op("DequantizeLinear", nil, toUint8(m.Random(0, 255.9, shape...)), m.Scalar(0.0011), toUint8(m.Scalar(zero)))
}

var quantisedLayers = map[string]func(model) value{
	"stem and pool": func(m model) value {
		y := m.Requantize(m.Op("Relu", nil, m.QuantizedConv(quantisedInput(m, 2, 3, 19, 23), 21, 7, 2)), 0.01, 5)
		y = m.Requantize(m.Op("MaxPool", attrs{"kernel_shape": []int{3, 3}, "pads": []int{1, 1, 1, 1}}, y), 0.01, 5)
		return m.Requantize(m.QuantizedConv(y, 5, 1, 1), 0.02, 131)
	},
	"residual block": func(m model) value {
		x := quantisedInput(m, 1, 70, 9, 11)
		y := m.Requantize(m.QuantizedConv(m.Requantize(m.QuantizedConv(x, 13, 1, 1), 0.01, 0), 70, 3, 1), 0.012, 99)
		return m.Requantize(m.Op("Relu", nil, m.Op("Add", nil, y, x)), 0.015, 3)
	},
	"deeper than a chunk": func(m model) value { return m.QuantizedConv(quantisedInput(m, 1, 501, 3, 4), 67, 3, 1) },
	"groups": func(m model) value {
		weights := m.Op("DequantizeLinear", nil, m.Op("Cast", attrs{"to": 3}, m.Random(-127, 127, 48, 5, 3, 3)), m.Floats(0.002))
		return m.Op("Conv", attrs{"group": 3}, quantisedInput(m, 1, 15, 5, 6), weights)
	},
	"winograd": func(m model) value {
		x := quantisedInput(m, 2, 19, 13, 11)
		y := m.Requantize(m.QuantizedConv(m.Requantize(m.QuantizedConv(x, 37, 3, 1), 0.01, 0), 19, 3, 1), 0.012, 99)
		return m.QuantizedConv(m.Requantize(m.Op("Add", nil, y, x), 0.015, 3), 17, 3, 1)
	},
	"winograd, in stages": func(m model) value { return residual(m, m.QuantizedConv(quantisedInput(m, 1, 131, 12, 11), 110, 3, 1)) },
	"weights with a zero point": func(m model) value {
		y := m.Requantize(m.Op("Conv", attrs{"pads": []int{1, 0, 1, 2}}, quantisedInput(m, 2, 301, 5, 6), offCentre(m, 170, 70, 301, 3, 3)), 0.2, 128)
		return m.Op("Conv", nil, y, offCentre(m, 31, 5, 70, 1, 1))
	},
	"depthwise": func(m model) value {
		y := m.Requantize(m.QuantizedConv(quantisedInput(m, 2, 4, 23, 67), 21, 1, 1), 0.02, 90)
		for _, window := range [][2]int{{3, 1}, {5, 1}, {3, 2}, {5, 2}} {
			sums := m.Conv(y, 21, window[0], attrs{"group": 21, "strides": []int{window[1], window[1]}})
			y = m.Requantize(m.Op("Clip", nil, sums, m.Scalar(-1), m.Scalar(1.5)), 0.013, 140)
		}
		return y
	},
	"another function": func(m model) value {
		y := m.Requantize(m.SiLU(m.Requantize(m.QuantizedConv(quantisedInput(m, 1, 6, 8, 8), 18, 3, 2), 0.02, 128)), 0.01, 30)
		return residual(m, m.QuantizedConv(y, 9, 2, 1))
	},
	"sliced and reshaped": func(m model) value {
		y := m.Requantize(m.QuantizedConv(quantisedInput(m, 1, 8, 4, 6), 24, 1, 1), 0.02, 128)
		y = m.Requantize(m.QuantizedConv(m.Reshape(m.Narrow(y, 1, 3, 21), 1, 12, 6, 6), 4, 3, 1), 0.02, 100)
		return m.Op("Concat", attrs{"axis": 1}, y, m.Op("Tanh", nil, y))
	},
}

// counting notes the memory of the weights, which shows whether they stayed bytes.
type counting struct {
	using
	weightBytes *int
}

func (c counting) Compile(g *graph.Graph) (plan.Program, error) {
	p, err := c.using.Compile(g)
	shared := map[any]int{}
	p.Memory(shared)
	for _, size := range shared {
		*c.weightBytes += size
	}
	return p, err
}

func TestQuantisedLayersMatchTheReference(t *testing.T) {
	eachSet(t, func(t *testing.T, u using) {
		for name, build := range quantisedLayers {
			m, weightBytes := enginetest.New(1), 0
			// A sum that falls within rounding of a tie may go either way, by one step.
			if err := m.Output(build(m)).Check(counting{u, &weightBytes}, enginetest.RelativeL2(2e-3)); err != nil {
				t.Errorf("%s: %v", name, err)
			}
			count := map[string]int{"deeper than a chunk": 501 * 67 * 9, "weights with a zero point": 301 * 70 * 9}[name]
			if inBytes := weightBytes < 3*count; count > 0 && inBytes != (u.set.MultiplyBytes != nil) {
				t.Errorf("%s: the weights take %d bytes", name, weightBytes)
			}
		}
	})
}
