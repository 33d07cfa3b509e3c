package enginetest

import (
	"math"
	"slices"

	"edged/engine/internal/graph"
)

// RandomNetwork wires layers together by chance, so that fusion, layout changes
// and shared memory meet in ways that nobody planned.
func RandomNetwork(seed uint64) *Model {
	m := New(seed)
	pick := m.random.IntN
	values := []*graph.Value{m.Input(1+pick(2), 1+pick(17), 3+pick(9), 3+pick(9))}
	for range 6 + pick(10) {
		x := values[len(values)-1-pick(min(len(values), 3))]
		values = append(values, m.randomLayer(x, values))
	}
	return m.Output(values[len(values)-1], values[pick(len(values))], values[pick(len(values))])
}

func (m *Model) randomLayer(x *graph.Value, earlier []*graph.Value) *graph.Value {
	pick, channels := m.random.IntN, x.Shape[1]
	partner := func(fits func(*graph.Value) bool) *graph.Value {
		options := slices.DeleteFunc(slices.Clone(earlier), func(v *graph.Value) bool { return !fits(v) })
		return options[pick(len(options))]
	}
	sameShape := func(v *graph.Value) bool { return v.Shape.Equal(x.Shape) }
	switch pick(27) {
	case 0:
		return m.Conv(x, 1+pick(20), 1+pick(3), graph.Attrs{"strides": []int{1 + pick(2), 1}})
	case 1:
		return m.Op("Relu", nil, m.BatchNorm(m.Conv(x, 8+pick(3)*4, 3, nil)))
	case 2:
		return m.Op("Clip", nil, m.Conv(x, channels, 3, graph.Attrs{"group": channels}), m.Random(-1, -0.5), m.Random(0.5, 1))
	case 3:
		return m.Op("Relu", nil, m.Op("Add", nil, partner(sameShape), m.Conv(x, channels, 1, nil)))
	case 4:
		return m.Op("Add", nil, m.Conv(x, channels, 1, nil), m.Op("Sigmoid", nil, m.Conv(x, channels, 3, nil)))
	case 5:
		return m.Op([]string{"Add", "Mul"}[pick(2)], nil, x, partner(sameShape))
	case 6:
		return m.Op([]string{"Add", "Sub", "Mul", "Div"}[pick(4)], nil, x, m.Random(0.5, 1.5, channels, 1, 1))
	case 7:
		return m.Op("Concat", graph.Attrs{"axis": 1}, x, partner(func(v *graph.Value) bool { return v.Shape[2:].Equal(x.Shape[2:]) }))
	case 8:
		return m.Op([]string{"MaxPool", "AveragePool"}[pick(2)], graph.Attrs{"kernel_shape": []int{3, 2}, "auto_pad": "SAME_LOWER"}, x)
	case 9:
		return m.Op("Mul", nil, x, m.Op("Sigmoid", nil, m.Op("GlobalAveragePool", nil, x)))
	case 10:
		return m.Op("Transpose", graph.Attrs{"perm": [][]int{{0, 1, 3, 2}, {0, 2, 3, 1}}[pick(2)]}, x)
	case 11:
		return m.Op("Slice", nil, x, m.Ints(-1), m.Ints(math.MinInt64), m.Ints(int64(1+pick(3))), m.Ints(int64(-1-pick(2))))
	case 12:
		return m.Op("Reshape", nil, x, m.Ints(0, int64(x.Shape[1+pick(2)]), -1, int64(x.Shape[3])))
	case 13:
		return m.Op("Add", nil, partner(sameShape), m.SiLU(m.Conv(x, channels, 3, nil)))
	case 14:
		return m.LayerNorm(m.Gelu(m.Dense(x, 2+pick(16))))
	case 15:
		tokens := m.Transpose(m.Reshape(x, x.Shape[0], channels, -1), 0, 2, 1)
		mask := []*graph.Value{nil, m.Random(-3, 0, x.Shape[0], 1, 1, tokens.Shape[1])}[pick(2)]
		return m.Reshape(m.Transpose(m.SelfAttention(tokens, 1+pick(3), []int{3, 8, 16}[pick(3)], mask), 0, 2, 1), x.Shape...)
	case 16: // as YOLO's blocks do
		both := m.Conv(x, 16, 1, nil)
		first, second := m.Narrow(both, 1, 0, 8), m.Narrow(both, 1, 8, 16)
		parts := []*graph.Value{first, second, m.Op("Add", nil, second, m.Conv(second, 8, 3, nil)), first, x}
		return m.Conv(m.Op("Concat", graph.Attrs{"axis": 1}, parts[pick(2):3+pick(3)]...), 1+pick(16), 1, nil)
	case 17:
		start := pick(channels)
		return m.Narrow(x, 1, start, start+1+pick(channels-start))
	case 18:
		return m.Op("Resize", graph.Attrs{"mode": []string{"nearest", "linear"}[pick(2)]}, x, nil, nil,
			m.Ints(int64(x.Shape[0]), int64(channels), int64(2+pick(9)), int64(2+pick(9))))
	case 19:
		padded := m.Op("Pad", graph.Attrs{"mode": []string{"constant", "edge"}[pick(2)]}, x, m.Ints(0, int64(pick(2)), 1, 0, 0, 0, int64(pick(2)), 2))
		return m.Conv(padded, 8, 2, graph.Attrs{"pads": []int{0, 1, 0, 0}})
	case 20:
		return m.Op("ConvTranspose", graph.Attrs{"strides": []int{1 + pick(2), 1}, "pads": []int{1, 0, 0, 1}}, x, m.Random(-0.3, 0.3, channels, 1+pick(9), 2, 2))
	case 21:
		return m.Op("Add", nil, x, m.Op([]string{"ReduceMax", "ReduceMean", "ReduceMin"}[pick(3)], graph.Attrs{"axes": [][]int{{1}, {0, 3}, {1, 2, 3}}[pick(3)]}, x))
	case 22:
		return m.Op("InstanceNormalization", graph.Attrs{"epsilon": float32(0.1)}, x, m.Random(0.5, 1.5, channels), m.Random(-1, 1, channels))
	case 23:
		return m.Op("Where", nil, m.Op("Less", nil, x, m.Scalar(0)), m.Op("Mul", nil, x, partner(sameShape)), x)
	case 24: // its indices are computed, so the CPU has a turn
		order := m.Op("Cast", graph.Attrs{"to": 7}, m.Op("Mul", nil, m.Op("ReduceMax", graph.Attrs{"axes": []int{0, 1, 2}, "keepdims": 0}, x), m.Scalar(0)))
		return m.Op("Add", nil, x, m.Op("Gather", graph.Attrs{"axis": 3}, x, order))
	case 25:
		return m.Op("Tanh", nil, m.Op("MatMul", nil, x, m.Op("Mul", nil, m.Transpose(partner(sameShape), 0, 1, 3, 2), m.Scalar(0.1))))
	default:
		return m.BatchNorm(m.Op("Softmax", graph.Attrs{"axis": 1 + pick(3)}, x))
	}
}
