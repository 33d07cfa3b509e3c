package synthetic

import (
	"math"
	"slices"
	"time"
)

// dot takes slices of one length. It keeps four sums, which more than halves the time of every reference.
func dot(a, b []float32) float32 {
	var s0, s1, s2, s3 float32
	for len(a) >= 4 && len(b) >= 4 {
		s0 += a[0] * b[0]
		s1 += a[1] * b[1]
		s2 += a[2] * b[2]
		s3 += a[3] * b[3]
		a, b = a[4:], b[4:]
	}
	for i := range a {
		s0 += a[i] * b[i]
	}
	return s0 + s1 + s2 + s3
}

// ReferenceRate measures, in a fiftieth of a second, the multiply-adds a second at which Write works.
func ReferenceRate() float64 {
	const length, repeats, trials = 1024, 16, 20 * time.Millisecond
	numbers := slices.Repeat([]float32{0.1, -0.3}, length/2)
	fastest := trials
	for began := time.Now(); time.Since(began) < trials; {
		start := time.Now()
		for range repeats {
			dot(numbers, numbers)
		}
		fastest = min(fastest, max(time.Since(start), 1))
	}
	return length * repeats / fastest.Seconds()
}

func mapped(x []float32, f func(float32) float32) []float32 {
	y := make([]float32, len(x))
	for i, v := range x {
		y[i] = f(v)
	}
	return y
}

func sum(a, b []float32) []float32 {
	y := slices.Clone(a)
	for i := range y {
		y[i] += b[i]
	}
	return y
}

// convolution is a square one over a square image, padded by half its size.
type convolution struct {
	inputs, outputs, groups int
	side, size, stride      int
}

func (c convolution) outputSide() int { return (c.side + c.stride - 1) / c.stride }

// taps counts the weights of one output channel.
func (c convolution) taps() int { return c.inputs / c.groups * c.size * c.size }

func (c convolution) apply(x, weights, bias []float32) []float32 {
	pixels, taps := c.outputSide()*c.outputSide(), c.taps()
	y := make([]float32, c.outputs*pixels)
	var window []float32
	for pixel := range pixels {
		window = c.appendWindow(window[:0], x, pixel)
		for out := range c.outputs {
			group := out / (c.outputs / c.groups)
			y[out*pixels+pixel] = bias[out] + dot(weights[out*taps:][:taps], window[group*taps:][:taps])
		}
	}
	return y
}

// appendWindow gathers what one output pixel sees of every input channel.
func (c convolution) appendWindow(window, x []float32, pixel int) []float32 {
	top := pixel/c.outputSide()*c.stride - c.size/2
	left := pixel%c.outputSide()*c.stride - c.size/2
	for channel := range c.inputs {
		for row := top; row < top+c.size; row++ {
			for column := left; column < left+c.size; column++ {
				var v float32
				if min(row, column) >= 0 && max(row, column) < c.side {
					v = x[(channel*c.side+row)*c.side+column]
				}
				window = append(window, v)
			}
		}
	}
	return window
}

// project multiplies each row of x by weights, which has a row for each output.
func project(x, weights, bias []float32) (y []float32) {
	inputs := len(weights) / len(bias)
	for row := range slices.Chunk(x, inputs) {
		for out := range bias {
			y = append(y, bias[out]+dot(row, weights[out*inputs:][:inputs]))
		}
	}
	return y
}

const epsilon = 1e-5

// rmsNorm scales each row of x to a root mean square of one, and then by gain.
func rmsNorm(x, gain []float32) (y []float32) {
	for row := range slices.Chunk(x, len(gain)) {
		size := float32(math.Sqrt(float64(dot(row, row))/float64(len(row)) + epsilon))
		for i, v := range row {
			y = append(y, v/size*gain[i])
		}
	}
	return y
}

func layerNorm(x, gain, bias []float32) (y []float32) {
	for row := range slices.Chunk(x, len(gain)) {
		var mean float32
		for _, v := range row {
			mean += v / float32(len(row))
		}
		centred := mapped(row, func(v float32) float32 { return v - mean })
		y = append(y, sum(rmsNorm(centred, gain), bias)...)
	}
	return y
}

// attention has heads of queries, which share keyHeads of keys and values.
type attention struct {
	tokens, heads, keyHeads, depth int
	causal                         bool
}

func (a attention) apply(queries, keys, values []float32) []float32 {
	y := make([]float32, len(queries))
	scores := make([]float64, a.tokens)
	for token := range a.tokens {
		if a.causal {
			scores = scores[:token+1]
		}
		for head := range a.heads {
			at := (token*a.heads + head) * a.depth
			shared := func(x []float32, other int) []float32 {
				return x[(other*a.keyHeads+head*a.keyHeads/a.heads)*a.depth:][:a.depth]
			}
			for other := range scores {
				scores[other] = float64(dot(queries[at:][:a.depth], shared(keys, other))) / math.Sqrt(float64(a.depth))
			}
			softmax(scores)
			for other, weight := range scores {
				for i, v := range shared(values, other) {
					y[at+i] += float32(weight) * v
				}
			}
		}
	}
	return y
}

func softmax(scores []float64) {
	highest, total := slices.Max(scores), 0.0
	for i, score := range scores {
		scores[i] = math.Exp(score - highest)
		total += scores[i]
	}
	for i := range scores {
		scores[i] /= total
	}
}

// rotate turns each pair of neighbours in each head by an angle that grows with the token's position.
func rotate(x []float32, tokens, depth int, base float64) []float32 {
	y := make([]float32, len(x))
	width := len(x) / tokens
	for i := 0; i < len(x); i += 2 {
		sin, cos := math.Sincos(float64(i/width) * math.Pow(base, -float64(i%depth)/float64(depth)))
		y[i] = x[i]*float32(cos) - x[i+1]*float32(sin)
		y[i+1] = x[i]*float32(sin) + x[i+1]*float32(cos)
	}
	return y
}
