package main

// abreast repeats each step for several neighbouring vectors, in registers
// of their own, so that one's steps fill the time that another's wait.
type abreast struct {
	machine
	count       int
	apart       vec
	vectorBytes int
}

func (a abreast) each(step func(shift vec, offset int)) {
	for i := range a.count {
		step(vec(i)*a.apart, i*a.vectorBytes)
	}
}

func (a abreast) load(to vec, from address) {
	a.each(func(s vec, offset int) { a.machine.load(to+s, at(from.base, offset)) })
}

func (a abreast) store(to address, from vec) {
	a.each(func(s vec, offset int) { a.machine.store(at(to.base, offset), from+s) })
}

func (a abreast) splatBits(to vec, bits uint32) {
	a.each(func(s vec, _ int) { a.machine.splatBits(to+s, bits) })
}

func (a abreast) unary(op operation, to, x vec) {
	a.each(func(s vec, _ int) { a.machine.unary(op, to+s, x+s) })
}

func (a abreast) binary(op operation, to, x, y vec) {
	a.each(func(s vec, _ int) { a.machine.binary(op, to+s, x+s, y+s) })
}

func (a abreast) addProduct(to, x, y vec) {
	a.each(func(s vec, _ int) { a.machine.addProduct(to+s, x+s, y+s) })
}
