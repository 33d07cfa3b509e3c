package ops

import (
	"math/bits"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// Each of these makes its product twice, exactly and in float32. Quantised
// models cast it to float32 at once, so the exact one goes unread and is dropped.
func init() {
	define("MatMulInteger", 2, 4, func(c *call) value {
		a, b := c.centreBytes(c.Inputs[0], c.perRow(c.Input(2))), c.centreBytes(c.Inputs[1], c.Input(3))
		float := c.matMul(a, b)
		return c.equate(c.product(ExactProduct{MatMul{}, a.Shape[len(a.Shape)-1]}, tensor.Int32, a, b), float)
	})
	define("ConvInteger", 2, 4, func(c *call) value {
		x, weights := c.centreBytes(c.Inputs[0], c.Input(2)), c.centreBytes(c.Inputs[1], c.perFilter(c.Input(3), c.Inputs[1]))
		kernel, s := c.convKernel(x, weights, nil, slide)
		return c.equate(c.emit(ExactProduct{kernel, weights.Shape[1:].Count()}, tensor.Int32, s, x, weights), c.conv(x, weights, nil))
	})
}

func (c *call) centreBytes(x, zero value) value {
	c.need(x.Type.Size() == 1, "%q is %s, but must be int8 or uint8", x.Name, x.Type)
	return c.centre(x, zero)
}

// ExactProduct gives int32 sums from a float32 kernel whose operands are whole numbers within ±255.
// It multiplies a few bits of its operands at a time, so that no sum of Depth terms passes 2^24.
type ExactProduct struct {
	Float graph.Kernel
	Depth int
}

// Run implements graph.Kernel.
func (p ExactProduct) Run(in, out []tensor.Tensor) {
	const byteBits, floatBits = 8, 24
	spare := floatBits - bits.Len(uint(p.Depth))
	rightWidth := min(max(spare-byteBits, 1), byteBits)
	leftWidth := min(max(spare-rightWidth, 1), byteBits)
	left, right := in[0], tensor.New(tensor.Float32, in[1].Shape)
	if leftWidth < byteBits {
		left = tensor.New(tensor.Float32, in[0].Shape)
	}
	partial, y := tensor.New(tensor.Float32, out[0].Shape), tensor.View[int32](out[0].Data)
	clear(y)
	for leftShift := 0; leftShift < byteBits; leftShift += leftWidth {
		if leftWidth < byteBits {
			takeDigits(left, in[0], leftShift, leftWidth)
		}
		for rightShift := 0; rightShift < byteBits; rightShift += rightWidth {
			takeDigits(right, in[1], rightShift, rightWidth)
			p.Float.Run([]tensor.Tensor{left, right}, []tensor.Tensor{partial})
			for i, sum := range partial.Floats() {
				y[i] += int32(sum) << (leftShift + rightShift)
			}
		}
	}
}

// takeDigits copies some bits of each whole number, with its sign.
func takeDigits(to, from tensor.Tensor, shift, width int) {
	digits := to.Floats()
	for i, v := range from.Floats() {
		digits[i] = float32(int(v) / (1 << shift) % (1 << width))
	}
}
