package detect

import (
	"edged/release/manifest"
	"edged/task/internal/tensor"
)

// yoloV8Head has rows of a box and a score for each class, which are usually stored as columns.
func yoloV8Head() head {
	return head{name: manifest.HeadYOLOv8, shapes: "[1 4+classes N]", boxes: manifest.BoxesCentre, recognise: recogniseYOLOv8, arrange: arrangeYOLOv8}
}

func recogniseYOLOv8(s *survey) string {
	switch {
	case s.table.columns <= 4:
		return ""
	case s.UltralyticsTask() != "":
		return "Ultralytics exported it, with a score for each class"
	case s.table.across:
		return "it has a column for each box"
	case s.table.anchors == 1:
		return "it has a row for each cell of a YOLO's grids, and no objectness"
	case s.fifthColumn() == fifthClass:
		return "on " + s.Photographs() + ", the fifth number of each row is a class's score"
	}
	return ""
}

func arrangeYOLOv8(s *survey) (layout, error) {
	columns := s.table.columns
	if columns <= 4 {
		return layout{}, errOtherShapes
	}
	return s.table.layout(func(c *candidates, g tensor.Grid) { c.scores = g.Part(4, columns-4) }), nil
}
