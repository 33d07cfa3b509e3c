package quant

import (
	"unsafe"

	"edged/engine/internal/tensor"
)

// chunk is how many elements of an Input share a scale.
const chunk = 32

// call is what each assembly routine takes. It goes through rows of blocks, with both counts at least one.
type call struct {
	weights, input, scales, sums, out unsafe.Pointer
	rows, blocks                      int
}

// routines are one instruction set's.
type routines struct {
	name string
	// prepare, if there is one, must have run before a product of a quantised format.
	prepare func()
	// A product writes a float for each row. Of a float format it counts blocks of 8, and its input is floats.
	products [len(layouts)]func(call)
	// These take a cache's lines as rows and count chunks: fp16, or int8 with a scale for each chunk. A blend sums the lines, weighted by the input.
	scoreBytes, blendHalves, blendBytes func(call)
	// round turns the input's chunks into codes in out. It writes each one's scale and sum to scales and sums, twice: see Input.
	round func(call)
}

// active is the best that the processor runs. Whatever it lacks is done in Go.
var active = supported()[0]

// Input is a vector that is ready to be multiplied by many rows.
type Input struct {
	floats []float32
	// For quantised rows it is rounded to int8, chunk by chunk. The lists have an entry for each
	// chunk and then one for each Group. A sum is of the rounded elements, with their scale.
	codes        []int8
	scales, sums []float32
}

// Set keeps x until the next Set. With round, it is also made ready for quantised formats.
func (in *Input) Set(x []float32, round bool) {
	if in.floats = x; !round {
		return
	}
	if active.prepare != nil {
		active.prepare()
	}
	chunks := len(x) / chunk
	if len(in.codes) != len(x) {
		in.codes, in.scales, in.sums = resize(in.codes, len(x)), resize(in.scales, 3*chunks), resize(in.sums, 3*chunks)
	}
	if active.round != nil {
		active.round(call{input: pointer(x), scales: pointer(in.scales), sums: pointer(in.sums), out: pointer(in.codes), blocks: chunks})
		return
	}
	for c := range chunks {
		const rounder = 3 << 22 // adding it leaves no room for a fraction
		values, codes, largest := (*[chunk]float32)(x[c*chunk:]), (*[chunk]int8)(in.codes[c*chunk:]), float32(1e-30)
		for _, v := range values {
			largest = max(largest, v, -v)
		}
		var sums [2]int32
		scale, inverse := largest/127, 127/largest
		for i, v := range values {
			code := int32(float32(v*inverse+rounder) - rounder)
			codes[i], sums[i/Group] = int8(code), sums[i/Group]+code
		}
		in.scales[c], in.scales[chunks+2*c], in.scales[chunks+2*c+1] = scale, scale, scale
		in.sums[c], in.sums[chunks+2*c], in.sums[chunks+2*c+1] = scale*float32(sums[0]+sums[1]), scale*float32(sums[0]), scale*float32(sums[1])
	}
}

func resize[T any](s []T, length int) []T {
	if cap(s) < length {
		return make([]T, length)
	}
	return s[:length]
}

func pointer[T any](s []T) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(s)) }

// Multiply fills out with the products of in and the rows that data starts with.
func (f Format) Multiply(out []float32, data []byte, in *Input) {
	depth := len(in.floats)
	data = data[:len(out)*f.Bytes(depth)]
	c, product := call{weights: pointer(data), out: pointer(out), rows: len(out)}, active.products[f]
	switch {
	case len(out) == 0:
	case product == nil || depth%8 != 0:
		f.multiplyInGo(out, data, in.floats)
	case f.IsFloat():
		c.input, c.blocks = pointer(in.floats), depth/8
		product(c)
	default:
		first := 0
		if f == Q2_K || f == Q3_K || f == Q6_K { // these scale each Group
			first = depth / chunk
		}
		c.input, c.scales, c.sums, c.blocks = pointer(in.codes[:depth]), pointer(in.scales[first:]), pointer(in.sums[first:]), depth/f.BlockWeights()
		product(c)
	}
}

func (f Format) multiplyInGo(out []float32, data []byte, x []float32) {
	var weights [256]float32
	for row := range out {
		var sum float32
		for done := 0; done < len(x); done += len(weights) {
			part := weights[:min(len(weights), len(x)-done)]
			f.Decode(part, data)
			for i, w := range part {
				sum += w * x[done+i]
			}
			data = data[f.Bytes(len(part)):]
		}
		out[row] = sum
	}
}

// Lines are keys or values: fp16, or with Scales, int8 with one for each 32.
type Lines struct {
	Data   []byte
	Scales []float32
}

// HasLineRoutines reports whether Score and Blend can take lines of that width.
func HasLineRoutines(width int) bool { return active.blendHalves != nil && width%chunk == 0 }

func (l Lines) call(lines, width int, input, out []float32) call {
	c := call{input: pointer(input), out: pointer(out), rows: lines, blocks: width / chunk}
	if l.Scales == nil {
		c.weights = pointer(tensor.View[uint16](l.Data)[:lines*width])
	} else {
		c.weights, c.scales = pointer(l.Data[:lines*width]), pointer(l.Scales[:lines*width/chunk])
	}
	return c
}

// Score fills scores, which is not empty, with the products of query and the first lines.
func (l Lines) Score(scores, query []float32) {
	c := l.call(len(scores), len(query), query, scores)
	if l.Scales != nil {
		active.scoreBytes(c)
		return
	}
	c.blocks = len(query) / 8
	active.products[F16](c)
}

// Blend sets out to the sum of the first lines, each times its weight.
func (l Lines) Blend(out, weights []float32) {
	if c := l.call(len(weights), len(out), weights, out); l.Scales != nil {
		active.blendBytes(c)
	} else {
		active.blendHalves(c)
	}
}
