package kernel

import (
	"math"
	"slices"
	"testing"
)

func TestWindows(t *testing.T) {
	eachSet(t, func(t trial) {
		for pixels := 1; pixels <= 15; pixels++ {
			c := Window{Pixels: pixels, Count: (pixels + t.between(0, 1)) % 5, Vectors: t.between(1, 3), Low: -0.9, High: 0.8}
			channels := c.Vectors * t.Lanes
			inStep, outStep, reach := channels+t.between(0, 5), channels+t.between(0, 5), 7*max(c.Count-1, 0)
			in, weights, bias := t.floats(extent(pixels, inStep, channels)+reach, 1), t.floats(c.Count*channels, 1), t.floats(channels, 1)
			check := func(name string, run func(Window), weight func(tap int) uint32, start func(channel int) float32, fold func(sum, x float32, tap, channel int) float32) {
				out := t.floats(extent(pixels, outStep, channels), 1)
				want := slices.Clone(out)
				for i := range pixels * channels {
					pixel, channel := i/channels, i%channels
					sum := start(channel)
					for tap := range c.Count {
						sum = fold(sum, in[pixel*inStep+7*tap+channel], tap, channel)
					}
					want[pixel*outStep+channel] = min(max(sum, c.Low), c.High)
				}
				c.In, c.Out, c.Weights, c.Bias, c.InStep, c.OutStep = at(in), at(out), at(weights), at(bias), 4*inStep, 4*outStep
				c.Taps = at(made(t, c.Count, func(tap int) Tap { return Tap{uint32(4 * 7 * tap), weight(tap)} }))
				run(c)
				compare(t, name, out, want, 0, 1e-6)
			}
			check("depthwise", t.Depthwise, func(tap int) uint32 { return uint32(4 * tap * channels) }, func(channel int) float32 { return bias[channel] },
				func(sum, x float32, tap, channel int) float32 { return sum + x*weights[tap*channels+channel] })
			check("blend", t.Blend, func(tap int) uint32 { return math.Float32bits(weights[tap]) }, func(int) float32 { return 0 },
				func(sum, x float32, tap, _ int) float32 { return sum + x*weights[tap] })
			check("largest", t.Largest, func(int) uint32 { return 0 }, func(int) float32 { return -9 },
				func(sum, x float32, _, _ int) float32 { return max(sum, x) })
		}
	})
}

func TestLargestBytes(t *testing.T) { eachSetWithBytes(t, largestBytes[byte], largestBytes[int16]) }

func largestBytes[T storedByte](t trial) {
	const pixels, reach = 9, 5
	channels := 2 * t.Lanes
	in, out := randomBytes[T](t, pixels*channels+reach), randomBytes[T](t, extent(pixels, channels+1, channels))
	want := slices.Clone(out)
	for i := range pixels * channels {
		want[i+i/channels] = T(max(number(t, in[i]), number(t, in[i+reach])))
	}
	t.LargestBytes(Window{In: at(in), Out: at(out), Taps: at(made(t, 2, func(i int) Tap { return Tap{Offset: uint32(i * reach * t.ByteSize)} })),
		Count: 2, Pixels: pixels, Vectors: 2, InStep: channels * t.ByteSize, OutStep: (channels + 1) * t.ByteSize, Low: -128, High: 255})
	compare(t, "largest", out, want, 0, 0)
}

// Between them, the transforms and a product with a transformed filter must make a convolution.
func TestWinogradsTransforms(t *testing.T) {
	eachSet(t, func(t trial) {
		t.convolve(t.Into2, t.OutOf2, [][3]float32{{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}})
		t.convolve(t.Into4, t.OutOf4, [][3]float32{{0.25, 0, 0}, {-1. / 6, -1. / 6, -1. / 6}, {-1. / 6, 1. / 6, -1. / 6},
			{1. / 24, 1. / 12, 1. / 6}, {1. / 24, -1. / 12, 1. / 6}, {0, 0, 1}})
	})
}

func (t trial) convolve(into, outOf func(Transform), g [][3]float32) {
	n, side, channels := len(g), len(g)-2, t.between(1, 3)*t.Lanes
	in, out, terms := t.floats(n*n*channels, 1), t.floats(side*side*channels, 1), t.floats(n*n*channels, 1)
	filter, bias := t.floats(9, 1), t.floats(channels, 1)
	inOrder := func(pixels int) []int64 { return made(t, pixels, func(i int) int64 { return int64(4 * channels * i) }) }
	c := Transform{Pixels: at(in), Offsets: at(inOrder(n * n)), Terms: at(terms), Scratch: at(t.floats(n*n*t.Lanes, 1)),
		Step: 4 * channels, Vectors: channels / t.Lanes}
	into(c)
	for i := range terms {
		var factor float32
		for tap, weight := range filter {
			factor += g[i/channels%n][tap/3] * weight * g[i/channels/n][tap%3]
		}
		terms[i] *= factor
	}
	c.Pixels, c.Offsets, c.Bias, c.Low, c.High = at(out), at(inOrder(side*side)), at(bias), -1, 2
	outOf(c)
	want := make([]float32, len(out))
	for i := range want {
		y, x, sum := i/channels/side, i/channels%side, bias[i%channels]
		for tap, weight := range filter {
			sum += weight * in[((y+tap/3)*n+x+tap%3)*channels+i%channels]
		}
		want[i] = min(max(sum, c.Low), c.High)
	}
	compare(t, "convolution", out, want, 0, 2e-5)
}

func TestWinogradsTransformsOfBytesAreExact(t *testing.T) {
	doubled := [4][3]int32{{2, 0, 0}, {1, 1, 1}, {1, -1, 1}, {0, 0, 2}}
	eachSetWithBytes(t, func(trial) {}, func(t trial) {
		vectors := t.between(1, 3)
		channels := 2 * vectors * t.Lanes
		in, terms, filter := randomBytes[int16](t, 16*channels), randomBytes[int16](t, 16*channels), randomBytes[int16](t, 9)
		inOrder := func(pixels, size int) []int64 {
			return made(t, pixels, func(i int) int64 { return int64(size * channels * i) })
		}
		c := Transform{Pixels: at(in), Offsets: at(inOrder(16, 2)), Terms: at(terms), Scratch: at(t.floats(16*t.Lanes, 1)), Step: 2 * channels, Vectors: vectors}
		t.IntoBytes(c)
		products := made(t, len(terms), func(i int) (sum int32) {
			for tap, weight := range filter {
				sum += doubled[i/channels%4][tap/3] * int32(weight) * doubled[i/channels/4][tap%3] * int32(terms[i])
			}
			return sum
		})
		anything := func(int) int32 { return t.random.Int32N(1000) }
		out, bias := made(t, 4*channels, anything), made(t, channels, anything)
		c.Pixels, c.Offsets, c.Terms, c.Bias, c.Step, c.Vectors = at(out), at(inOrder(4, 4)), at(products), at(bias), 4*channels, 2*vectors
		t.OutOfBytes(c)
		compare(t, "convolution", out, made(t, len(out), func(i int) int32 {
			y, x, sum := i/channels/2, i/channels%2, bias[i%channels]
			for tap, weight := range filter {
				sum += 4 * int32(weight) * int32(in[((y+tap/3)*4+x+tap%3)*channels+i%channels])
			}
			return sum
		}), 0, 0)
	})
}
