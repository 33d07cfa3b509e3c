package main

import (
	"math"

	"edged/engine/internal/kernel"
)

// rowWalker makes passes over one row after another.
type rowWalker struct {
	*function
	in, out, offset, count gpr
	x, keep                vec
}

func (f *function) rowWalker() rowWalker {
	w := rowWalker{f, f.loaded("In"), f.loaded("Out"), f.gpr(), f.loaded("Keep"), f.vec(), f.vec()}
	f.load(w.keep, at(w.count, 0))
	return w
}

func (w rowWalker) eachRow(body func()) {
	w.repeat(w.loaded("Count"), "row", func() {
		body()
		w.addArgument(w.in, "InPitch")
		w.addArgument(w.out, "OutPitch")
	})
}

// pass loads each vector of a row into x. The body calls mask where the lanes beyond the row's end must be zero.
func (w rowWalker) pass(row gpr, body func(mask func(), last bool)) {
	w.setNumber(w.offset, 0)
	w.argument(w.count, "Whole")
	w.while(w.count, 1, "vector", func() {
		w.load(w.x, indexed(row, w.offset))
		body(func() {}, false)
		w.addNumber(w.offset, w.vectorBytes())
	})
	w.load(w.x, indexed(row, w.offset))
	body(func() { w.binary(and, w.x, w.x, w.keep) }, true)
}

func (s *set) rows() {
	define[kernel.Rows](s, "Softmax", softmax)
	define[kernel.Rows](s, "Norm", norm)
}

func softmax(f *function) {
	w, m, most, sum, lowest := f.rowWalker(), f.maths(), f.vec(), f.vec(), f.vec()
	f.binary(and, w.x, w.keep, f.constant(lowest, math.Inf(-1)))
	f.binary(xor, lowest, lowest, w.x) // in the lanes beyond the end
	w.eachRow(func() {
		f.constant(most, math.Inf(-1))
		w.pass(w.in, func(mask func(), last bool) {
			if mask(); last {
				f.binary(or, w.x, w.x, lowest)
			}
			f.binary(larger, most, w.x, most)
		})
		f.across(larger, most, w.x)
		f.constant(sum, 0)
		w.pass(w.in, func(mask func(), _ bool) {
			f.binary(sub, w.x, w.x, most)
			m.exp(w.x)
			mask()
			f.binary(add, sum, sum, w.x)
			f.store(indexed(w.out, w.offset), w.x)
		})
		f.across(add, sum, w.x)
		f.binary(div, sum, f.constant(w.x, 1), sum)
		w.pass(w.out, func(func(), bool) {
			f.binary(mul, w.x, w.x, sum)
			f.store(indexed(w.out, w.offset), w.x)
		})
	})
}

func norm(f *function) {
	w, scale, shift := f.rowWalker(), f.loaded("Scale"), f.loaded("Shift")
	share, meanMask, epsilon := f.splatted("Share"), f.splatted("MeanMask"), f.splatted("Epsilon")
	mean, gain, factor, y := f.vec(), f.vec(), f.vec(), f.vec()
	w.eachRow(func() {
		f.constant(mean, 0)
		w.pass(w.in, func(mask func(), _ bool) {
			mask()
			f.binary(add, mean, mean, w.x)
		})
		f.across(add, mean, w.x)
		f.binary(mul, mean, mean, share)
		f.binary(and, mean, mean, meanMask)
		f.constant(gain, 0)
		w.pass(w.in, func(mask func(), _ bool) {
			f.binary(sub, w.x, w.x, mean)
			mask()
			f.addProduct(gain, w.x, w.x)
		})
		f.across(add, gain, w.x)
		f.binary(mul, gain, gain, share)
		f.binary(add, gain, gain, epsilon)
		f.unary(sqrt, gain, gain)
		f.binary(div, gain, f.constant(w.x, 1), gain)
		w.pass(w.in, func(func(), bool) {
			f.binary(sub, w.x, w.x, mean)
			f.binary(mul, w.x, w.x, gain)
			f.load(factor, indexed(scale, w.offset))
			f.load(y, indexed(shift, w.offset))
			f.addProduct(y, w.x, factor)
			f.store(indexed(w.out, w.offset), y)
		})
	})
}
