package detect

import (
	"edged/release/manifest"
	"edged/task/vision"
)

// rtDETRHead is Ultralytics' export of RT-DETR. Its rows are a centre and size in fractions of the
// stretched image, and then a score and a class or, in earlier exports, a score for each class.
func rtDETRHead() head {
	return head{
		name: manifest.HeadRTDETR, shapes: "Ultralytics' RT-DETR", boxes: manifest.BoxesCentre, distinct: true,
		recognise: recogniseRTDETR, arrange: arrangeRTDETR,
		takes: manifest.Convention{Resize: manifest.ResizeStretch},
	}
}

func recogniseRTDETR(s *survey) string {
	metadata := s.Outline.Metadata
	switch {
	case metadata["head"] == "RTDETRDecoder":
		return "its metadata says head = RTDETRDecoder"
	case s.UltralyticsTask() != "" && vision.HoldsWord(metadata["description"], "rtdetr", "rt-detr") && s.table.anchors == 0:
		return "its metadata describes an RT-DETR"
	}
	return ""
}

func arrangeRTDETR(s *survey) (layout, error) {
	if endsInClassNumbers(s) {
		return arrangeEndToEnd(s)
	}
	return arrangeYOLOv8(s)
}
