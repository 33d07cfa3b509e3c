package quant

import (
	"math"
	"slices"

	"github.com/x448/float16"
)

var encoders = map[Format]func(data []byte, weights []float32){
	Q8_0: encodeQ80, Q5_0: encodeQ50, Q4_0: encodeQ40, Q4_K: encodeQ4K, Q6_K: encodeQ6K,
}

// Encode is the inverse of Decode, for Q8_0, Q5_0, Q4_0, Q4_K and Q6_K. The data must be zeros.
func (f Format) Encode(data []byte, weights []float32) {
	encode, l := encoders[f], &layouts[f]
	for ; len(weights) > 0; data, weights = data[l.bytes:], weights[l.weights:] {
		encode(data[:l.bytes], weights[:l.weights])
	}
}

// putHalf stores a scale, and returns it as it will be read.
func putHalf(data []byte, v float32) float32 {
	rounded := float16.Fromfloat32(v)
	le.PutUint16(data, rounded.Bits())
	return rounded.Float32()
}

func reciprocal(step float32) float32 {
	if step > -1e-30 && step < 1e-30 {
		return 0
	}
	return 1 / step
}

// nearest returns the code from 0 to top that is closest to x.
func nearest(x float32, top int) int { return max(0, min(int(x+0.5), top)) }

func extreme(weights []float32) (far float32) {
	for _, w := range weights {
		if w*w > far*far {
			far = w
		}
	}
	return far
}

// centredStep fits weights to step*(code-zero), for codes below 2*zero. The extreme weight goes to the
// negative end, which reaches further. Steps near that one are tried too, and refined by least squares.
func centredStep(weights []float32, zero int) (step float32) {
	far, best := extreme(weights), float32(0)
	for stretch := float32(-0.8); stretch < 0.9; stretch += 0.2 {
		inverse := -(float32(zero) + stretch) * reciprocal(far)
		var fit, norm float32
		for _, w := range weights {
			code := float32(nearest(w*inverse+float32(zero), 2*zero-1) - zero)
			fit, norm = fit+w*code, norm+code*code
		}
		if fit*fit > best*norm {
			step, best = fit/norm, fit*fit/norm
		}
	}
	return step
}

// shiftedStep fits weights to step*code-least, for codes from 0 to 15 and a least that is not negative.
func shiftedStep(weights []float32) (step, least float32) {
	low, high, count := min(slices.Min(weights), 0), slices.Max(weights), float32(len(weights))
	step, least, best := (high-low)/15, -low, float32(math.MaxFloat32)
	for levels := float32(14); levels < 16.1; levels += 0.25 {
		inverse := levels * reciprocal(high-low)
		var codes, codeSquares, sum, sumSquares, fit float32
		for _, w := range weights {
			code := float32(nearest((w-low)*inverse, 15))
			codes, codeSquares, sum, sumSquares, fit = codes+code, codeSquares+code*code, sum+w, sumSquares+w*w, fit+w*code
		}
		spread := count*codeSquares - codes*codes
		if spread <= 0 {
			continue
		}
		slope, offset := (count*fit-sum*codes)/spread, (codeSquares*sum-codes*fit)/spread
		if offset > 0 {
			slope, offset = fit/codeSquares, 0
		}
		if wrong := sumSquares - slope*fit - offset*sum; wrong < best {
			step, least, best = slope, -offset, wrong
		}
	}
	return step, least
}

func encodeQ80(data []byte, weights []float32) {
	far := extreme(weights)
	inverse := reciprocal(putHalf(data, max(far, -far)/127))
	for i, w := range weights {
		data[2+i] = byte(nearest(w*inverse+127, 254) - 127)
	}
}

func encodeQ40(data []byte, weights []float32) {
	inverse := reciprocal(putHalf(data, centredStep(weights, 8)))
	for i, w := range weights {
		data[2+i%16] |= byte(nearest(w*inverse+8, 15) << (i / 16 * 4))
	}
}

func encodeQ50(data []byte, weights []float32) {
	inverse := reciprocal(putHalf(data, centredStep(weights, 16)))
	for i, w := range weights {
		code := byte(nearest(w*inverse+16, 31))
		data[2+i/8] |= code >> 4 << (i % 8)
		data[6+i%16] |= code & 15 << (i / 16 * 4)
	}
}

func encodeQ4K(data []byte, weights []float32) {
	var steps, leasts [8]float32
	for run := range steps {
		steps[run], leasts[run] = shiftedStep(weights[32*run:][:32])
	}
	stepUnit, leastUnit := putHalf(data, slices.Max(steps[:])/63), putHalf(data[2:], slices.Max(leasts[:])/63)
	for run, packed := 0, data[4:16]; run < len(steps); run++ {
		step, least := byte(nearest(steps[run]*reciprocal(stepUnit), 63)), byte(nearest(leasts[run]*reciprocal(leastUnit), 63))
		if run < 4 {
			packed[run], packed[run+4] = step, least
		} else {
			packed[run+4] = step&15 | least<<4
			packed[run-4] |= step >> 4 << 6
			packed[run] |= least >> 4 << 6
		}
		inverse := reciprocal(stepUnit * float32(step))
		for i, w := range weights[32*run:][:32] {
			data[16+run/2*32+i] |= byte(nearest((w+leastUnit*float32(least))*inverse, 15) << (run % 2 * 4))
		}
	}
}

func encodeQ6K(data []byte, weights []float32) {
	var steps [16]float32
	for group := range steps {
		steps[group] = centredStep(weights[Group*group:][:Group], 32)
	}
	unit := putHalf(data[208:], extreme(steps[:])/-128)
	for group, step := range steps {
		multiple := nearest(step*reciprocal(unit)+128, 255) - 128
		data[192+group] = byte(multiple)
		inverse := reciprocal(unit * float32(multiple))
		for i := Group * group; i < Group*(group+1); i++ {
			code, run := byte(nearest(weights[i]*inverse+32, 63)), i/32
			data[run/4*64+run%2*32+i%32] |= code & 15 << (run % 4 / 2 * 4)
			data[128+run/4*32+i%32] |= code >> 4 << (run % 4 * 2)
		}
	}
}
