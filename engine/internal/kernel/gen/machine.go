package main

import (
	"fmt"
	"math"
	"reflect"
)

// Registers are numbered from zero. Every machine has this many general ones.
type (
	gpr int
	vec int
)

const (
	generalRegisters = 14
	cacheLine        = 64
)

// address is base + offset, or base + index + offset.
type address struct {
	base, index gpr
	indexed     bool
	offset      int
}

func at(base gpr, offset int) address { return address{base: base, offset: offset} }
func indexed(base, index gpr) address { return address{base: base, index: index, indexed: true} }

type condition int

const (
	less condition = iota
	atMost
	equal
	atLeast
	greater
)

// operation works on each lane.
type operation int

const (
	add operation = iota
	sub
	mul
	div
	larger  // a NaN in the first operand survives
	smaller // likewise
	and
	or
	xor
	addIntegers
	subIntegers // this and the next two only where bytes are kept as int16s
	addShorts
	subShorts

	copyOf
	sqrt
	round // to nearest, ties to even
	toFloat
	toInteger  // rounding likewise
	toExponent // moves the lowest bits to where a float's exponent is
)

// traits are what the kernels' shapes depend on.
type traits struct {
	name, arch string
	lanes      int
	registers  int // for vectors
	widestTile int // in vectors
	unroll     int // words of depth in a round of a product's loop
	byteOffset int
	byteSize   int
	// keepsNaN says that larger and smaller keep a NaN in their second operand too.
	keepsNaN bool
}

// tile is the registers of a product. The vectors beyond its sums are the machine's to use.
type tile struct {
	sums             [][]vec // by row
	rows             []gpr
	index, b, bPitch gpr
	bytes            bool
}

// machine is the little that the kernels need of an instruction set. Results come first.
type machine interface {
	describe() traits
	tallestTile(vectors int) int
	begin(name string, arguments reflect.Type)
	end()
	assembly() ([]byte, error)

	argument(to gpr, field string)
	setArgument(field string, from gpr)
	addArgument(to gpr, field string)
	move(to, from gpr)
	add(to, from gpr)
	setNumber(to gpr, number int)
	addNumber(to gpr, number int)
	loadInteger(to gpr, from address, bytes int)
	prefetch(from address)

	label(name string)
	jumpIf(a gpr, c condition, b gpr, label string)
	jumpIfNumber(a gpr, c condition, number int, label string)

	load(to vec, from address)
	store(to address, from vec)
	loadBytes(to vec, from address)  // one for each lane, as int32s
	storeBytes(to address, from vec) // which it may spoil
	splat(to vec, from address)
	splatArgument(to vec, field string)
	splatBits(to vec, bits uint32)
	unary(op operation, to, a vec)
	binary(op operation, to, a, b vec)
	addProduct(to, a, b vec)
	across(op operation, v, spare vec) // leaves the sum or the largest in every lane

	// multiply adds that many words of depth to the sums, and moves b on.
	multiply(t tile, words int)
}

// function is a routine being written.
type function struct {
	machine
	traits
	gprs, vecs, labels int
}

func (f *function) vectorBytes() int { return 4 * f.lanes }

func (f *function) gpr() gpr {
	if f.gprs++; f.gprs > generalRegisters {
		panic("out of general registers")
	}
	return gpr(f.gprs - 1)
}

func (f *function) vec() vec {
	f.vecs++
	return vec(f.vecs - 1)
}

func several[R any](count int, next func() R) []R {
	registers := make([]R, count)
	for i := range registers {
		registers[i] = next()
	}
	return registers
}

func (f *function) loaded(field string) gpr {
	r := f.gpr()
	f.argument(r, field)
	return r
}

func (f *function) splatted(field string) vec {
	v := f.vec()
	f.splatArgument(v, field)
	return v
}

// constant loads a number into v, and returns v.
func (f *function) constant(v vec, number float64) vec {
	f.splatBits(v, math.Float32bits(float32(number)))
	return v
}

func (f *function) newLabel(purpose string) string {
	f.labels++
	return fmt.Sprint(purpose, f.labels)
}

func (f *function) here(purpose string) string {
	label := f.newLabel(purpose)
	f.label(label)
	return label
}

// repeat runs body once, and again until the counter has counted down to zero.
func (f *function) repeat(counter gpr, purpose string, body func()) {
	top := f.here(purpose)
	body()
	f.addNumber(counter, -1)
	f.jumpIfNumber(counter, greater, 0, top)
}

// while runs body for as long as step can be taken from the counter.
func (f *function) while(counter gpr, step int, purpose string, body func()) {
	done := f.newLabel("done")
	f.jumpIfNumber(counter, less, step, done)
	top := f.here(purpose)
	body()
	f.addNumber(counter, -step)
	f.jumpIfNumber(counter, atLeast, step, top)
	f.label(done)
}

func (f *function) clamp(v, low, high vec) {
	f.binary(larger, v, v, low)
	f.binary(smaller, v, v, high)
}

// extreme makes v the larger or the smaller of v and x, or a NaN if either is one. It may spoil spare.
func (f *function) extreme(op operation, v, x, spare vec) {
	if f.keepsNaN {
		f.binary(op, v, x, v)
		return
	}
	// The two orders agree unless one gives a NaN, whose bits no others can clear.
	f.binary(op, spare, x, v)
	f.binary(op, v, v, x)
	f.binary(or, v, v, spare)
}

// frame is a routine's one argument, a struct.
type frame struct{ reflect.Type }

// field returns a field's name as go vet expects it, and its offset.
func (f frame) field(name string) (string, int) {
	field, ok := f.FieldByName(name)
	if !ok {
		panic(fmt.Sprintf("%v has no field %s", f.Type, name))
	}
	return "c_" + name, int(field.Offset)
}
