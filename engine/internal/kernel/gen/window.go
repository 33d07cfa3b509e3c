package main

import (
	"math"

	"edged/engine/internal/kernel"
)

type windowKind int

const (
	depthwise windowKind = iota
	blend
	largest
	largestBytes
	depthwiseBytes
)

func (s *set) windows() {
	for kind, field := range []string{depthwise: "Depthwise", blend: "Blend", largest: "Largest", largestBytes: "LargestBytes", depthwiseBytes: "DepthwiseBytes"} {
		define[kernel.Window](s, field, func(f *function) {
			pixels, low, high := f.loaded("Pixels"), f.splatted("Low"), f.splatted("High")
			for _, together := range []int{6, 2, 1} { // pixels, which share each weight and hide each other's latency
				gprs, vecs := f.gprs, f.vecs
				f.while(pixels, together, "pixels", func() { f.window(windowKind(kind), together, low, high) })
				f.gprs, f.vecs = gprs, vecs
			}
		})
	}
}

// window does every channel of some pixels, and leaves In and Out at the next.
func (f *function) window(kind windowKind, pixels int, low, high vec) {
	inputs, sums := several(pixels, f.gpr), several(pixels, f.vec)
	channel, vectors, tap, taps, offset, weights := f.gpr(), f.loaded("Vectors"), f.gpr(), f.gpr(), f.gpr(), f.gpr()
	x, weight, step := f.vec(), f.vec(), f.vectorBytes()
	if kind == largestBytes || kind == depthwiseBytes {
		step = f.byteSize * f.lanes
	}
	var shift, zero vec
	if kind == depthwiseBytes {
		shift, zero = f.splatted("Shift"), f.splatted("Zero")
	}
	// pointAtChannel allows for weights and biases that are floats, and so wider than the pixels.
	pointAtChannel := func(to gpr, field string) {
		f.argument(to, field)
		for range f.vectorBytes() / step {
			f.add(to, channel)
		}
	}
	f.argument(offset, "In")
	for _, input := range inputs {
		f.move(input, offset)
		f.addArgument(offset, "InStep")
	}
	f.setArgument("In", offset)
	f.setNumber(channel, 0)

	f.repeat(vectors, "vector", func() {
		switch kind {
		case depthwise, depthwiseBytes:
			pointAtChannel(offset, "Bias")
			f.load(x, at(offset, 0))
			pointAtChannel(weights, "Weights")
		case blend:
			f.constant(x, 0)
		default:
			f.constant(x, math.Inf(-1))
		}
		for _, sum := range sums {
			f.unary(copyOf, sum, x)
		}
		f.argument(tap, "Taps")
		f.argument(taps, "Count")
		f.while(taps, 1, "tap", func() {
			switch kind {
			case depthwise, depthwiseBytes:
				f.loadInteger(offset, at(tap, 4), 4)
				f.load(weight, indexed(weights, offset))
			case blend:
				f.splat(weight, at(tap, 4))
			}
			f.loadInteger(offset, at(tap, 0), 4)
			f.add(offset, channel)
			for i, sum := range sums {
				if kind == largestBytes {
					f.loadBytes(x, indexed(inputs[i], offset))
					f.unary(toFloat, x, x)
				} else {
					f.loadPixel(x, indexed(inputs[i], offset), kind == depthwiseBytes, shift)
				}
				switch kind {
				case largest:
					f.extreme(larger, sum, x, weight)
				case largestBytes:
					f.binary(larger, sum, x, sum)
				default:
					f.addProduct(sum, x, weight)
				}
			}
			f.addNumber(tap, 8)
		})
		f.argument(offset, "Out")
		f.add(offset, channel)
		for _, sum := range sums {
			if f.clamp(sum, low, high); kind == largestBytes {
				f.unary(toInteger, sum, sum)
				f.storeBytes(at(offset, 0), sum)
			} else {
				f.storePixel(at(offset, 0), sum, kind == depthwiseBytes, zero)
			}
			f.addArgument(offset, "OutStep")
		}
		f.addNumber(channel, step)
	})
	f.argument(offset, "Out")
	for range pixels {
		f.addArgument(offset, "OutStep")
	}
	f.setArgument("Out", offset)
}
