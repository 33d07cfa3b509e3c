package main

import (
	"bytes"
	"go/token"
	"go/types"
	"reflect"
	"slices"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/gotypes"
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/pass"
	"github.com/mmcloughlin/avo/printer"
	"github.com/mmcloughlin/avo/reg"
	"github.com/mmcloughlin/avo/x86"
)

// avx writes AVX2 or AVX-512, with avo.
type avx struct {
	traits
	width     reg.Spec
	file      *ir.File
	function  *ir.Function
	frame     frame
	constants []uint32
}

func newAVX2() *avx {
	t := traits{name: "avx2", arch: "amd64", lanes: 8, registers: 16, widestTile: 2, unroll: 4, byteSize: 2}
	return &avx{traits: t, width: reg.S256, file: ir.NewFile()}
}

func newAVX512() *avx {
	t := traits{name: "avx512", arch: "amd64", lanes: 16, registers: 32, widestTile: 4, unroll: 1, byteOffset: 128, byteSize: 1}
	return &avx{traits: t, width: reg.S512, file: ir.NewFile()}
}

func (a *avx) describe() traits { return a.traits }

// tallestTile leaves registers for a row of B and one element of A.
func (a *avx) tallestTile(vectors int) int { return min(8, (a.registers-vectors-1)/vectors) }

func (a *avx) begin(name string, arguments reflect.Type) {
	a.function, a.frame = ir.NewFunction(name), frame{arguments}
	a.function.Attributes = attr.NOSPLIT
	// avo needs only the argument's name and size.
	standIn := types.NewNamed(types.NewTypeName(token.NoPos, nil, arguments.Name(), nil), types.NewArray(types.Typ[types.Byte], int64(arguments.Size())), nil)
	parameters := types.NewTuple(types.NewParam(token.NoPos, nil, "c", standIn))
	a.function.SetSignature(gotypes.NewSignature(nil, types.NewSignatureType(nil, nil, nil, parameters, nil, false)))
	a.file.AddSection(a.function)
}

func (a *avx) end() {
	a.emit(x86.VZEROUPPER())
	a.emit(x86.RET())
}

func (a *avx) constantTable() *ir.Global { return ir.NewStaticGlobal("constants") }

func (a *avx) assembly() ([]byte, error) {
	table := a.constantTable()
	table.Attributes = attr.RODATA | attr.NOPTR
	for _, bits := range a.constants {
		table.Append(operand.U32(bits))
	}
	a.file.AddSection(table)
	if err := pass.Concat(pass.Verify, pass.Func(pass.IncludeTextFlagHeader)).Execute(a.file); err != nil {
		return nil, err
	}
	text, err := printer.NewGoAsm(printer.Config{Name: "gen"}).Print(a.file)
	return append(bytes.TrimSpace(text), '\n'), err
}

func (a *avx) emit(instruction *ir.Instruction, err error) {
	if err != nil {
		panic(a.function.Name + ": " + err.Error())
	}
	a.function.AddInstruction(instruction)
}

var generals = [generalRegisters]reg.GPPhysical{
	reg.RAX, reg.RBX, reg.RCX, reg.RDX, reg.RSI, reg.RDI, reg.R8, reg.R9, reg.R10, reg.R11, reg.R12, reg.R13, reg.R14, reg.R15,
}

func (a *avx) v(v vec) operand.Op {
	if int(v) >= a.registers {
		panic(a.function.Name + ": out of vector registers")
	}
	return reg.Vector.Lookup(reg.Index(v), a.width)
}

func memory(place address) operand.Mem {
	m := operand.Mem{Base: generals[place.base], Disp: place.offset}
	if place.indexed {
		m.Index, m.Scale = generals[place.index], 1
	}
	return m
}

func (a *avx) field(name string) operand.Mem { return operand.NewParamAddr(a.frame.field(name)) }

func (a *avx) argument(to gpr, field string)      { a.emit(x86.MOVQ(a.field(field), generals[to])) }
func (a *avx) setArgument(field string, from gpr) { a.emit(x86.MOVQ(generals[from], a.field(field))) }
func (a *avx) addArgument(to gpr, field string)   { a.emit(x86.ADDQ(a.field(field), generals[to])) }
func (a *avx) move(to, from gpr)                  { a.emit(x86.MOVQ(generals[from], generals[to])) }
func (a *avx) add(to, from gpr)                   { a.emit(x86.ADDQ(generals[from], generals[to])) }
func (a *avx) setNumber(to gpr, number int)       { a.emit(x86.MOVQ(operand.I32(number), generals[to])) }
func (a *avx) addNumber(to gpr, number int)       { a.emit(x86.ADDQ(operand.I32(number), generals[to])) }
func (a *avx) prefetch(from address)              { a.emit(x86.PREFETCHT1(memory(from))) }
func (a *avx) label(name string)                  { a.function.AddLabel(ir.Label(name)) }

func (a *avx) loadInteger(to gpr, from address, bytes int) {
	if bytes == 4 {
		a.emit(x86.MOVL(memory(from), generals[to].As32()))
	} else {
		a.emit(x86.MOVQ(memory(from), generals[to]))
	}
}

var jumps = map[condition]func(operand.Op) (*ir.Instruction, error){less: x86.JLT, atMost: x86.JLE, equal: x86.JEQ, atLeast: x86.JGE, greater: x86.JGT}

func (a *avx) jumpIf(x gpr, c condition, y gpr, label string) {
	a.emit(x86.CMPQ(generals[x], generals[y]))
	a.emit(jumps[c](operand.LabelRef(label)))
}

