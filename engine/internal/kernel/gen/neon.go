package main

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// neon writes arm64. Go's assembler lacks most vector arithmetic, so that is encoded here, with Arm's spelling beside it.
type neon struct {
	text, body    bytes.Buffer
	frame         frame
	constants     []uint32
	usesConstants bool
}

// Beyond the kernels' own registers.
const (
	neonSpare     = 19
	neonConstants = 20
)

func (*neon) describe() traits {
	return traits{name: "neon", keepsNaN: true, arch: "arm64", lanes: 4, registers: 32, widestTile: 4, unroll: 4, byteSize: 1}
}

// tallestTile leaves a register for each row of A, and two for B.
func (*neon) tallestTile(vectors int) int { return min(8, (32-2)/(vectors+1)) }

func (n *neon) begin(name string, arguments reflect.Type) {
	n.frame, n.usesConstants = frame{arguments}, false
	fmt.Fprintf(&n.text, "\nTEXT ·%s(SB), NOSPLIT, $0-%d\n", name, arguments.Size())
}

func (n *neon) end() {
	if n.usesConstants {
		fmt.Fprintf(&n.text, "\tMOVD $constants<>(SB), R%d\n", neonConstants)
	}
	n.emit("RET")
	_, _ = n.body.WriteTo(&n.text) // a Buffer never fails
}

func (n *neon) assembly() ([]byte, error) {
	text := fmt.Appendf(nil, "%s#include \"textflag.h\"\n%s\n", header, &n.text)
	for i, bits := range n.constants {
		for half := range 2 {
			text = fmt.Appendf(text, "DATA constants<>+%d(SB)/8, $0x%08x%08[2]x\n", 16*i+8*half, bits)
		}
	}
	return fmt.Appendf(text, "GLOBL constants<>(SB), RODATA|NOPTR, $%d\n", 16*len(n.constants)), nil
}

func (n *neon) emit(format string, args ...any) { fmt.Fprintf(&n.body, "\t"+format+"\n", args...) }

// encoding is an instruction whose registers go at bits 0, 5 and 16. Its spelling has a # for each.
type encoding struct {
	bits     uint32
	spelling string
}

func (n *neon) encode(e encoding, registers ...int) {
	for i, r := range registers {
		if r >= 32 {
			panic("out of vector registers")
		}
		e.bits, e.spelling = e.bits|uint32(r)<<[]int{0, 5, 16}[i], strings.Replace(e.spelling, "#", fmt.Sprint(r), 1)
	}
	n.emit("WORD $0x%08x // %s", e.bits, e.spelling)
}

func (n *neon) field(name string) string {
	symbol, offset := n.frame.field(name)
	return fmt.Sprintf("%s+%d(FP)", symbol, offset)
}

func (n *neon) argument(to gpr, field string)      { n.emit("MOVD %s, R%d", n.field(field), to) }
func (n *neon) setArgument(field string, from gpr) { n.emit("MOVD R%d, %s", from, n.field(field)) }
func (n *neon) move(to, from gpr)                  { n.emit("MOVD R%d, R%d", from, to) }
func (n *neon) add(to, from gpr)                   { n.emit("ADD R%d, R%d", from, to) }
func (n *neon) setNumber(to gpr, number int)       { n.emit("MOVD $%d, R%d", number, to) }
func (n *neon) label(name string)                  { fmt.Fprintf(&n.body, "%s:\n", name) }

func (n *neon) addArgument(to gpr, field string) {
	n.argument(neonSpare, field)
	n.add(to, neonSpare)
}

func (n *neon) addNumber(to gpr, number int) {
	if number < 0 {
		n.emit("SUB $%d, R%d", -number, to)
	} else {
		n.emit("ADD $%d, R%d", number, to)
	}
}

func (n *neon) loadInteger(to gpr, from address, bytes int) {
	n.emit("%s %d(R%d), R%d", map[int]string{4: "MOVWU", 8: "MOVD"}[bytes], from.offset, from.base, to)
}

var branches = map[condition]string{less: "BLT", atMost: "BLE", equal: "BEQ", atLeast: "BGE", greater: "BGT"}

func (n *neon) jumpIf(a gpr, c condition, b gpr, label string) {
	n.emit("CMP R%d, R%d", b, a)
	n.emit("%s %s", branches[c], label)
}

func (n *neon) jumpIfNumber(a gpr, c condition, number int, label string) {
	n.emit("CMP $%d, R%d", number, a)
	n.emit("%s %s", branches[c], label)
}

func (n *neon) load(to vec, from address) {
	if from.indexed {
		n.encode(encoding{0x3CE06800, "ldr q#, [x#, x#]"}, int(to), int(from.base), int(from.index))
	} else {
		n.emit("FMOVQ %d(R%d), F%d", from.offset, from.base, to)
	}
}

func (n *neon) store(to address, from vec) {
	if to.indexed {
		n.encode(encoding{0x3CA06800, "str q#, [x#, x#]"}, int(from), int(to.base), int(to.index))
	} else {
		n.emit("FMOVQ F%d, %d(R%d)", from, to.offset, to.base)
	}
}

