package ops

import (
	"math"
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

func init() {
	define("Resize", 1, 4, resize, 1, 2, 3)
	define("Upsample", 1, 2, resize, 1)
}

// stretch is the resizing of one axis.
type stretch struct {
	axis, in, out int
	scale         float64
	start, end    float64 // the region of interest, as fractions
	transform     string
}

func resize(c *call) value {
	x := c.Inputs[0]
	mode := c.choice("mode", "nearest", "linear", "bilinear", "cubic")
	stretches := stretchesOf(c)
	if mode == "nearest" {
		for _, s := range stretches {
			x = c.nearest(x, s)
		}
	} else {
		x = c.interpolateAll(x, stretches, mode == "cubic")
	}
	for _, s := range stretches {
		if s.transform == "tf_crop_and_resize" {
			inside := c.constant(tensor.Bool, shape{s.out})
			for i := range inside.Data {
				if at := s.source(i); at >= 0 && at <= float64(s.in-1) {
					inside.Data[i] = 1
				}
			}
			x = c.where(c.along(inside, s.axis, len(x.Shape)), x, c.scalar(x.Type, float64(c.floatAttr("extrapolation_value", 0))))
		}
	}
	return x
}

// stretchesOf lists the axes that change.
func stretchesOf(c *call) (stretches []stretch) {
	x := c.Inputs[0].Shape
	transform, scales, sizes, region := "asymmetric", c.floatList("scales", 1), []int(nil), []float32(nil)
	if c.Op == "Resize" && c.Opset >= 11 {
		transform = c.choice("coordinate_transformation_mode", "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
			"align_corners", "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize")
		region, scales, sizes = c.floatList("", 1), c.floatList("", 2), c.intList("", 3)
	}
	axes := c.axesOrAll(graph.Attr[[]int](c.Node, "axes", nil), len(x))
	c.need(len(scales)+len(sizes) == len(axes) && len(scales)*len(sizes) == 0, "it needs either a scale or a size for each of %d axes", len(axes))
	ratios := make([]float64, len(axes))
	for i, axis := range axes {
		if x[axis] == 0 {
			c.need(len(sizes) == 0 || sizes[i] == 0, "it cannot resize the empty %v", x)
			ratios[i] = 1
		} else if len(sizes) > 0 {
			ratios[i] = float64(sizes[i]) / float64(x[axis])
		} else {
			ratios[i] = float64(scales[i])
		}
		c.need(ratios[i] > 0 && ratios[i]*float64(x[axis]) <= tensor.MaxElements, "it cannot scale %v by %g", x, ratios[i])
	}
	policy := c.choice("keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller")
	for i, axis := range axes {
		s := stretch{axis: axis, in: x[axis], scale: ratios[i], end: 1, transform: transform}
		if transform == "tf_crop_and_resize" {
			c.need(len(region) == 2*len(axes), "its roi needs a start and an end for each of %d axes", len(axes))
			s.start, s.end = float64(region[i]), float64(region[len(axes)+i])
		}
		if len(sizes) == 0 {
			s.out = int(scales[i] * float32(s.in))
		} else {
			s.scale = map[string]float64{"stretch": s.scale, "not_larger": slices.Min(ratios), "not_smaller": slices.Max(ratios)}[policy]
			s.out = int(math.Round(s.scale * float64(s.in)))
		}
		// Until opset 18 the standard aligned corners with the size before it was rounded down.
		if transform == "align_corners" && c.Opset >= 18 && s.out > 0 {
			s.scale = float64(s.out) / float64(s.in)
		}
		if s.in > 0 && (s.scale != 1 || s.start != 0 || s.end != 1) {
			stretches = append(stretches, s)
		}
	}
	return stretches
}

// source returns the input coordinate that an output position stands for.
func (s stretch) source(position int) float64 {
	at, last, exact := float64(position), float64(s.in-1), s.scale*float64(s.in)
	centred := (at+0.5)/s.scale - 0.5
	switch {
	case s.transform == "asymmetric":
		return at / s.scale
	case s.transform == "tf_half_pixel_for_nn":
		return centred + 0.5
	case s.transform == "half_pixel_symmetric":
		return centred + float64(s.in)/2*(1-float64(s.out)/exact)
	case s.transform == "tf_crop_and_resize" && s.out == 1:
		return (s.start + s.end) * last / 2
	case s.transform == "tf_crop_and_resize":
		return s.start*last + at*(s.end-s.start)*last/float64(s.out-1)
	case s.transform != "half_pixel" && s.out == 1:
		return 0
	case s.transform == "align_corners":
		return at * last / (exact - 1)
	}
	return centred
}

func (c *call) nearest(x value, s stretch) value {
	rounding := "floor"
	if c.Op == "Resize" && c.Opset >= 11 {
		rounding = c.choice("nearest_mode", "round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
	} else if s.scale < 1 {
		rounding = "ceil"
	}
	indices := c.constant(tensor.Int64, shape{s.out})
	for i := range s.out {
		at := float64(float32(s.source(i))) // so that what is meant as a whole number is one
		switch rounding {
		case "round_prefer_floor":
			at = math.Ceil(at - 0.5)
		case "round_prefer_ceil":
			at = math.Floor(at + 0.5)
		case "ceil":
			at = math.Ceil(at)
		}
		indices.Int64s()[i] = int64(padSource("edge", int(math.Floor(at)), s.in))
	}
	return c.gather(x, indices, s.axis)
}

// interpolateAll takes integers through a float type that holds them, and rounds them only after the last axis.
func (c *call) interpolateAll(x value, stretches []stretch, cubic bool) value {
	if len(stretches) == 0 {
		return x
	}
	own := x.Type
	switch own {
	case tensor.Int8, tensor.Uint8, tensor.Int16, tensor.Uint16:
		x = c.cast(x, tensor.Float32)
	case tensor.Int32, tensor.Uint32:
		x = c.cast(x, tensor.Float64)
	}
	for _, s := range stretches {
		x = c.interpolate(x, s, cubic)
	}
	if own.IsFloat() {
		return x
	}
	return c.saturate(c.apply(x, Activation{Kind: Round}), own) // a cubic filter overshoots
}

func (c *call) interpolate(x value, s stretch, cubic bool) value {
	filter, radius, shrink := tent, 1.0, 1.0
	if cubic {
		filter, radius = cubicFilter(float64(c.floatAttr("cubic_coeff_a", -0.75))), 2
	}
	if c.flag("antialias") {
		shrink = max(min(s.scale, 1), 1/float64(s.in))
	}
	reach, insideOnly := int(math.Ceil(radius/shrink)), c.flag("exclude_outside")
	weigh := func(position, tap int) (int, float64) {
		centre := s.source(position)
		from := int(math.Floor(centre)) + 1 - reach + tap
		if insideOnly && (from < 0 || from >= s.in) {
			return 0, 0
		}
		return padSource("edge", from, s.in), filter(math.Abs(float64(from)-centre) * shrink)
	}
	var total float64
	return c.resample(x, s.axis, s.out, 2*reach, func(position, tap int) (int, float64) {
		if tap == 0 {
			total = 0
			for i := range 2 * reach {
				_, weight := weigh(position, i)
				total += weight
			}
		}
		from, weight := weigh(position, tap)
		return from, weight / total
	})
}

func tent(distance float64) float64 { return max(1-distance, 0) }

// cubicFilter is Keys's, with the free parameter a.
func cubicFilter(a float64) func(distance float64) float64 {
	return func(d float64) float64 {
		switch {
		case d <= 1:
			return ((a+2)*d-(a+3))*d*d + 1
		case d < 2:
			return a * (((d-5)*d+8)*d - 4)
		}
		return 0
	}
}
