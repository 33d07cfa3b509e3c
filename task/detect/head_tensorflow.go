package detect

import (
	"edged/release/manifest"
	"edged/task/internal/tensor"
)

// tensorFlowHead is that of TensorFlow's Object Detection API: separate boxes, classes, scores
// and a count, after suppression. A box is top, left, bottom, right.
func tensorFlowHead() head {
	return head{
		name: manifest.HeadTensorFlow, shapes: "boxes, classes, scores and a count", boxes: manifest.BoxesCornersYX, distinct: true,
		recognise: recogniseTensorFlow, arrange: arrangeScoresBoxes,
		takes: manifest.Convention{Resize: manifest.ResizeStretch},
	}
}

func recogniseTensorFlow(s *survey) string {
	if recogniseScoresBoxes(s) == "" {
		return ""
	}
	if len(s.OutputsWhere(func(i int) bool { return s.Named(i, "detection_boxes", "tflite_detection_postprocess") })) > 0 {
		return "its outputs have the names that TensorFlow's detectors give them"
	}
	// TensorFlow Lite's converter numbers the outputs, and makes floats even of the count.
	floats := s.OutputsWhere(func(i int) bool { return tensor.IsFloat(s.Outputs()[i].Type) })
	if s.channelsLast && len(floats) == 4 && len(s.OutputsWhere(s.couldBeCount)) > 0 {
		return "it takes channels last, and gives boxes, classes, scores and a count as floats"
	}
	return ""
}
