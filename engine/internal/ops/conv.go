package ops

import (
	"edged/engine/internal/tensor"
)

func init() {
	define("Conv", 2, 3, func(c *call) value { return c.conv(c.Inputs[0], c.Inputs[1], c.Input(2)) })
}

// The inputs of a Conv. Bias and residual may be left out.
const (
	ConvInput = iota
	ConvWeights
	ConvBias
	ConvResidual
)

// Conv computes Then(convolution + bias). Its weights are [output channel, input channel within the group, taps...].
type Conv struct {
	Window
	Groups int
	// Dense makes it a fully connected layer: channels are the last axis, and every other axis is batch.
	Dense bool
	Then  Epilogue
}

// ChannelAxis returns the axis of the input or the result that holds channels.
func (c *Conv) ChannelAxis(s tensor.Shape) int {
	if c.Dense {
		return len(s) - 1
	}
	return 1
}

func (c *call) conv(x, weights, bias value) value {
	kernel, s := c.convKernel(x, weights, bias, slide)
	return c.emit(kernel, tensor.Float32, s, x, weights, bias)
}

func (c *call) convKernel(x, weights, bias value, fit func(*call, *Sweep, int)) (Conv, shape) {
	c.needFloat32(x, weights, bias)
	w, groups := weights.Shape, c.intAttr("group", 1)
	c.need(len(w) == len(x.Shape) && len(w) >= 3 && w.Count() > 0, "weights %v do not fit the input %v", w, x.Shape)
	window, spatial := c.window(x.Shape, w[2:], fit)
	c.need(groups >= 1 && w[0]%groups == 0 && w[1]*groups == x.Shape[1], "weights %v in %d groups do not fit the input %v", w, groups, x.Shape)
	if bias != nil {
		c.need(bias.Shape.Count() == w[0], "bias %v does not fit %d output channels", bias.Shape, w[0])
	}
	return Conv{Window: window, Groups: groups}, append(shape{x.Shape[0], w[0]}, spatial...)
}

// Run implements graph.Kernel. It takes four pixels at a time because one sum
// alone would spend most of its time waiting on the previous addition.
func (c Conv) Run(in, out []tensor.Tensor) {
	x, weights, y := in[ConvInput].Floats(), in[ConvWeights].Floats(), out[0].Floats()
	bias, residual := optional(in, ConvBias), optional(in, ConvResidual)
	channels, groupInputs := in[ConvWeights].Shape[0], in[ConvWeights].Shape[1]
	groupOutputs, depth := channels/c.Groups, groupInputs*c.Taps()
	inPixels, outPixels := c.inPixels(), c.outPixels()
	pixels := len(y) / channels // of the whole batch
	quads := (pixels + 3) / 4

	split(c.Groups*quads, func(first, end int) {
		patches := make([][4]float32, depth)
		var under []int
		for item := first; item < end; item++ {
			group, pixel := item/quads, item%quads*4
			lanes := min(4, pixels-pixel)
			for lane := range lanes {
				under = c.under(under[:0], (pixel+lane)%outPixels)
				gather(patches, lane, x[((pixel+lane)/outPixels*c.Groups+group)*groupInputs*inPixels:], inPixels, under)
			}
			for channel := group * groupOutputs; channel < (group+1)*groupOutputs; channel++ {
				sums := dot(weights[channel*depth:][:depth], patches)
				for lane, sum := range sums[:lanes] {
					at, skip := ((pixel+lane)/outPixels*channels+channel)*outPixels+(pixel+lane)%outPixels, float32(0)
					if bias != nil {
						sum += bias[channel]
					}
					if residual != nil {
						skip = residual[at]
					}
					y[at] = c.Then.Apply(sum, skip)
				}
			}
		}
	})
}

// gather copies what the window sees in each plane into one lane of patches.
func gather(patches [][4]float32, lane int, planes []float32, planeSize int, under []int) {
	for tap, pixel := range under {
		for to, from := tap, pixel; to < len(patches); to, from = to+len(under), from+planeSize {
			patches[to][lane] = 0
			if pixel >= 0 {
				patches[to][lane] = planes[from]
			}
		}
	}
}

// dot adds its terms up in blocks, and the blocks in float64.
func dot(filter []float32, patches [][4]float32) [4]float32 {
	var totals [4]float64
	for first := 0; first < len(filter); first += sumBlock {
		for lane, sum := range shortDot(filter[first:min(first+sumBlock, len(filter))], patches[first:]) {
			totals[lane] += float64(sum)
		}
	}
	return [4]float32{float32(totals[0]), float32(totals[1]), float32(totals[2]), float32(totals[3])}
}

func shortDot(filter []float32, patches [][4]float32) [4]float32 {
	var a, b, c, d float32
	patches = patches[:len(filter)]
	for i, w := range filter {
		p := &patches[i]
		a, b, c, d = a+w*p[0], b+w*p[1], c+w*p[2], d+w*p[3]
	}
	return [4]float32{a, b, c, d}
}
