package kernel

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

const mapRows, mapVectors = 3, 7

func (t trial) mapSize() int { return extent(mapRows, mapVectors*t.Lanes+1, mapVectors*t.Lanes) }

// checkMap takes rows with one element between them, which must stay as it is.
func checkMap[In, Other, Out float32 | int32 | storedByte](t trial, name string, run func(Map), m Map, in []In, other []Other, out []Out,
	reference func(i, column int) Out, relative, absolute float64) {
	t.Helper()
	pitch, want := mapVectors*t.Lanes+1, slices.Clone(out)
	for i := range want {
		if i%pitch < pitch-1 {
			want[i] = reference(i, i%pitch)
		}
	}
	m.In, m.Other, m.Out, m.Rows, m.Vectors = at(in), at(other), at(out), mapRows, mapVectors
	m.InPitch, m.OtherPitch, m.OutPitch = len(tensor.AsBytes(in[:pitch])), len(tensor.AsBytes(other[:pitch])), len(tensor.AsBytes(out[:pitch]))
	run(m)
	compare(t, name, out, want, relative, absolute)
}

func TestFunctions(t *testing.T) {
	infinity := float32(math.Inf(1))
	eachSet(t, func(t trial) {
		for kind, run := range map[ops.ActivationKind]func(Map){
			ops.Clamp: t.Clamp, ops.Affine: t.Affine, ops.Divide: t.Divide, ops.Quantize: t.Quantize, ops.LeakyRelu: t.LeakyRelu,
			ops.HardSwish: t.HardSwish, ops.Sqrt: t.Sqrt, ops.Abs: t.Abs, ops.Exp: t.Exp, ops.Sigmoid: t.Sigmoid, ops.SiLU: t.SiLU,
			ops.Tanh: t.Tanh, ops.Gelu: t.Gelu, ops.GeluTanh: t.GeluTanh,
		} {
			a, absolute := ops.Activation{Kind: kind, A: 0.5, B: 3, C: 9}, 1e-30
			if slices.Contains([]ops.ActivationKind{ops.Affine, ops.HardSwish, ops.Gelu, ops.GeluTanh}, kind) {
				absolute = 5e-7
			}
			for _, bound := range []float32{1e-6, 1, 8, 80} {
				in := t.floats(t.mapSize(), bound)
				copy(in, []float32{0, float32(math.NaN()), infinity, 1e30, -1e30, 200, -200, 1.75, 2.25})
				checkMap(t, fmt.Sprint("function ", kind), run, Map{A: a.A, B: a.B, C: a.C}, in, in, t.floats(len(in), 1),
					func(i, _ int) float32 { return a.Apply(in[i]) }, 1e-6, absolute)
			}
		}
	})
}

func TestArithmetic(t *testing.T) {
	eachSet(t, func(t trial) {
		for op, run := range map[ops.Operation]func(Map){ops.Add: t.Add, ops.Sub: t.Sub, ops.Mul: t.Mul, ops.Div: t.Div, ops.Max: t.Max, ops.Min: t.Min} {
			shape := tensor.Shape{t.mapSize()}
			a, b, want := t.floats(shape[0], 5), t.floats(shape[0], 5), tensor.New(tensor.Float32, shape)
			ops.Elementwise{Op: op}.Run([]tensor.Tensor{tensor.Of(want.Type, shape, a...), tensor.Of(want.Type, shape, b...)}, []tensor.Tensor{want})
			checkMap(t, fmt.Sprint("operation ", op), run, Map{}, a, b, t.floats(len(a), 1), func(i, _ int) float32 { return want.Floats()[i] }, 0, 0)
		}
	})
}

// The numbers are chosen so that every step is exact, ties included.
func TestConversions(t *testing.T) { eachSetWithBytes(t, conversions[byte], conversions[int16]) }

