package detect

import (
	"image"
	"math"

	"edged/engine"
	"edged/release/manifest"
)

// yoloXHead has YOLOv5's rows, one for each cell. Unless it was exported with --decode_in_inference,
// a box is an offset from its cell and the logarithm of a size, both in cells.
func yoloXHead() head {
	return head{
		name: manifest.HeadYOLOX, shapes: "[1 cells 5+classes]", boxes: manifest.BoxesCentre,
		recognise: recogniseYOLOX, arrange: arrangeYOLOX,
		takes: manifest.Convention{PadAt: manifest.PadRightBottom, Channels: manifest.ChannelsBGR, PixelMax: 255},
	}
}

func recogniseYOLOX(s *survey) string {
	if s.table.anchors != 1 || s.UltralyticsTask() != "" || s.fifthColumn() != fifthObjectness {
		return ""
	}
	if s.table.across && !s.tableHoldsOffsets() {
		return ""
	}
	return "it has a row for each cell of a YOLO's grids, with an objectness"
}

func arrangeYOLOX(s *survey) (layout, error) {
	l, err := arrangeYOLOv5(s)
	if err != nil || s.table.anchors != 1 {
		return layout{}, errOtherShapes
	}
	if !s.tableHoldsOffsets() {
		return l, nil
	}
	undecoded := l.split
	l.split = func(outputs []engine.Tensor, frame image.Point) (candidates, bool) {
		c, fits := undecoded(outputs, frame)
		strides := stridesOf(c.count, frame)
		offsets := c.box
		c.box = func(row int) boxNumbers { return decodeYOLOX(offsets(row), row, strides, frame) }
		return c, fits && strides != nil
	}
	return l, nil
}

// decodeYOLOX relies on the rows going through each grid in reading order, the finest first.
func decodeYOLOX(offsets boxNumbers, row int, strides []int, frame image.Point) boxNumbers {
	level := 0
	size := gridSize(frame, strides[level])
	for row >= size.X*size.Y {
		row -= size.X * size.Y
		level++
		size = gridSize(frame, strides[level])
	}
	stride := float64(strides[level])
	return boxNumbers{
		(offsets[0] + float64(row%size.X)) * stride,
		(offsets[1] + float64(row/size.X)) * stride,
		math.Exp(offsets[2]) * stride,
		math.Exp(offsets[3]) * stride,
	}
}

// tableHoldsOffsets reports that the table's boxes are measured from their own cells.
func (s *survey) tableHoldsOffsets() bool {
	first := s.Trials[0]
	return areOffsets(candidatesIn(s.table.in(first.Outputs)), first.Frame)
}
