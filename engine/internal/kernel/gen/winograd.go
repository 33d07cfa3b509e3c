package main

import (
	"math"
	"slices"

	"edged/engine/internal/kernel"
)

// The matrices of Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks", 2015.
var (
	into2  = [][]float64{{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, 1, 0, -1}}
	outOf2 = [][]float64{{1, 1, 1, 0}, {0, 1, -1, -1}}
	into4  = [][]float64{
		{4, 0, -5, 0, 1, 0}, {0, -4, -4, 1, 1, 0}, {0, 4, -4, -1, 1, 0},
		{0, -2, -1, 2, 1, 0}, {0, 2, -1, -2, 1, 0}, {0, 4, 0, -5, 0, 1},
	}
	outOf4 = [][]float64{{1, 1, 1, 1, 1, 0}, {0, 1, -1, 2, -2, 0}, {0, 1, 1, 4, 4, 0}, {0, 1, -1, 8, -8, 1}}
)

func (s *set) transforms() {
	define[kernel.Transform](s, "Into2", func(f *function) { f.transform(into2, false, floats) })
	define[kernel.Transform](s, "OutOf2", func(f *function) { f.transform(outOf2, true, floats) })
	define[kernel.Transform](s, "Into4", func(f *function) { f.transform(into4, false, floats) })
	define[kernel.Transform](s, "OutOf4", func(f *function) { f.transform(outOf4, true, floats) })
	if s.byteSize == 2 {
		define[kernel.Transform](s, "IntoBytes", func(f *function) { f.transform(into2, false, arithmetic{addShorts, subShorts}) })
		define[kernel.Transform](s, "OutOfBytes", func(f *function) { f.transform(outOf2, true, arithmetic{addIntegers, subIntegers}) })
	}
}

// arithmetic is how to add and subtract one type of number.
type arithmetic struct{ plus, minus operation }

var floats = arithmetic{add, sub}

// transform computes M·X·Mᵀ for each vector of channels: along rows into the scratch, and then along columns.
func (f *function) transform(m [][]float64, outwards bool, numbers arithmetic) {
	pixels, offsets, terms, scratch := f.loaded("Pixels"), f.loaded("Offsets"), f.loaded("Terms"), f.loaded("Scratch")
	step, vectors, bias, term, offset := f.loaded("Step"), f.loaded("Vectors"), f.loaded("Bias"), f.gpr(), f.gpr()
	from, to := len(m[0]), len(m)
	x, y, spare := several(from, f.vec), f.vec(), f.vec()
	factors := map[float64]vec{}
	for _, factor := range slices.Concat(m...) {
		if _, loaded := factors[factor]; !loaded && math.Abs(factor) > 1 {
			factors[factor] = f.constant(f.vec(), factor)
		}
	}
	var low, high vec
	if outwards && numbers == floats {
		low, high = f.splatted("Low"), f.splatted("High")
	}
	ahead := f.loaded("Ahead")
	f.add(ahead, pixels)
	pixel := func(i int) address {
		if f.loadInteger(offset, at(offsets, 8*i), 8); outwards || i%from >= 2 { // the next tile shares two columns with this
			f.prefetch(indexed(ahead, offset))
		}
		return indexed(pixels, offset)
	}
	nextTerm := func(use func(address)) {
		use(at(term, 0))
		f.add(term, step)
	}
	between := func(row, column int) address { return at(scratch, (row*from+column)*f.vectorBytes()) }

	f.repeat(vectors, "vector", func() {
		f.move(term, terms)
		// Each pass transposes, so terms lie column by column, and both directions take them in order.
		for line := range from {
			for i, v := range x {
				if outwards {
					nextTerm(func(a address) { f.load(v, a) })
				} else {
					f.load(v, pixel(line*from+i))
				}
			}
			for i, row := range m {
				f.combine(y, row, x, factors, numbers)
				f.store(between(i, line), y)
			}
		}
		for line := range to {
			for i, v := range x {
				f.load(v, between(line, i))
			}
			for i, row := range m {
				if f.combine(y, row, x, factors, numbers); !outwards {
					nextTerm(func(a address) { f.store(a, y) })
					continue
				}
				f.load(spare, at(bias, 0))
				if f.binary(numbers.plus, y, y, spare); numbers == floats {
					f.clamp(y, low, high)
				}
				f.store(pixel(line*to+i), y)
			}
		}
		for _, pointer := range []gpr{pixels, ahead, terms, bias} {
			f.addNumber(pointer, f.vectorBytes())
		}
	})
}

// combine sets y to the sum of x times the weights, one of which is 1.
func (f *function) combine(y vec, weights []float64, x []vec, factors map[float64]vec, numbers arithmetic) {
	first := slices.Index(weights, 1)
	sum := x[first]
	for i, weight := range weights {
		if i != first && math.Abs(weight) == 1 {
			f.binary(map[float64]operation{1: numbers.plus, -1: numbers.minus}[weight], y, sum, x[i])
			sum = y
		}
	}
	if sum != y {
		f.unary(copyOf, y, sum)
	}
	for i, weight := range weights {
		if math.Abs(weight) > 1 {
			f.addProduct(y, x[i], factors[weight])
		}
	}
}
