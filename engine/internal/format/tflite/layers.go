package tflite

import (
	"encoding/binary"
	"slices"

	"edged/engine/internal/tensor"
)

func init() {
	define("CONV_2D", conv)
	define("DEPTHWISE_CONV_2D", depthwiseConv)
	define("CONV_3D", conv3D)
	define("TRANSPOSE_CONV", transposeConv)
	define("Convolution2DTransposeBias", transposeConvWithBias)
	define("FULLY_CONNECTED", fullyConnected)
	define("BATCH_MATMUL", batchMatMul)
	define("MAX_POOL_2D", func(c *call) operand { return c.activate(c.pool("MaxPool", c.image(0)), poolActivation) })
	define("AVERAGE_POOL_2D", func(c *call) operand { return c.activate(c.pool("AveragePool", c.image(0)), poolActivation) })
	define("L2_POOL_2D", func(c *call) operand {
		squares := c.apply("Mul", nil, c.image(0), c.image(0))
		return c.activate(c.apply("Sqrt", nil, c.pool("AveragePool", squares)), poolActivation)
	})
}

// The options of a convolution or a pool start with these.
const (
	windowPadding = iota
	windowStrideX
	windowStrideY
)

const (
	poolWidth = 3 + iota
	poolHeight
	poolActivation
)

func autoPad(isValid bool) string {
	if isValid {
		return "VALID"
	}
	return "SAME_UPPER"
}

func (c *call) window() attrs {
	return attrs{"auto_pad": autoPad(c.options.flag(windowPadding)), "strides": []int{c.options.int32(windowStrideY), c.options.int32(windowStrideX)}}
}

func (c *call) pool(op string, x operand) operand {
	window := c.window()
	window["kernel_shape"] = []int{c.options.int32(poolHeight), c.options.int32(poolWidth)}
	if op == "MaxPool" {
		return x.moved(c.emit(op, window, x.value))
	}
	return x.computed(c.emit(op, window, x.value))
}

// bias returns a layer's, or nil. One of integers counts in steps of the input's scale times the weights'.
func (c *call) bias(input, x, weights int) value {
	if !c.has(input) {
		return nil
	}
	bias := c.own(input)
	if bias.typ.IsFloat() {
		return bias.value
	}
	scales := slices.Clone(c.tensor(c.index(weights)).scales)
	step := c.tensor(c.index(x)).grid().scale
	need(len(scales) > 0 && step != 0, "%s has a bias of integers, but is not quantised", c.name)
	for i := range scales {
		scales[i] *= step
	}
	return c.emit("Mul", nil, c.cast(bias.value, tensor.Float32), c.literal(tensor.Of(tensor.Float32, tensor.Shape{len(scales)}, scales...)))
}

// convolve takes the field of the activation, which those of the dilations follow.
func (c *call) convolve(weights operand, groups, activation int) operand {
	x, window := c.image(0), c.window()
	window["group"] = groups
	window["dilations"] = []int{c.options.int32Or(activation+2, 1), c.options.int32Or(activation+1, 1)}
	return c.activate(x.computed(c.emit("Conv", window, x.value, weights.value, c.bias(2, 0, 1))), activation)
}

// channels returns how many the first input has, or zero if the file does not say.
func (c *call) channels() int {
	shape := c.tensor(c.index(0)).shape
	if len(shape) != 4 {
		return 0
	}
	return shape[3]
}

func conv(c *call) operand {
	const activation = 3
	perGroup := max(c.shape(1, 4)[3], 1)
	return c.convolve(c.image(1), max(c.channels()/perGroup, 1), activation)
}

func depthwiseConv(c *call) operand {
	const multiplier, activation = 3, 4
	groups := c.channels()
	if groups == 0 {
		groups = c.shape(1, 4)[3] / max(c.options.int32(multiplier), 1)
	}
	return c.convolve(c.arrange(c.in(1), []int{3, 0, 1, 2}), groups, activation)
}

func conv3D(c *call) operand {
	const strideZ, strideX, strideY, activation, dilationZ, dilationX, dilationY = 1, 2, 3, 4, 5, 6, 7
	o := c.options
	window := attrs{"auto_pad": autoPad(o.flag(windowPadding)), "strides": []int{o.int32(strideZ), o.int32(strideY), o.int32(strideX)},
		"dilations": []int{o.int32Or(dilationZ, 1), o.int32Or(dilationY, 1), o.int32Or(dilationX, 1)}}
	x := c.arrange(c.in(0), channelsFirst(5))
	weights := c.arrange(c.in(1), []int{4, 3, 0, 1, 2})
	return c.activate(x.computed(c.emit("Conv", window, x.value, weights.value, c.bias(2, 0, 1))), activation)
}

func (c *call) convolveBack(x operand, window attrs, bias value) operand {
	weights := c.arrange(c.in(1), []int{3, 0, 1, 2})
	return x.computed(c.emit("ConvTranspose", window, x.value, weights.value, bias))
}

func transposeConv(c *call) operand {
	const activation = 3
	window := c.window()
	shape, isConstant := c.constants(0)
	if isConstant {
		need(len(shape) == 4, "%s is to make the shape %v", c.name, shape)
		window["output_shape"] = shape[1:3]
	}
	y := c.convolveBack(c.image(2), window, c.bias(3, 2, 1))
	if !isConstant {
		// Converters compute the size that the padding implies. Any other is refused here, by name.
		wanted := c.emit("Gather", nil, c.list(0), c.integers(y.order...))
		y = y.moved(c.emit("Reshape", nil, y.value, wanted))
	}
	return c.activate(y, activation)
}

// transposeConvWithBias is MediaPipe's. Its settings are three int32s: the padding, and the strides across and down.
func transposeConvWithBias(c *call) operand {
	const valid = 2
	raw := c.operator.vector(operatorCustom, 1)
	need(len(raw) >= 12, "%s has no settings", c.name)
	setting := func(i int) int { return int(int32(binary.LittleEndian.Uint32(raw[4*i:]))) }
	window := attrs{"auto_pad": autoPad(setting(windowPadding) == valid), "strides": []int{setting(windowStrideY), setting(windowStrideX)}}
	return c.convolveBack(c.image(0), window, c.bias(2, 0, 1))
}

func fullyConnected(c *call) operand {
	const activation, isShuffled, keepsAxes = 0, 1, 2
	support(!c.options.flag(isShuffled), "TFLite operator %s with shuffled weights", c.name)
	x := c.own(0)
	if !c.options.flag(keepsAxes) {
		x = x.moved(c.reshape(x.value, -1, c.shape(1, 2)[1])).ranked(2)
	}
	y := c.emit("MatMul", nil, x.value, c.arrange(c.in(1), []int{1, 0}).value)
	if bias := c.bias(2, 0, 1); bias != nil {
		y = c.emit("Add", nil, y, bias)
	}
	return c.activate(x.computed(y), activation)
}

func batchMatMul(c *call) operand {
	// The options say, for each input, whether it is transposed.
	factor := func(input int) operand {
		x := c.in(input)
		need(x.rank() >= 2, "%s needs matrices", c.name)
		order := ownOrder(x.rank())
		if c.options.flag(input) {
			slices.Reverse(order[x.rank()-2:])
		}
		return c.arrange(x, order)
	}
	a, b := factor(0), factor(1)
	return a.computed(c.emit("MatMul", nil, a.value, b.value)).ranked(max(a.rank(), b.rank()))
}
