package tflite

import (
	"math"

	"edged/engine/internal/tensor"
)

func init() {
	lowerings["TFLite_Detection_PostProcess"] = detectionPostProcess
	lowerings["NON_MAX_SUPPRESSION_V4"] = suppress
	lowerings["NON_MAX_SUPPRESSION_V5"] = suppress
	define("Landmarks2TransformMatrix", landmarksToMatrix)
	define("TransformTensorBilinear", func(c *call) operand {
		s, x := c.settings(), c.arrange(c.in(0), ownOrder(4))
		size := []int{s.whole("output_height", 0), s.whole("output_width", 0)}
		return x.computed(c.emitBuiltin("Warp", 1, attrs{"size": size}, x.value, c.own(1).value)[0])
	})
	define("TransformLandmarks", func(c *call) operand {
		points := c.arrange(c.in(0), ownOrder(3))
		return points.computed(c.emitBuiltin("TransformPoints", 1, nil, points.value, c.own(1).value)[0])
	})
}

func (c *call) settings() settings { return readSettings(c.operator.vector(operatorCustom, 1)) }

func detectionPostProcess(c *call) []operand {
	const defaultPerClass = 100
	s := c.settings()
	support(s.whole("max_classes_per_detection", 1) == 1, "%s with more than one class for each detection", c.name)
	var scales []float32
	for _, key := range []string{"y_scale", "x_scale", "h_scale", "w_scale"} {
		scales = append(scales, float32(s.number(key, 0)))
	}
	options := attrs{"scales": scales, "classes": s.whole("num_classes", 0), "most": s.whole("max_detections", 0),
		"min_score": float32(s.number("nms_score_threshold", 0)), "max_overlap": float32(s.number("nms_iou_threshold", 0))}
	if s.whole("use_regular_nms", 0) != 0 {
		options["most_per_class"] = s.whole("detections_per_class", defaultPerClass)
	}
	found := c.emitBuiltin("DetectionPostProcess", 4, options, c.own(0).value, c.own(1).value, c.own(2).value)
	var results []operand
	for i, rank := range []int{3, 2, 2, 1} {
		results = append(results, operand{value: found[i], typ: tensor.Float32}.ranked(rank))
	}
	return results
}

// suppress gives the boxes' indices, in version 5 their scores too, both filled up with zeros, and then how many there are.
func suppress(c *call) []operand {
	const boxes, scores, most, maxOverlap, minScore, softness = 0, 1, 2, 3, 4, 5
	if c.has(softness) {
		sigma := c.own(softness).value
		support(sigma.IsConstant() && sigma.Shape.Count() == 1 && sigma.As(tensor.Float32).Floats()[0] == 0, "TFLite's soft suppression")
	}
	triples := c.emit("NonMaxSuppression", nil, c.reshape(c.own(boxes).value, 1, -1, 4), c.reshape(c.own(scores).value, 1, 1, -1),
		c.list(most), c.own(maxOverlap).value, c.own(minScore).value)
	kept := c.emit("Gather", attrs{"axis": 1}, triples, c.scalar(tensor.Int64, 2))
	count := c.emit("Shape", nil, kept)
	margins := c.emit("Concat", nil, c.integers(0), c.emit("Sub", nil, c.list(most), count))

	results := []operand{operand{value: c.cast(c.emit("Pad", nil, kept, margins), tensor.Int32), typ: tensor.Int32}.ranked(1)}
	if c.has(softness) {
		results = append(results, c.own(scores).computed(c.emit("Pad", nil, c.emit("Gather", nil, c.own(scores).value, kept), margins)))
	}
	return append(results, operand{value: c.cast(c.reshape(count), tensor.Int32), typ: tensor.Int32})
}

// landmarksToMatrix is MediaPipe's, with which a face model looks again at the eyes and lips.
func landmarksToMatrix(c *call) operand {
	s, points := c.settings(), c.arrange(c.in(0), ownOrder(3))
	var subset []int
	for _, index := range s["subset_idxs"] {
		subset = append(subset, int(min(max(index, -1), math.MaxInt32)))
	}
	options := attrs{"subset": subset, "level": []int{s.whole("left_rotation_idx", -1), s.whole("right_rotation_idx", -1)},
		"angle":  float32(s.number("target_rotation_radians", 0)),
		"size":   []int{s.whole("output_height", 0), s.whole("output_width", 0)},
		"margin": []float32{float32(s.number("scale_y", 1)), float32(s.number("scale_x", 1))}}
	return points.computed(c.emitBuiltin("FrameLandmarks", 1, options, points.value)[0])
}
