package main

import (
	"fmt"

	"edged/engine/internal/kernel"
)

// rowShape is a window's width and stride, and whether its pixels are bytes.
type rowShape struct {
	width, stride int
	bytes         bool
}

// depthwiseRows writes the routines for the windows that nearly all networks use.
func (s *set) depthwiseRows() {
	s.fields.WriteString("DepthwiseRows: map[RowShape]func(Window){\n")
	for _, bytes := range []bool{false, true} {
		for _, shape := range []rowShape{{3, 1, bytes}, {3, 2, bytes}, {5, 1, bytes}, {5, 2, bytes}} {
			name := fmt.Sprintf("DepthwiseRows%dBy%d", shape.width, shape.stride)
			if bytes {
				name += "Bytes"
			}
			symbol := routine[kernel.Window](s, name, func(f *function) {
				pixels := f.loaded("Pixels")
				for _, together := range []int{8, 4, 2, 1} {
					gprs, vecs := f.gprs, f.vecs
					f.while(pixels, together, "pixels", func() { f.depthwiseRow(shape, together) })
					f.gprs, f.vecs = gprs, vecs
				}
			})
			fmt.Fprintf(&s.fields, "{%d, %d, %t}: %s,\n", shape.width, shape.stride, bytes, symbol)
		}
	}
	s.fields.WriteString("},\n")
}

// depthwiseRow does every channel of some neighbouring pixels, and leaves In and Out at the next.
// It loads each input once for all the windows that cover it.
func (f *function) depthwiseRow(shape rowShape, pixels int) {
	sums, weights, x, shift := several(pixels, f.vec), several(shape.width, f.vec), f.vec(), f.splatted("Shift")
	in, out, vectors := f.loaded("In"), f.loaded("Out"), f.loaded("Vectors")
	inColumn, weightColumn, outStep := f.loaded("InColumn"), f.loaded("WeightColumn"), f.loaded("OutStep")
	firstWeights, bias, tap, taps, place := f.loaded("Weights"), f.loaded("Bias"), f.gpr(), f.gpr(), f.gpr()
	step := f.vectorBytes()
	if shape.bytes {
		step = f.byteSize * f.lanes
	}
	f.repeat(vectors, "vector", func() {
		for _, sum := range sums {
			f.load(sum, at(bias, 0))
		}
		f.argument(tap, "Taps")
		f.argument(taps, "Count")
		f.while(taps, 1, "row", func() {
			f.loadInteger(place, at(tap, 4), 4)
			f.add(place, firstWeights)
			for _, weight := range weights {
				f.load(weight, at(place, 0))
				f.add(place, weightColumn)
			}
			f.loadInteger(place, at(tap, 0), 4)
			f.add(place, in)
			for column := range (pixels-1)*shape.stride + shape.width {
				f.loadPixel(x, at(place, 0), shape.bytes, shift)
				f.add(place, inColumn)
				for pixel, sum := range sums {
					if under := column - pixel*shape.stride; under >= 0 && under < shape.width {
						f.addProduct(sum, x, weights[under])
					}
				}
			}
			f.addNumber(tap, 8)
		})
		low, high, zero := weights[0], weights[1], weights[2]
		f.splatArgument(low, "Low")
		f.splatArgument(high, "High")
		f.splatArgument(zero, "Zero")
		f.move(place, out)
		for _, sum := range sums {
			f.clamp(sum, low, high)
			f.storePixel(at(place, 0), sum, shape.bytes, zero)
			f.add(place, outStep)
		}
		f.addNumber(in, step)
		f.addNumber(out, step)
		f.addNumber(firstWeights, f.vectorBytes())
		f.addNumber(bias, f.vectorBytes())
	})
	f.argument(in, "In")
	f.argument(out, "Out")
	for range pixels {
		f.addArgument(in, "InStep")
		f.add(out, outStep)
	}
	f.setArgument("In", in)
	f.setArgument("Out", out)
}

func (f *function) loadPixel(x vec, from address, bytes bool, shift vec) {
	if !bytes {
		f.load(x, from)
		return
	}
	f.loadBytes(x, from)
	f.unary(toFloat, x, x)
	f.binary(add, x, x, shift)
}

func (f *function) storePixel(to address, x vec, bytes bool, zero vec) {
	if bytes {
		f.storeRounded(to, x, zero)
	} else {
		f.store(to, x)
	}
}
