package detect

import (
	"edged/release/manifest"
	"edged/task/internal/tensor"
)

// yoloV5Head has rows of a box, an objectness, and a score for each class.
func yoloV5Head() head {
	return head{name: manifest.HeadYOLOv5, shapes: "[1 N 5+classes]", boxes: manifest.BoxesCentre, recognise: recogniseYOLOv5, arrange: arrangeYOLOv5}
}

func recogniseYOLOv5(s *survey) string {
	switch {
	case s.table.columns <= 5 || s.UltralyticsTask() != "":
		return ""
	case s.table.anchors == 3:
		return "it has three rows for each cell of a YOLO's grids"
	}
	fifth := s.fifthColumn()
	if fifth == fifthOnes || fifth == fifthObjectness && !s.table.across {
		return "on " + s.Photographs() + ", the fifth number of each row is an objectness"
	}
	return ""
}

func arrangeYOLOv5(s *survey) (layout, error) {
	columns := s.table.columns
	if columns <= 5 {
		return layout{}, errOtherShapes
	}
	return s.table.layout(func(c *candidates, g tensor.Grid) {
		c.objectness = g.Part(4, 1)
		c.scores = g.Part(5, columns-5)
	}), nil
}
