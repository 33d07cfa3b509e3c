package tflite

func init() {
	define("PAD", func(c *call) operand { return c.pad(c.in(0), 1, "constant", nil) })
	define("PADV2", func(c *call) operand {
		y := c.pad(c.in(0), 1, "constant", c.own(2).value)
		return y.computed(y.value)
	})
	define("MIRROR_PAD", mirrorPad)
	define("RESIZE_BILINEAR", func(c *call) operand {
		const alignsCorners, centresPixels = 2, 3
		y := c.resize(attrs{"mode": "linear"}, alignsCorners, centresPixels, "half_pixel")
		return y.computed(y.value)
	})
	define("RESIZE_NEAREST_NEIGHBOR", func(c *call) operand {
		const alignsCorners, centresPixels = 0, 1
		rounding := "floor"
		if c.options.flag(alignsCorners) {
			rounding = "round_prefer_ceil"
		}
		return c.resize(attrs{"nearest_mode": rounding}, alignsCorners, centresPixels, "tf_half_pixel_for_nn")
	})
	define("DEPTH_TO_SPACE", depthToSpace)
	define("SPACE_TO_DEPTH", func(c *call) operand {
		x := c.image(0)
		return x.moved(c.emit("SpaceToDepth", attrs{"blocksize": c.options.int32(0)}, x.value))
	})
	define("SPACE_TO_BATCH_ND", spaceToBatch)
	define("BATCH_TO_SPACE_ND", batchToSpace)
}

// margins turns an input's pairs, one for each axis, into ONNX's list of all that come before and then all that come after.
func (c *call) margins(input int) value {
	return c.reshape(c.emit("Transpose", nil, c.own(input).value), -1)
}

func (c *call) pad(x operand, input int, mode string, filler value) operand {
	return x.moved(c.emit("Pad", attrs{"mode": mode}, x.value, c.margins(input), filler, c.axes(x)))
}

func mirrorPad(c *call) operand {
	x := c.in(0)
	if repeatsEdge := c.options.flag(0); !repeatsEdge {
		return c.pad(x, 1, "reflect", nil)
	}
	margins := c.ints(1)
	need(len(margins) == 2*x.rank(), "%s has %d margins for %d axes", c.name, len(margins), x.rank())
	for axis := range x.rank() {
		before, after := margins[2*axis], margins[2*axis+1]
		parts := []operand{x}
		if before > 0 {
			parts = []operand{c.sliceAxis(x, axis, c.integers(before-1), c.integers(-1<<31), -1), x}
		}
		if after > 0 {
			parts = append(parts, c.sliceAxis(x, axis, c.integers(-1), c.integers(-1-after), -1))
		}
		x = c.join(parts, axis)
	}
	return x
}

// resize takes the fields of two options, and ONNX's name for what the second asks for.
func (c *call) resize(options attrs, alignsCorners, centresPixels int, centred string) operand {
	transform := "asymmetric"
	if c.options.flag(alignsCorners) {
		transform = "align_corners"
	} else if c.options.flag(centresPixels) {
		transform = centred
	}
	options["coordinate_transformation_mode"] = transform
	// The width goes first, which leaves the larger pass to blend whole rows.
	options["axes"] = []int{3, 2}
	x := c.image(0)
	return x.moved(c.emit("Resize", options, x.value, nil, nil, c.emit("Gather", nil, c.list(1), c.integers(1, 0))))
}

// sizes returns each of a value's as a list of one.
func (c *call) sizes(x operand) (sizes []value) {
	shape := c.emit("Shape", nil, x.value)
	for axis := range x.rank() {
		sizes = append(sizes, c.part(shape, axis, axis+1))
	}
	return sizes
}

// regroup gives v the sizes of split, puts those axes in another order, and gives the result the sizes of joined.
func (c *call) regroup(v value, split []value, perm []int, joined []value) value {
	v = c.emit("Reshape", nil, v, c.emit("Concat", nil, split...))
	v = c.emit("Transpose", attrs{"perm": perm}, v)
	return c.emit("Reshape", nil, v, c.emit("Concat", nil, joined...))
}

// depthToSpace works with the channels last, where it moves whole runs of them.
func depthToSpace(c *call) operand {
	x := c.arrange(c.in(0), ownOrder(4))
	s, block, rest := c.sizes(x), c.integers(c.options.int32(0)), c.integers(-1)
	joined := []value{s[0], c.emit("Mul", nil, s[1], block), c.emit("Mul", nil, s[2], block), rest}
	return x.moved(c.regroup(x.value, []value{s[0], s[1], s[2], block, block, rest}, []int{0, 1, 3, 2, 4, 5}, joined))
}

// blocked returns the first input, the size of a block along each of its spatial axes, and those axes.
func (c *call) blocked() (x operand, blocks []int, axes value) {
	x, blocks = c.own(0), c.ints(1)
	support(len(blocks) > 0 && len(blocks) == x.rank()-2 && len(blocks) <= 2, "TFLite operator %s on %d of %d axes", c.name, len(blocks), x.rank())
	return x, blocks, c.integers(ownOrder(len(blocks) + 1)[1:]...)
}

func spaceToBatch(c *call) operand {
	x, blocks, axes := c.blocked()
	x = x.moved(c.emit("Pad", nil, x.value, c.margins(2), nil, axes))
	s := c.sizes(x)
	split, joined := []value{s[0]}, []value{c.integers(-1)}
	within, between := []int{}, []int{0}
	for i, block := range blocks {
		count := c.emit("Div", nil, s[1+i], c.integers(block))
		split = append(split, count, c.integers(block))
		joined = append(joined, count)
		between = append(between, 1+2*i)
		within = append(within, 2+2*i)
	}
	channels := s[len(s)-1]
	perm := append(append(within, between...), len(split))
	return x.moved(c.regroup(x.value, append(split, channels), perm, append(joined, channels)))
}

func batchToSpace(c *call) operand {
	x, blocks, axes := c.blocked()
	s := c.sizes(x)
	var split []value
	joined, perm := []value{c.integers(-1)}, []int{len(blocks)}
	for i, block := range blocks {
		split = append(split, c.integers(block))
		joined = append(joined, c.emit("Mul", nil, s[1+i], c.integers(block)))
		perm = append(perm, len(blocks)+1+i, i)
	}
	split = append(append(split, c.integers(-1)), s[1:]...)
	whole := c.regroup(x.value, split, append(perm, len(split)-1), append(joined, s[len(s)-1]))
	return x.moved(c.emit("Pad", nil, whole, c.emit("Neg", nil, c.margins(2)), nil, axes))
}
