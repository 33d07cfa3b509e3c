package ops

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/x448/float16"

	"edged/engine/internal/graph"
	"edged/engine/internal/quant"
	"edged/engine/internal/tensor"
)

const nBitsOperator = "com.microsoft.MatMulNBits"

// The inputs of a MatMulNBits.
const (
	nBitsInput = iota
	nBitsCodes // [outputs, blocks, bytes of a block], with the first code in a byte's lowest bits
	nBitsScales
	nBitsZeros // packed as the codes are, or else floats
	nBitsGroups
	nBitsBias
)

func init() {
	define(nBitsOperator, 2, 6, func(c *call) value {
		c.support(c.Input(nBitsGroups) == nil, "with g_idx")
		c.support(!c.flag("weight_prepacked"), "with weights that are packed for CUDA")
		c.present(nBitsScales)
		w, ok := nBitsOf(c.Node, c.Inputs)
		c.support(w.bits == 2 || w.bits == 4 || w.bits == 8, "with %d bits", w.bits)
		c.need(ok, "its weights, scales or zero points do not fit its K, N and block_size")
		weights := c.emit(w, tensor.Float32, shape{w.columns, w.rows}, c.Inputs[nBitsCodes], c.Inputs[nBitsScales], c.Input(nBitsZeros))
		return c.plus(c.matMul(c.Inputs[nBitsInput], weights), c.Input(nBitsBias))
	})
}

// packedCodes describes the weights of a MatMulNBits. As a kernel it expands its codes, scales and zero points to [columns, rows].
type packedCodes struct{ rows, columns, bits, block int }

// nBitsOf reports whether the inputs fit the node's attributes.
func nBitsOf(n *graph.Node, inputs values) (w packedCodes, ok bool) {
	w = packedCodes{graph.Attr(n, "N", 0), graph.Attr(n, "K", 0), graph.Attr(n, "bits", 4), graph.Attr(n, "block_size", 0)}
	if min(w.rows, w.columns, w.block) < 1 || (shape{w.rows, w.columns}).Check() != nil || w.block > tensor.MaxElements || w.block%8 != 0 ||
		!slices.Contains([]int{2, 4, 8}, w.bits) {
		return w, false
	}
	codes, scales := inputs[nBitsCodes], inputs[nBitsScales]
	ok = codes.Type == tensor.Uint8 && codes.Shape.Count() == w.rows*w.blocks()*w.block*w.bits/8
	ok = ok && scales.Type.IsFloat() && scales.Shape.Count() == w.rows*w.blocks()
	if len(inputs) > nBitsZeros && inputs[nBitsZeros] != nil {
		zeros := inputs[nBitsZeros]
		packed := zeros.Type == tensor.Uint8 && zeros.Shape.Count() == w.rows*w.zeroBytes()
		ok = ok && (packed || zeros.Type.IsFloat() && zeros.Shape.Count() == scales.Shape.Count())
	}
	return w, ok
}

// blocks and zeroBytes are for one row.
func (w packedCodes) blocks() int    { return (w.columns + w.block - 1) / w.block }
func (w packedCodes) zeroBytes() int { return (w.blocks()*w.bits + 7) / 8 }

func (w packedCodes) code(data []byte, i int) byte {
	return data[i*w.bits/8] >> (i * w.bits % 8) & byte(1<<w.bits-1)
}

// row returns one row's codes.
func (w packedCodes) row(codes []byte, row int) []byte {
	return codes[row*w.blocks()*w.block*w.bits/8:]
}

// zeros returns the zero point of each block.
func (w packedCodes) zeros(given tensor.Tensor) []float32 {
	if given.Type.IsFloat() {
		return widened[float32](given)
	}
	zeros := slices.Repeat([]float32{float32(int(1) << (w.bits - 1))}, w.rows*w.blocks())
	if given.Data != nil {
		for i := range zeros {
			zeros[i] = float32(w.code(given.Data[i/w.blocks()*w.zeroBytes():], i%w.blocks()))
		}
	}
	return zeros
}

// Run implements graph.Kernel.
func (w packedCodes) Run(in, out []tensor.Tensor) {
	scales, zeros, y := widened[float32](in[1]), w.zeros(in[2]), out[0].Floats()
	for row := range w.rows {
		codes := w.row(in[0].Data, row)
		for column := range w.columns {
			block := row*w.blocks() + column/w.block
			y[column*w.rows+row] = (float32(w.code(codes, column)) - zeros[block]) * scales[block]
		}
	}
}

