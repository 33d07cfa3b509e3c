package main

import "edged/engine/internal/kernel"

// conversions writes the routines around a product of bytes.
func (s *set) conversions() {
	whole, narrow := 4*s.lanes, s.byteSize*s.lanes
	define[kernel.Map](s, "ToBytes", func(f *function) {
		x, step, low, high, zero := f.vec(), f.splatted("A"), f.splatted("B"), f.splatted("C"), f.splatted("Zero")
		f.eachVector([]stream{{"In", whole}, {"Out", narrow}}, func(places []address) {
			f.load(x, places[0])
			f.binary(div, x, x, step)
			f.clamp(x, low, high)
			f.storeRounded(places[1], x, zero)
		})
	})
	define[kernel.Map](s, "FromBytes", func(f *function) {
		x, step, shift := f.vec(), f.splatted("A"), f.splatted("B")
		f.eachVector([]stream{{"In", narrow}, {"Out", whole}}, func(places []address) {
			f.loadBytes(x, places[0])
			f.unary(toFloat, x, x)
			f.binary(add, x, x, shift)
			f.binary(mul, x, x, step)
			f.store(places[1], x)
		})
	})

	define[kernel.Map](s, "AddToRows", func(f *function) {
		x, addend := f.vec(), f.vec()
		f.eachVector([]stream{{"In", whole}, {"Other", 0}, {"Out", whole}}, func(places []address) {
			f.load(x, places[0])
			f.load(addend, places[1])
			f.binary(addIntegers, x, x, addend)
			f.store(places[2], x)
		})
	})

	sums := []stream{{"In", whole}, {"Scale", whole}, {"Bias", whole}}
	define[kernel.Map](s, "Rescale", func(f *function) {
		f.eachVector(append(sums, stream{"Out", whole}), func(places []address) { f.store(places[3], f.rescale(places)) })
	})
	define[kernel.Map](s, "Requantize", func(f *function) {
		low, high, zero := f.splatted("B"), f.splatted("C"), f.splatted("Zero")
		f.eachVector(append(sums, stream{"Out", narrow}), func(places []address) {
			x := f.rescale(places)
			f.clamp(x, low, high)
			f.storeRounded(places[3], x, zero)
		})
	})
	define[kernel.Map](s, "RequantizeSum", func(f *function) {
		gain, low, high, zero := f.splatted("A"), f.splatted("B"), f.splatted("C"), f.splatted("Zero")
		otherGain, shift, sumLow, sumHigh := f.splatted("D"), f.splatted("E"), f.splatted("F"), f.splatted("G")
		other, sum := f.vec(), f.vec()
		f.eachVector(append(sums, stream{"Out", narrow}, stream{"Other", narrow}), func(places []address) {
			x := f.rescale(places)
			f.clamp(x, low, high)
			f.unary(round, x, x)
			f.loadBytes(other, places[4])
			f.unary(toFloat, other, other)
			f.unary(copyOf, sum, shift)
			f.addProduct(sum, other, otherGain)
			f.addProduct(sum, x, gain)
			f.clamp(sum, sumLow, sumHigh)
			f.storeRounded(places[3], sum, zero)
		})
	})
}

// rescale takes the places of a sum, its scale and its bias.
func (f *function) rescale(places []address) vec {
	sum, scale, x := f.vec(), f.vec(), f.vec()
	f.load(sum, places[0])
	f.unary(toFloat, sum, sum)
	f.load(scale, places[1])
	f.load(x, places[2])
	f.addProduct(x, sum, scale)
	return x
}

func (f *function) storeRounded(to address, x, zero vec) {
	f.unary(toInteger, x, x)
	f.binary(addIntegers, x, x, zero)
	f.storeBytes(to, x)
}
