package quant

import (
	"encoding/binary"
	"math"

	"github.com/x448/float16"
)

// Group is how many weights share an entry of Block.Scales and Block.Mins.
const Group = 16

// Block is any quantised format's block, with its bits put in order. Weight i is
//
//	Scale*Scales[i/Group]*(Codes[i]-zero) - Min*Mins[i/Group]
type Block struct {
	Codes      [256]uint8
	Scales     [256 / Group]int8
	Mins       [256 / Group]uint8
	Scale, Min float16.Float16
}

// Unpack reads the block that data starts with. A Block must be used for one format only.
func (b *Block) Unpack(f Format, data []byte) { layouts[f].unpack(b, data) }

// Decode expands the weights that data starts with, until out is full.
func (f Format) Decode(out []float32, data []byte) {
	switch f {
	case F32:
		for i := range out {
			out[i] = math.Float32frombits(le.Uint32(data[4*i:]))
		}
	case F16:
		for i := range out {
			out[i] = half(data[2*i:]).Float32()
		}
	case BF16:
		for i := range out {
			out[i] = math.Float32frombits(uint32(le.Uint16(data[2*i:])) << 16)
		}
	default:
		var b Block
		for l := &layouts[f]; len(out) > 0; out, data = out[l.weights:], data[l.bytes:] {
			l.unpack(&b, data)
			b.expand(out[:l.weights], int32(l.zero))
		}
	}
}

func (b *Block) expand(out []float32, zero int32) {
	blockScale, blockMin := b.Scale.Float32(), b.Min.Float32()
	for group := range len(out) / Group {
		scale, least := blockScale*float32(b.Scales[group]), blockMin*float32(b.Mins[group])
		to := (*[Group]float32)(out[group*Group:])
		for i, code := range (*[Group]uint8)(b.Codes[group*Group:]) {
			to[i] = scale*float32(int32(code)-zero) - least
		}
	}
}

var le = binary.LittleEndian

func half(data []byte) float16.Float16 { return float16.Frombits(le.Uint16(data)) }

const everyByte = 0x0101010101010101

// take sets each code to a field of the matching byte, eight at a time.
func take(codes, from []byte, shift, width int) {
	mask := uint64(1<<width-1) * everyByte
	for i := 0; i < len(from); i += 8 {
		le.PutUint64(codes[i:], le.Uint64(from[i:])>>shift&mask)
	}
}

// raise puts a field of each byte above the bits that the matching code has.
func raise(codes, from []byte, shift, width, above int) {
	mask := uint64(1<<width-1) * everyByte
	for i := 0; i < len(from); i += 8 {
		le.PutUint64(codes[i:], le.Uint64(codes[i:])|le.Uint64(from[i:])>>shift&mask<<above)
	}
}

func (b *Block) unpackQ80(data []byte) {
	b.Scale, b.Scales[0], b.Scales[1] = half(data), 1, 1
	for i := 0; i < 32; i += 8 {
		le.PutUint64(b.Codes[i:], le.Uint64(data[2+i:])^0x80*everyByte)
	}
}

func (b *Block) nibbles(scale, codes []byte) {
	b.Scale, b.Scales[0], b.Scales[1] = half(scale), 1, 1
	take(b.Codes[:], codes[:16], 0, 4)
	take(b.Codes[16:], codes[:16], 4, 4)
}

func (b *Block) fifthBits(bits []byte) {
	for i, eight := range bits[:4] {
		spread := (uint64(eight)*everyByte&0x8040201008040201 + 0x7F*everyByte) >> 3 & (0x10 * everyByte)
		le.PutUint64(b.Codes[8*i:], le.Uint64(b.Codes[8*i:])|spread)
	}
}

// offset reads a number that is added, where the other formats subtract.
func (b *Block) offset(data []byte) { b.Min, b.Mins[0], b.Mins[1] = half(data)^0x8000, 1, 1 }

func (b *Block) unpackQ40(data []byte) { b.nibbles(data, data[2:]) }

func (b *Block) unpackQ41(data []byte) {
	b.nibbles(data, data[4:])
	b.offset(data[2:])
}

func (b *Block) unpackQ50(data []byte) {
	b.nibbles(data, data[6:])
	b.fifthBits(data[2:])
}

func (b *Block) unpackQ51(data []byte) {
	b.nibbles(data, data[8:])
	b.fifthBits(data[4:])
	b.offset(data[2:])
}

func (b *Block) crumbs(codes []byte) {
	for run := range 8 {
		take(b.Codes[32*run:], codes[run/4*32:][:32], run%4*2, 2)
	}
}

func (b *Block) unpackQ2K(data []byte) {
	b.Scale, b.Min = half(data[80:]), half(data[82:])
	for group, both := range data[:16] {
		b.Scales[group], b.Mins[group] = int8(both&15), both>>4
	}
	b.crumbs(data[16:])
}

func (b *Block) unpackQ3K(data []byte) {
	b.Scale = half(data[108:])
	for group := range b.Scales {
		low, high := data[96+group%8]>>(group/8*4)&15, data[104+group%4]>>(group/4*2)&3
		b.Scales[group] = int8(low|high<<4) - 32
	}
	b.crumbs(data[32:])
	for run := range 8 {
		raise(b.Codes[32*run:], data[:32], run, 1, 2)
	}
}

// sixBitScales reads what Q4_K and Q5_K have in common.
func (b *Block) sixBitScales(data, codes []byte) {
	b.Scale, b.Min = half(data), half(data[2:])
	packed := data[4:16]
	for run := range 8 {
		scale, least := packed[run]&63, packed[run+4]&63
		if run >= 4 {
			scale, least = packed[run+4]&15|packed[run-4]>>6<<4, packed[run+4]>>4|packed[run]>>6<<4
		}
		b.Scales[2*run], b.Scales[2*run+1], b.Mins[2*run], b.Mins[2*run+1] = int8(scale), int8(scale), least, least
		take(b.Codes[32*run:], codes[run/2*32:][:32], run%2*4, 4)
	}
}

func (b *Block) unpackQ4K(data []byte) { b.sixBitScales(data, data[16:]) }

func (b *Block) unpackQ5K(data []byte) {
	b.sixBitScales(data, data[48:])
	for run := range 8 {
		raise(b.Codes[32*run:], data[16:48], run, 1, 4)
	}
}

func (b *Block) unpackQ6K(data []byte) {
	b.Scale = half(data[208:])
	for group, scale := range data[192:208] {
		b.Scales[group] = int8(scale)
	}
	for run := range 8 {
		take(b.Codes[32*run:], data[run/4*64+run%2*32:][:32], run%4/2*4, 4)
		raise(b.Codes[32*run:], data[128+run/4*32:][:32], run%4*2, 2, 4)
	}
}
