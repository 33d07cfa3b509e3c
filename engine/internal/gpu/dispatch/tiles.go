package dispatch

import (
	"encoding/binary"

	"edged/engine/internal/quant"
	"edged/engine/internal/tensor"
)

// A GPU reads quantised weights in tiles of 16 rows, with the even rows in lanes 0 to 7 and the odd ones in 8 to 15.
// Rows are cut into chunks of 32 weights. A tile is a series of planes, each in order of chunk and then of lane:
//
//	wide    a code's lowest 4 or 8 bits, or a float, in loads of 16 bytes
//	crumbs  its next 2 bits, if it has them
//	single  its next bit, if it has one
//	small   16 bits of scales for a chunk; lanes 8 apart share a word
//	large   the fp16 scale and minimum of a block
//
// So every format is read in whole lines by the same code, shaders/weights.glsl, and grows by 6% at most.
const (
	tileRows     = 16
	chunkWeights = 32
)

// scaling is what a format keeps in the small and large planes.
type scaling int

const (
	ieee            scaling = iota // nothing
	brainFloat                     // nothing
	oneScale                       // small: fp16
	scaleAndMin                    // large only
	byteScaleAndMin                // and large, as with the rest
	twoByteScales
	nibbles // a scale and a minimum for each half of the chunk
)

var scalings = map[quant.Format]scaling{
	quant.BF16: brainFloat, quant.Q8_0: oneScale, quant.Q4_0: oneScale, quant.Q5_0: oneScale, quant.Q4_1: scaleAndMin, quant.Q5_1: scaleAndMin,
	quant.Q2_K: nibbles, quant.Q3_K: twoByteScales, quant.Q4_K: byteScaleAndMin, quant.Q5_K: byteScaleAndMin, quant.Q6_K: twoByteScales,
}

// tiling is where each plane starts in a tile, in words.
type tiling struct {
	format                              quant.Format
	scaling                             scaling
	crumbs, single, small, large, words int
}

func tilingOf(m *quant.Matrix) tiling {
	t, bits, lanes := tiling{format: m.Format, scaling: scalings[m.Format]}, m.Format.Bits(), tileRows*ceilDiv(m.Columns, chunkWeights)
	t.crumbs = lanes * (bits &^ 3)
	t.single = t.crumbs + lanes*(bits&2)
	t.small = t.single + lanes*(bits&1)
	t.large = t.small + lanes/2*flag(t.scaling == oneScale || t.scaling > scaleAndMin)
	t.words = t.large + tileRows*m.Columns/m.Format.BlockWeights()*flag(t.scaling >= scaleAndMin)
	return t
}

// code describes the format to a shader.
func (t tiling) code() int { return t.format.Bits() | int(t.scaling)<<6 | t.format.Zero()<<10 }

// pack writes one row into a zeroed tile.
func (t tiling) pack(tile []byte, row int, data []byte) {
	lane := row/2 + row%2*tileRows/2
	if t.format.IsFloat() {
		for at := 0; at < len(data); at += QuadBytes {
			copy(tile[at*tileRows+lane*QuadBytes:][:QuadBytes], data[at:])
		}
		return
	}
	var block quant.Block
	words, chunks := tensor.View[uint32](tile), t.format.BlockWeights()/chunkWeights
	for number, size := 0, t.format.Bytes(t.format.BlockWeights()); len(data) > 0; number, data = number+1, data[size:] {
		block.Unpack(t.format, data)
		if t.scaling >= scaleAndMin {
			words[t.large+number*tileRows+lane] = uint32(block.Scale) | uint32(block.Min)<<16
		}
		for i := range chunks {
			chunk := number*chunks + i
			t.packCodes(words, chunk, lane, (*[chunkWeights]uint8)(block.Codes[i*chunkWeights:]))
			if t.scaling != scaleAndMin {
				words[t.small+chunk*tileRows/2+lane%8] |= t.smallScales(&block, 2*i) << (lane / 8 * 16)
			}
		}
	}
}

func (t tiling) packCodes(words []uint32, chunk, lane int, codes *[chunkWeights]uint8) {
	const everyByte = 0x01010101
	var c [8]uint32
	for i := range c {
		four := binary.LittleEndian.Uint32(codes[4*i:])
		c[i] = four&0xFF0000FF | four>>8&0xFF00 | four&0xFF00<<8 // neighbours lie 16 bits apart, as halves do
	}
	bits, at := t.format.Bits(), chunk*tileRows+lane
	if bits == 8 {
		copy(words[4*(at+chunk*tileRows):], c[:4])
		copy(words[4*(at+(chunk+1)*tileRows):], c[4:])
		return
	}
	for i := 0; bits&4 != 0 && i < 4; i++ {
		words[4*at+i] = c[2*i]&(15*everyByte) | c[2*i+1]&(15*everyByte)<<4
	}
	for i := 0; bits&2 != 0 && i < 8; i++ {
		words[t.crumbs+2*at+i/4] |= c[i] >> (bits & 4) & (3 * everyByte) << (i % 4 * 2)
	}
	for i := 0; bits&1 != 0 && i < 8; i++ {
		words[t.single+at] |= c[i] >> (bits & 6) & everyByte << i
	}
}

func (t tiling) smallScales(b *quant.Block, group int) uint32 {
	first, second := uint32(uint8(b.Scales[group])), uint32(uint8(b.Scales[group+1]))
	switch t.scaling {
	case byteScaleAndMin:
		return first | uint32(b.Mins[group])<<8
	case twoByteScales:
		return first | second<<8
	case nibbles:
		return first | uint32(b.Mins[group])<<4 | second<<8 | uint32(b.Mins[group+1])<<12
	}
	return uint32(b.Scale)
}
