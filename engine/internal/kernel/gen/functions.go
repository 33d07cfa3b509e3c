package main

import "math"

// maths computes functions in a few spare registers. It loads constants as it needs them, which
// costs nothing beside the arithmetic, and which NEON's destructive multiply-add needs anyway.
type maths struct {
	*function
	p, q, r, k vec
}

func (f *function) maths() maths { return maths{f, f.vec(), f.vec(), f.vec(), f.vec()} }

func (m maths) with(op operation, to, a vec, number float64) {
	m.binary(op, to, a, m.constant(m.k, number))
}

func (m maths) absolute(to, a vec) {
	m.splatBits(m.k, math.MaxInt32)
	m.binary(and, to, a, m.k)
}

// polynomial takes coefficients from the highest power down. The result is in p or q.
func (m maths) polynomial(x vec, coefficients ...float64) vec {
	sum, next := m.constant(m.p, coefficients[0]), m.q
	for _, c := range coefficients[1:] {
		m.addProduct(m.constant(next, c), sum, x)
		sum, next = next, sum
	}
	return sum
}

// splitExp finds exp(x) as r * (1 + x*series), changing x. Results below 2^-126 are zero.
func (m maths) splitExp(x vec) (series vec) {
	const shifter = 0x1.8p23 + 127 // adding it rounds, and leaves a biased exponent in the lowest bits
	m.with(larger, x, x, -88)
	m.with(smaller, x, x, 89)
	m.addProduct(m.constant(m.r, shifter), x, m.constant(m.k, math.Log2E))
	m.with(sub, m.p, m.r, shifter)
	m.addProduct(x, m.p, m.constant(m.k, -math.Ln2))
	m.unary(toExponent, m.r, m.r)
	return m.polynomial(x, 1.0/720, 1.0/120, 1.0/24, 1.0/6, 1.0/2, 1)
}

func (m maths) exp(x vec) {
	series := m.splitExp(x)
	m.addProduct(m.constant(m.k, 1), series, x)
	m.binary(mul, x, m.k, m.r)
}

// gate sets x to x / (1 + exp(minus)), spoiling minus.
func (m maths) gate(x, minus vec) {
	m.exp(minus)
	m.with(add, minus, minus, 1)
	m.binary(div, x, x, minus)
}

// tanh goes by way of exp(2x) - 1, which stays accurate near zero.
func (m maths) tanh(x vec) {
	m.with(smaller, x, x, 10)
	m.binary(add, x, x, x)
	m.binary(mul, x, x, m.splitExp(x))
	m.with(sub, m.p, m.r, 1)
	m.addProduct(m.p, x, m.r)
	m.with(add, x, m.p, 2)
	m.binary(div, x, m.p, x)
}

// gelu is max(x, 0) - |x| erfc(|x|/√2) / 2, with formula 7.1.26 of Abramowitz and Stegun for erfc.
func (m maths) gelu(x, size, t vec) {
	m.absolute(size, x)
	m.with(smaller, size, size, 20)
	m.addProduct(m.constant(t, 1), size, m.constant(m.k, 0.3275911/math.Sqrt2))
	m.binary(div, t, m.constant(m.k, 1), t)
	m.binary(mul, t, t, m.polynomial(t, -1.061405429/2, 1.453152027/2, -1.421413741/2, 0.284496736/2, -0.254829592/2))
	m.binary(mul, t, t, size)
	m.binary(mul, size, size, size)
	m.with(mul, size, size, -0.5)
	m.exp(size)
	m.with(larger, x, x, 0)
	m.addProduct(x, t, size)
}