func (a *avx) jumpIfNumber(x gpr, c condition, number int, label string) {
	a.emit(x86.CMPQ(generals[x], operand.I32(number)))
	a.emit(jumps[c](operand.LabelRef(label)))
}

func (a *avx) load(to vec, from address)          { a.emit(x86.VMOVUPS(memory(from), a.v(to))) }
func (a *avx) store(to address, from vec)         { a.emit(x86.VMOVUPS(a.v(from), memory(to))) }
func (a *avx) splat(to vec, from address)         { a.emit(x86.VBROADCASTSS(memory(from), a.v(to))) }
func (a *avx) splatArgument(to vec, field string) { a.emit(x86.VBROADCASTSS(a.field(field), a.v(to))) }
func (a *avx) addProduct(to, x, y vec)            { a.emit(x86.VFMADD231PS(a.v(y), a.v(x), a.v(to))) }

func (a *avx) loadBytes(to vec, from address) {
	if a.byteSize == 1 {
		a.emit(x86.VPMOVZXBD(memory(from), a.v(to)))
	} else {
		a.emit(x86.VPMOVSXWD(memory(from), a.v(to)))
	}
}

func (a *avx) storeBytes(to address, from vec) {
	if a.byteSize == 1 {
		a.emit(x86.VPMOVDB(a.v(from), memory(to)))
		return
	}
	const evenQuarters = operand.U8(0b10_00)
	a.emit(x86.VPACKSSDW(a.v(from), a.v(from), a.v(from)))
	a.emit(x86.VPERMQ(evenQuarters, a.v(from), a.v(from)))
	a.emit(x86.VMOVDQU(reg.Vector.Lookup(reg.Index(from), reg.S128), memory(to)))
}

func (a *avx) splatBits(to vec, bits uint32) {
	if !slices.Contains(a.constants, bits) {
		a.constants = append(a.constants, bits)
	}
	a.emit(x86.VBROADCASTSS(a.constantTable().Base().Offset(4*slices.Index(a.constants, bits)), a.v(to)))
}

var avxOperations = map[operation]func(...operand.Op) (*ir.Instruction, error){
	add: x86.VADDPS, sub: x86.VSUBPS, mul: x86.VMULPS, div: x86.VDIVPS, larger: x86.VMAXPS, smaller: x86.VMINPS,
	and: x86.VANDPS, or: x86.VORPS, xor: x86.VXORPS,
	addIntegers: x86.VPADDD, subIntegers: x86.VPSUBD, addShorts: x86.VPADDW, subShorts: x86.VPSUBW,
	copyOf: x86.VMOVAPS, sqrt: x86.VSQRTPS, toFloat: x86.VCVTDQ2PS, toInteger: x86.VCVTPS2DQ,
}

func (a *avx) unary(op operation, to, x vec) {
	const nearestQuietly = operand.U8(8)
	switch {
	case op == toExponent:
		a.emit(x86.VPSLLD(operand.U8(23), a.v(x), a.v(to)))
	case op == round && a.width == reg.S512:
		a.emit(x86.VRNDSCALEPS(nearestQuietly, a.v(x), a.v(to)))
	case op == round:
		a.emit(x86.VROUNDPS(nearestQuietly, a.v(x), a.v(to)))
	default:
		a.emit(avxOperations[op](a.v(x), a.v(to)))
	}
}

func (a *avx) binary(op operation, to, x, y vec) {
	if op == larger || op == smaller {
		x, y = y, x // given a NaN, these return their second source
	}
	a.emit(avxOperations[op](a.v(y), a.v(x), a.v(to)))
}

func (a *avx) across(op operation, v, spare vec) {
	const swapHalves, swapNeighbours = operand.U8(0b01_00_11_10), operand.U8(0b10_11_00_01)
	fold := func(shuffle *ir.Instruction, err error) {
		a.emit(shuffle, err)
		a.binary(op, v, v, spare)
	}
	if a.width == reg.S512 {
		fold(x86.VSHUFF32X4(swapHalves, a.v(v), a.v(v), a.v(spare)))
		fold(x86.VSHUFF32X4(swapNeighbours, a.v(v), a.v(v), a.v(spare)))
	} else {
		fold(x86.VPERM2F128(operand.U8(1), a.v(v), a.v(v), a.v(spare)))
	}
	fold(x86.VPERMILPS(swapHalves, a.v(v), a.v(spare)))
	fold(x86.VPERMILPS(swapNeighbours, a.v(v), a.v(spare)))
}

func (a *avx) multiply(t tile, words int) {
	vectors := len(t.sums[0])
	element := vec(len(t.sums) * vectors)
	b := element + 1
	for word := range words {
		for i := range vectors {
			a.load(b+vec(i), at(t.b, 4*a.lanes*i))
		}
		a.add(t.b, t.bPitch)
		for row, sums := range t.sums {
			a.splat(element, address{t.rows[row], t.index, true, 4 * word})
			if t.bytes && a.byteSize == 2 {
				a.addPairProducts(sums, element, b)
				continue
			}
			for i, sum := range sums {
				if t.bytes {
					a.emit(x86.VPDPBUSD(a.v(b+vec(i)), a.v(element), a.v(sum)))
				} else {
					a.addProduct(sum, element, b+vec(i))
				}
			}
		}
	}
}

// addPairProducts multiplies int16s for one or two sums. It spoils element, and the register after B's.
func (a *avx) addPairProducts(sums []vec, element, b vec) {
	products := []vec{b + vec(len(sums)), element}
	for i := range sums {
		a.emit(x86.VPMADDWD(a.v(b+vec(i)), a.v(element), a.v(products[i])))
	}
	for i, sum := range sums {
		a.binary(addIntegers, sum, sum, products[i])
	}
}
