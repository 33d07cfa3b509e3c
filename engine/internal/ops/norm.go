package ops

import (
	"math"

	"edged/engine/internal/tensor"
)

func init() {
	defineMany("LayerNormalization", 2, 3, func(c *call) values {
		x := c.Inputs[0]
		y, mean, deviation := c.standardise(x, span(c.axisAttr(-1), len(x.Shape)))
		gain := c.apply(deviation, Activation{Kind: Reciprocal})
		// The standard gives the statistics as float32, whatever the input's type.
		return values{c.scaleAndShift(y, c.Inputs[1], c.Input(2)), c.cast(mean, tensor.Float32), c.cast(gain, tensor.Float32)}
	})
	define("RMSNormalization", 2, 2, func(c *call) value {
		x := c.Inputs[0]
		y := c.binary(Div, x, c.rootMeanSquare(x, span(c.axisAttr(-1), len(x.Shape))))
		return c.binary(Mul, c.cast(y, c.Inputs[1].Type), c.Inputs[1])
	})
	define("InstanceNormalization", 3, 3, func(c *call) value {
		c.needRank(c.Inputs[0], 2, tensor.MaxRank)
		return groupNorm(c, c.Inputs[0].Shape[1])
	})
	define("GroupNormalization", 3, 3, func(c *call) value { return groupNorm(c, c.intAttr("num_groups", 0)) })
	defineMany("BatchNormalization", 5, 5, batchNorm)
	unary("LpNormalization", func(c *call, x value) value {
		sum, p := Reduce{Op: Add, Axes: []int{c.axisAttr(-1)}}, c.intAttr("p", 2)
		c.need(p == 1 || p == 2, "p is %d, but must be 1 or 2", p)
		length := c.reduce(c.apply(x, Activation{Kind: Abs}), sum)
		if p == 2 {
			length = c.apply(c.reduce(c.binary(Mul, x, x), sum), Activation{Kind: Sqrt})
		}
		isZero := c.binary(Equal, length, c.scalar(x.Type, 0))
		return c.binary(Div, x, c.where(isZero, c.scalar(x.Type, math.Inf(1)), length)) // zeros stay zeros
	})
	unary("LRN", localResponseNorm)
}

func (c *call) withEpsilon(variance value) value {
	return c.apply(c.binary(Add, variance, c.scalar(variance.Type, float64(c.floatAttr("epsilon", 1e-5)))), Activation{Kind: Sqrt})
}

func (c *call) rootMeanSquare(x value, axes []int) value {
	return c.withEpsilon(c.mean(c.binary(Mul, x, x), axes))
}

func (c *call) standardise(x value, axes []int) (y, mean, deviation value) {
	mean = c.mean(x, axes)
	centred := c.binary(Sub, x, mean)
	deviation = c.rootMeanSquare(centred, axes)
	return c.binary(Div, centred, deviation), mean, deviation
}

func (c *call) scaleAndShift(x, scale, shift value) value {
	if x = c.binary(Mul, x, scale); shift != nil {
		return c.binary(Add, x, shift)
	}
	return x
}

func groupNorm(c *call, groups int) value {
	x, scale, shift := c.Inputs[0], c.Inputs[1], c.Inputs[2]
	c.needRank(x, 2, tensor.MaxRank)
	c.need(groups > 0 && x.Shape[1]%groups == 0, "%v does not divide into %d groups", x.Shape, groups)
	y, _, _ := c.standardise(c.reshape(x, shape{x.Shape[0], groups, x.Shape[1:].Count() / groups}), []int{2})
	if scale.Shape.Count() == x.Shape[1] { // opset 18 had a scale for each group instead
		y = c.reshape(y, x.Shape)
	}
	return c.reshape(c.scaleAndShift(y, c.along(scale, 1, len(y.Shape)), c.along(shift, 1, len(y.Shape))), x.Shape)
}