func (n *neon) prefetch(from address) {
	if from.indexed {
		const secondLevel = 2
		n.encode(encoding{0xF8A06800, "prfm #, [x#, x#]"}, secondLevel, int(from.base), int(from.index))
	} else {
		n.emit("PRFM %d(R%d), PLDL2KEEP", from.offset, from.base)
	}
}

func (n *neon) loadWord(to vec, from address) {
	if from.indexed {
		n.emit("FMOVS (R%d)(R%d), F%d", from.base, from.index, to)
	} else {
		n.emit("FMOVS %d(R%d), F%d", from.offset, from.base, to)
	}
}

func (n *neon) loadBytes(to vec, from address) {
	n.loadWord(to, from)
	n.encode(encoding{0x0F08A400, "sxtl v#.8h, v#.8b"}, int(to), int(to))
	n.encode(encoding{0x0F10A400, "sxtl v#.4s, v#.4h"}, int(to), int(to))
}

func (n *neon) storeBytes(to address, from vec) {
	n.encode(encoding{0x0E612800, "xtn v#.4h, v#.4s"}, int(from), int(from))
	n.encode(encoding{0x0E212800, "xtn v#.8b, v#.8h"}, int(from), int(from))
	n.emit("FMOVS F%d, %d(R%d)", from, to.offset, to.base)
}

func (n *neon) splat(to vec, from address) {
	n.loadWord(to, from)
	n.emit("VDUP V%d.S[0], V%[1]d.S4", to)
}

func (n *neon) splatArgument(to vec, field string) {
	n.emit("FMOVS %s, F%d", n.field(field), to)
	n.emit("VDUP V%d.S[0], V%[1]d.S4", to)
}

func (n *neon) splatBits(to vec, bits uint32) {
	if !slices.Contains(n.constants, bits) {
		n.constants = append(n.constants, bits)
	}
	n.usesConstants = true
	n.load(to, at(neonConstants, 16*slices.Index(n.constants, bits)))
}

var neonOperations = map[operation]encoding{
	add:         {0x4E20D400, "fadd v#.4s, v#.4s, v#.4s"},
	sub:         {0x4EA0D400, "fsub v#.4s, v#.4s, v#.4s"},
	mul:         {0x6E20DC00, "fmul v#.4s, v#.4s, v#.4s"},
	div:         {0x6E20FC00, "fdiv v#.4s, v#.4s, v#.4s"},
	larger:      {0x4E20F400, "fmax v#.4s, v#.4s, v#.4s"},
	smaller:     {0x4EA0F400, "fmin v#.4s, v#.4s, v#.4s"},
	and:         {0x4E201C00, "and v#.16b, v#.16b, v#.16b"},
	or:          {0x4EA01C00, "orr v#.16b, v#.16b, v#.16b"},
	xor:         {0x6E201C00, "eor v#.16b, v#.16b, v#.16b"},
	addIntegers: {0x4EA08400, "add v#.4s, v#.4s, v#.4s"},
	sqrt:        {0x6EA1F800, "fsqrt v#.4s, v#.4s"},
	round:       {0x4E218800, "frintn v#.4s, v#.4s"},
	toFloat:     {0x4E21D800, "scvtf v#.4s, v#.4s"},
	toInteger:   {0x4E21A800, "fcvtns v#.4s, v#.4s"},
	toExponent:  {0x4F375400, "shl v#.4s, v#.4s, 23"},
}

func (n *neon) unary(op operation, to, a vec) {
	if op == copyOf {
		n.binary(or, to, a, a)
	} else {
		n.encode(neonOperations[op], int(to), int(a))
	}
}

func (n *neon) binary(op operation, to, a, b vec) {
	n.encode(neonOperations[op], int(to), int(a), int(b))
}

func (n *neon) addProduct(to, a, b vec) { n.emit("VFMLA V%d.S4, V%d.S4, V%d.S4", b, a, to) }

func (n *neon) across(op operation, v, _ vec) {
	pairwise := map[operation]encoding{add: {0x6E20D400, "faddp v#.4s, v#.4s, v#.4s"}, larger: {0x6E20F400, "fmaxp v#.4s, v#.4s, v#.4s"}}
	for range 2 {
		n.encode(pairwise[op], int(v), int(v), int(v))
	}
}

// multiply loads four words of each row of A at once, and multiplies B by one lane after another.
func (n *neon) multiply(t tile, words int) {
	vectors := len(t.sums[0])
	a := vec(len(t.sums) * vectors)
	b := a + vec(len(t.rows))
	for i, row := range t.rows {
		if words == 1 {
			n.loadWord(a+vec(i), indexed(row, t.index))
		} else {
			n.load(a+vec(i), indexed(row, t.index))
		}
	}
	for word := range words {
		byLane := encoding{0x4F801000, fmt.Sprintf("fmla v#.4s, v#.4s, v#.s[%d]", word)}
		if t.bytes {
			byLane = encoding{0x4F80E000, fmt.Sprintf("sdot v#.4s, v#.16b, v#.4b[%d]", word)}
		}
		byLane.bits |= uint32(word&1<<21 | word>>1<<11)
		for column := range vectors {
			weights := b + vec(column%2)
			n.load(weights, at(t.b, 16*column))
			for row, sums := range t.sums {
				n.encode(byLane, int(sums[column]), int(weights), int(a)+row)
			}
		}
		n.add(t.b, t.bPitch)
	}
}
