package ops

import (
	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// The inputs of a Conv. Bias and residual may be left out.
const (
	ConvInput = iota
	ConvWeights
	ConvBias
	ConvResidual
)

// Conv computes Activation(convolution + bias + residual).
// Its weights are [output channel, input channel within the group, taps...].
type Conv struct {
	Window
	Groups     int
	Activation Activation
}

func conv(n *graph.Node) (graph.Kernel, tensor.Tensor, error) {
	if err := needFloat32(n); err != nil {
		return fail(err)
	}
	x, w := n.Inputs[ConvInput].Shape, n.Inputs[ConvWeights].Shape
	if len(w) != len(x) || len(w) < 3 || w.Count() == 0 {
		return failf("weights %v do not fit the input %v", w, x)
	}
	window, spatial, err := windowOf(n, w[2:])
	if err != nil {
		return fail(err)
	}
	groups := graph.Attr(n, "group", 1)
	if groups < 1 || w[0]%groups != 0 || w[1]*groups != x[1] {
		return failf("weights %v in %d groups do not fit the input %v", w, groups, x)
	}
	if bias := n.Input(ConvBias); bias != nil && bias.Shape.Count() != w[0] {
		return failf("bias %v does not fit %d output channels", bias.Shape, w[0])
	}
	return Conv{Window: window, Groups: groups}, floats(append(tensor.Shape{x[0], w[0]}, spatial...)), nil
}

// Run implements graph.Kernel. It takes four pixels at a time because one sum
// alone would spend most of its time waiting on the previous addition.
func (c Conv) Run(in, out []tensor.Tensor) {
	x, weights, y := in[ConvInput].Floats(), in[ConvWeights].Floats(), out[0].Floats()
	bias, residual := optional(in, ConvBias), optional(in, ConvResidual)
	channels, groupInputs := out[0].Shape[1], in[ConvWeights].Shape[1]
	groupOutputs, depth := channels/c.Groups, groupInputs*c.Taps()
	pixels, groupSize := c.Y.Out*c.X.Out, groupInputs*c.Y.In*c.X.In
	quads := (pixels + 3) / 4

	split(out[0].Shape[0]*c.Groups*quads, func(first, end int) {
		patches := make([][4]float32, depth)
		for item := first; item < end; item++ {
			group, pixel := item/quads, item%quads*4 // group counts on through the batch
			lanes := min(4, pixels-pixel)
			for lane := range lanes {
				c.gather(patches, lane, x[group*groupSize:][:groupSize], pixel+lane)
			}
			for plane := group * groupOutputs; plane < (group+1)*groupOutputs; plane++ {
				channel := plane % channels
				sums := dot(weights[channel*depth:][:depth], patches)
				for lane, sum := range sums[:lanes] {
					at := plane*pixels + pixel + lane
					if bias != nil {
						sum += bias[channel]
					}
					if residual != nil {
						sum += residual[at]
					}
					y[at] = c.Activation.Apply(sum)
				}
			}
		}
	})
}

// gather copies what the window sees at one output pixel into one lane of patches.
func (c *Conv) gather(patches [][4]float32, lane int, planes []float32, pixel int) {
	taps, planeSize := c.Taps(), c.Y.In*c.X.In
	outRow, outColumn := pixel/c.X.Out, pixel%c.X.Out
	for tapY := range c.Y.Size {
		for tapX := range c.X.Size {
			row, column := c.Y.At(outRow, tapY), c.X.At(outColumn, tapX)
			inside := row >= 0 && row < c.Y.In && column >= 0 && column < c.X.In
			from := row*c.X.In + column
			for to := tapY*c.X.Size + tapX; to < len(patches); to, from = to+taps, from+planeSize {
				patches[to][lane] = 0
				if inside {
					patches[to][lane] = planes[from]
				}
			}
		}
	}
}

func dot(filter []float32, patches [][4]float32) [4]float32 {
	var a, b, c, d float32
	patches = patches[:len(filter)]
	for i, w := range filter {
		p := &patches[i]
		a, b, c, d = a+w*p[0], b+w*p[1], c+w*p[2], d+w*p[3]
	}
	return [4]float32{a, b, c, d}
}