func batchNorm(c *call) values {
	x := c.Inputs[0]
	gain, bias := c.cast(c.Inputs[1], x.Type), c.cast(c.Inputs[2], x.Type)
	mean, variance := c.cast(c.Inputs[3], x.Type), c.cast(c.Inputs[4], x.Type)
	c.support(c.intAttr("spatial", 1) != 0, "with spatial=0")
	c.needRank(x, 2, tensor.MaxRank)
	for _, v := range c.Inputs[1:] {
		c.need(v.Shape.Equal(x.Shape[1:2]), "%q is %v, which is not one value for each channel of %v", v.Name, v.Shape, x.Shape)
	}
	var running values
	if c.flag("training_mode") {
		axes, momentum := append(span(2, len(x.Shape)), 0), float64(c.floatAttr("momentum", 0.9))
		centred := c.binary(Sub, x, c.mean(x, axes))
		mean, variance = c.reshape(c.mean(x, axes), mean.Shape), c.reshape(c.mean(c.binary(Mul, centred, centred), axes), mean.Shape)
		for i, now := range (values{mean, variance}) {
			before := c.Inputs[3+i]
			share := c.cast(c.binary(Mul, now, c.scalar(x.Type, 1-momentum)), before.Type)
			running = append(running, c.scaleAndShift(before, c.scalar(before.Type, momentum), share))
		}
	}
	scale := c.binary(Div, gain, c.withEpsilon(variance))
	shift := c.binary(Sub, bias, c.binary(Mul, mean, scale))
	return append(values{c.scaleAndShift(x, c.along(scale, 1, len(x.Shape)), c.along(shift, 1, len(x.Shape)))}, running...)
}

func localResponseNorm(c *call, x value) value {
	c.needRank(x, 2, tensor.MaxRank)
	size, channels := c.intAttr("size", 0), x.Shape[1]
	c.need(size > 0, "its size must be positive")
	share := float64(c.floatAttr("alpha", 1e-4)) / float64(size)
	nearby := c.resample(c.binary(Mul, x, x), 1, channels, size, func(channel, tap int) (int, float64) {
		if at := channel + tap - (size-1)/2; at >= 0 && at < channels {
			return at, share
		}
		return channel, 0
	})
	nearby = c.apply(nearby, Activation{Kind: Affine, A: 1, B: c.floatAttr("bias", 1)})
	return c.binary(Div, x, c.apply(nearby, Activation{Kind: Power, A: c.floatAttr("beta", 0.75)}))
}

// The inputs of a Norm. All but the first may be left out.
const (
	NormInput    = iota
	NormScale    // of a row's length
	NormShift    // of a row's length
	NormResidual // of the input's shape, and added last
)

// Norm divides each row of the last axis by its root mean square, after taking away its mean if Centred.
// Only the passes make one.
type Norm struct {
	Epsilon float32
	Centred bool
}

// Run implements graph.Kernel.
func (n Norm) Run(in, out []tensor.Tensor) {
	length := in[0].Shape[len(in[0].Shape)-1]
	scale, shift, residual := optional(in, NormScale), optional(in, NormShift), optional(in, NormResidual)
	for first := 0; first < len(in[0].Floats()); first += length {
		y := out[0].Floats()[first:][:length]
		n.Row(y, in[0].Floats()[first:][:length], scale)
		for i, v := range shift {
			y[i] += v
		}
		for i := 0; residual != nil && i < length; i++ {
			y[i] += residual[first+i]
		}
	}
}

// Row normalises x into y, which may be x, and multiplies it by scale unless that is nil.
func (n Norm) Row(y, x, scale []float32) {
	if n.Centred {
		var sum float64
		for _, v := range x {
			sum += float64(v)
		}
		mean := sum / float64(len(x))
		for i, v := range x {
			y[i] = float32(float64(v) - mean)
		}
		x = y
	}
	var squares float64
	for _, v := range x {
		squares += float64(v * v)
	}
	gain := float32(1 / math.Sqrt(squares/float64(len(x))+float64(n.Epsilon)))
	if scale == nil {
		for i, v := range x {
			y[i] = v * gain
		}
		return
	}
	for i, v := range x {
		y[i] = v * gain * scale[i]
	}
}