func conversions[T storedByte](t trial) {
	size, quarters := t.mapSize(), func(int) float32 { return float32(t.between(-40, 40)) / 4 }
	x, bytes := made(t, size, quarters), randomBytes[T](t, size)
	sums := made(t, size, func(int) int32 { return int32(t.between(-20, 20)) })
	scale, bias := made(t, mapVectors*t.Lanes, quarters), made(t, mapVectors*t.Lanes, quarters)
	m := Map{Scale: at(scale), Bias: at(bias), A: 0.5, B: -15, C: 90, D: 0.25, E: -20, F: -30, G: 40, Zero: int32(t.ByteOffset + 7)}
	round := func(x, low, high float32) float32 {
		return ops.Activation{Kind: ops.Quantize, A: 1, B: low, C: high}.Apply(x)
	}
	stored := func(q float32) T { return T(int32(q) + m.Zero) }
	rescaled := func(i, column int) float32 { return float32(sums[i])*scale[column] + bias[column] }

	checkMap(t, "ToBytes", t.ToBytes, m, x, x, randomBytes[T](t, size), func(i, _ int) T { return stored(round(x[i]/m.A, m.B, m.C)) }, 0, 0)
	checkMap(t, "FromBytes", t.FromBytes, m, bytes, x, t.floats(size, 1), func(i, _ int) float32 { return (float32(number(t, bytes[i])) + m.B) * m.A }, 0, 0)
	checkMap(t, "Rescale", t.Rescale, m, sums, x, t.floats(size, 1), rescaled, 0, 0)
	checkMap(t, "Requantize", t.Requantize, m, sums, x, randomBytes[T](t, size), func(i, column int) T { return stored(round(rescaled(i, column), m.B, m.C)) }, 0, 0)
	checkMap(t, "RequantizeSum", t.RequantizeSum, m, sums, bytes, randomBytes[T](t, size), func(i, column int) T {
		return stored(round(round(rescaled(i, column), m.B, m.C)*m.A+float32(number(t, bytes[i]))*m.D+m.E, m.F, m.G))
	}, 0, 0)
}

func TestRows(t *testing.T) {
	const rows = 3
	eachSet(t, func(t trial) {
		for length := 1; length <= 2*t.Lanes+1; length++ {
			whole := (length - 1) / t.Lanes
			pitch := (whole + 1) * t.Lanes
			in, out, scale, shift := t.floats(rows*pitch, 20), t.floats(rows*pitch, 1), t.floats(pitch, 1), t.floats(pitch, 1)
			for i := range in {
				if i%pitch >= length {
					in[i] = float32(math.NaN())
				}
			}
			keep := made(t, t.Lanes, func(i int) int32 { return int32(whole*t.Lanes+i-length) >> 31 })
			c := Rows{In: at(in), Out: at(out), Keep: at(keep), Scale: at(scale), Shift: at(shift), Count: rows, Whole: whole,
				InPitch: 4 * pitch, OutPitch: 4 * pitch, Share: 1 / float32(length), Epsilon: 0.1}
			check := func(run func(Rows), reference interface{ Run(in, out []tensor.Tensor) }, absolute float64) {
				run(c)
				row := func(list []float32) tensor.Tensor {
					return tensor.Of(tensor.Float32, tensor.Shape{length}, list[:length]...)
				}
				for first := 0; first < len(in); first += pitch {
					want := row(make([]float32, length))
					reference.Run([]tensor.Tensor{row(in[first:]), row(scale), row(shift)}, []tensor.Tensor{want})
					compare(t, fmt.Sprintf("%T%v of %d", reference, reference, length), out[first:], want.Floats(), 2e-6, absolute)
				}
			}
			check(t.Softmax, ops.Softmax{}, 0)
			check(t.Norm, ops.Norm{Epsilon: c.Epsilon}, 2e-6)
			c.MeanMask = math.MaxUint32
			check(t.Norm, ops.Norm{Epsilon: c.Epsilon, Centred: true}, 2e-6)
		}
	})
}
