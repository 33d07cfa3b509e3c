package main

import (
	"math"

	"edged/engine/internal/kernel"
)

// stream is a pointer of a Map, and how far it moves for each vector.
type stream struct {
	field string
	step  int
}

// eachVector runs body with the address of each stream's current vector.
func (f *function) eachVector(streams []stream, body func(places []address)) {
	f.eachGroup(streams, []int{1}, func(_ int, places []address) { body(places) })
}

// eachGroup is eachVector for as many vectors at once as are left in the row, of the given counts.
func (f *function) eachGroup(streams []stream, counts []int, body func(count int, places []address)) {
	rows, vectors := f.loaded("Rows"), f.gpr()
	var starts []gpr
	var places []address
	for _, s := range streams {
		starts, places = append(starts, f.loaded(s.field)), append(places, at(f.gpr(), 0))
	}
	f.repeat(rows, "row", func() {
		for i, s := range streams {
			if f.move(places[i].base, starts[i]); s.field != "Scale" && s.field != "Bias" {
				f.addArgument(starts[i], s.field+"Pitch")
			}
		}
		f.argument(vectors, "Vectors")
		for _, count := range counts {
			f.while(vectors, count, "vector", func() {
				body(count, places)
				for i, s := range streams {
					f.addNumber(places[i].base, count*s.step)
				}
			})
		}
	})
}

// operands are the registers of a function of one element, which leaves its result in x.
type operands struct {
	maths
	x, y, z, a, b, c vec
}

type definition struct {
	field string
	body  func(operands)
}

var shortFunctions = []definition{
	{"Clamp", func(o operands) { o.clamp(o.x, o.a, o.b) }},
	{"Affine", func(o operands) {
		o.binary(mul, o.x, o.x, o.a)
		o.binary(add, o.x, o.x, o.b)
	}},
	{"Divide", func(o operands) { o.binary(div, o.x, o.x, o.a) }},
	{"Quantize", func(o operands) {
		o.binary(div, o.x, o.x, o.a)
		o.unary(round, o.x, o.x)
		o.clamp(o.x, o.b, o.c)
	}},
	{"LeakyRelu", func(o operands) {
		o.with(smaller, o.y, o.x, 0)
		o.with(larger, o.x, o.x, 0)
		o.addProduct(o.x, o.y, o.a)
	}},
	{"HardSwish", func(o operands) {
		o.addProduct(o.constant(o.y, 0.5), o.x, o.constant(o.k, 1.0/6))
		o.clamp(o.y, o.constant(o.p, 0), o.constant(o.q, 1))
		o.binary(mul, o.x, o.x, o.y)
	}},
	{"Sqrt", func(o operands) { o.unary(sqrt, o.x, o.x) }},
	{"Abs", func(o operands) { o.absolute(o.x, o.x) }},
}

// These are long chains of dependent steps, and have no settings.
var longFunctions = []definition{
	{"Exp", func(o operands) { // the square of exp(x/2) reaches both ends of float32's range
		o.with(mul, o.x, o.x, 0.5)
		o.exp(o.x)
		o.binary(mul, o.x, o.x, o.x)
	}},
	{"Sigmoid", func(o operands) {
		o.with(mul, o.y, o.x, -1)
		o.gate(o.constant(o.x, 1), o.y)
	}},
	{"SiLU", func(o operands) {
		o.with(mul, o.y, o.x, -1)
		o.gate(o.x, o.y)
	}},
	{"Tanh", func(o operands) { o.tanh(o.x) }},
	{"Gelu", func(o operands) { o.gelu(o.x, o.y, o.z) }},
	{"GeluTanh", func(o operands) {
		slope := -2 * math.Sqrt(2/math.Pi)
		o.binary(mul, o.y, o.x, o.x)
		o.binary(mul, o.y, o.x, o.polynomial(o.y, 0.044715*slope, slope))
		o.gate(o.x, o.y)
	}},
}

func (s *set) maps() {
	whole := 4 * s.lanes
	for _, each := range longFunctions {
		define[kernel.Map](s, each.field, func(f *function) {
			o := operands{maths: f.maths(), x: f.vec(), y: f.vec(), z: f.vec()}
			f.eachGroup([]stream{{"In", whole}, {"Out", whole}}, []int{f.registers / f.vecs, 1}, func(count int, places []address) {
				o.function = &function{machine: abreast{f.machine, count, vec(f.vecs), whole}, traits: f.traits}
				o.load(o.x, places[0])
				each.body(o)
				o.store(places[1], o.x)
			})
		})
	}
	for _, each := range shortFunctions {
		define[kernel.Map](s, each.field, func(f *function) {
			o := operands{f.maths(), f.vec(), f.vec(), f.vec(), f.splatted("A"), f.splatted("B"), f.splatted("C")}
			f.eachVector([]stream{{"In", whole}, {"Out", whole}}, func(places []address) {
				f.load(o.x, places[0])
				each.body(o)
				f.store(places[1], o.x)
			})
		})
	}
	for _, each := range [][2]string{{"Leak", "Other"}, {"LeakByChannel", "Scale"}} {
		define[kernel.Map](s, each[0], func(f *function) {
			x, below, slope, zero := f.vec(), f.vec(), f.vec(), f.constant(f.vec(), 0)
			f.eachVector([]stream{{"In", whole}, {each[1], whole}, {"Out", whole}}, func(places []address) {
				f.load(x, places[0])
				f.load(slope, places[1])
				f.binary(smaller, below, x, zero)
				f.binary(larger, x, x, zero)
				f.addProduct(x, below, slope)
				f.store(places[2], x)
			})
		})
	}
	for op, field := range []string{add: "Add", sub: "Sub", mul: "Mul", div: "Div", larger: "Max", smaller: "Min"} {
		define[kernel.Map](s, field, func(f *function) {
			x, y, spare := f.vec(), f.vec(), f.vec()
			f.eachVector([]stream{{"In", whole}, {"Other", whole}, {"Out", whole}}, func(places []address) {
				f.load(x, places[0])
				f.load(y, places[1])
				if op := operation(op); op == larger || op == smaller {
					f.extreme(op, x, y, spare)
				} else {
					f.binary(op, x, x, y)
				}
				f.store(places[2], x)
			})
		})
	}
}