// leastKeptPacked is the weights in a layer below which expanding them costs too little memory to round their scales for.
const leastKeptPacked = 1 << 16

// KeepPacked gives a MatMulNBits its weights in one of the engine's block formats, if one can hold them.
// It takes the node's inputs, with each that is known as a constant.
func KeepPacked(n *graph.Node, inputs []*graph.Value) {
	if n.Op != nBitsOperator || Check(n) != nil || n.Input(nBitsScales) == nil || n.Input(nBitsGroups) != nil ||
		graph.Attr(n, "weight_prepacked", 0) != 0 || !graph.AllConstant(inputs[nBitsCodes:]) {
		return
	}
	w, ok := nBitsOf(n, inputs)
	unit := quant.Q4_0.BlockWeights()
	if !ok || w.rows*w.columns < leastKeptPacked || w.block%unit != 0 || w.columns%unit != 0 {
		return
	}
	operands := append(Operands(inputs), tensor.Tensor{})
	scales, zeros := widened[float32](operands[nBitsScales]), w.zeros(operands[nBitsZeros])
	centred := !slices.ContainsFunc(zeros, func(zero float32) bool { return int(1)<<(w.bits-1) != int(zero) || zero != float32(int(zero)) })
	m := &quant.Matrix{Rows: w.rows, Columns: w.columns}
	switch {
	case !fitHalves(scales):
		return
	case w.bits == 4 && centred:
		m.Format = quant.Q4_0
	case w.bits == 4:
		m.Format = quant.Q4_1
	case w.bits == 8 && centred:
		m.Format = quant.Q8_0
	default:
		return
	}
	m.Data = tensor.HollowFrom(w.rows*m.RowBytes(), operands[nBitsCodes])
	if m.Data == nil {
		m.Data = tensor.Alloc(w.rows * m.RowBytes())
		w.repack(m, operands[nBitsCodes].Data, scales, zeros)
	}
	n.Inputs = values{nBitsInput: n.Inputs[nBitsInput], nBitsCodes: graph.InBlocks(inputs[nBitsCodes].Name, m), nBitsBias: n.Input(nBitsBias)}
}

// fitHalves reports whether the largest scale keeps its digits as an fp16, even times a zero point.
func fitHalves(scales []float32) bool {
	const least, most = 0x1p-12, 0x1p11
	largest := max(slices.Max(scales), -slices.Min(scales))
	return largest == 0 || largest >= least && largest <= most
}

func (w packedCodes) repack(m *quant.Matrix, codes []byte, scales, zeros []float32) {
	unit := m.Format.BlockWeights()
	putHalf := func(to []byte, number float32) []byte {
		return binary.LittleEndian.AppendUint16(to, float16.Fromfloat32(number).Bits())
	}
	split(w.rows, func(first, end int) {
		for row := first; row < end; row++ {
			from, to := w.row(codes, row), m.Row(row)[:0]
			for column := 0; column < w.columns; column += unit {
				block := row*w.blocks() + column/w.block
				to = putHalf(to, scales[block])
				if m.Format == quant.Q4_1 {
					to = putHalf(to, -zeros[block]*scales[block])
				}
				for i := column; i < column+unit*w.bits/8; i++ {
					if m.Format == quant.Q8_0 {
						to = append(to, from[i]-(math.MaxInt8+1))
					} else { // the two halves of a block share its bytes
						to = append(to, w.code(from, i)|w.code(from, i+unit/2)<<4)
					}
				}
			}
		}
	})
}

// projectPacked is a MatMulNBits after KeepPacked.
func (c *call) projectPacked() value {
	const allowsInt8 = 4
	x, weights := c.Inputs[nBitsInput], c.Inputs[nBitsCodes]
	c.needFloat32(x)
	last := len(x.Shape) - 1
	c.need(last >= 0 && x.Shape[last] == weights.Shape[1], "it cannot multiply %v by weights of %d columns", x.Shape, weights.Shape[1])
	rows := c.flatten(x, last)
	k := Project{KeepsFloats: c.intAttr("accuracy_level", 0) != allowsInt8}
	y := c.emit(k, tensor.Float32, shape{rows.Shape[0], weights.Shape[0]}, values{ProjectInput: rows, ProjectMatrices: weights}...)
	return c.plus(c.reshape(y, resized(x.Shape, last, weights.Shape[0])), c.Input(nBitsBias))
}
