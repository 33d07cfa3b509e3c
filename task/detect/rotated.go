package detect

import (
	"math"

	"edged/task"
	"edged/task/media/picture"
	"edged/task/vision"
)

// isRotated reports whether each row of the table ends in an angle. The table must have been found with no tail.
func (s *survey) isRotated() bool {
	if s.settings.Rotated != nil {
		return *s.settings.Rotated
	}
	var evidence string
	switch {
	case s.UltralyticsTask() == "obb":
		evidence = "its metadata says task = obb"
	case s.UltralyticsTask() == "" && len(s.Outputs()) == 1 && s.endsInAngles():
		evidence = "on " + s.Photographs() + ", each row ends in an angle"
	default:
		return false
	}
	s.Findings = append(s.Findings, task.Finding{Key: "rotated", Value: true, Evidence: evidence})
	return true
}

// endsInAngles looks for scores, or a score and a class's number, and then radians that cannot be either.
func (s *survey) endsInAngles() bool {
	last := s.table.columns - 1
	isAngle := func(v float64) bool { return math.Abs(v) <= math.Pi }
	if last < 5 || !s.everyIn(last, isAngle) || s.everyIn(last, vision.IsProbability) || s.everyIn(last, isWhole) {
		return false
	}
	for column := 4; column < last; column++ {
		isClass := column == 5 && last == 6 && s.everyIn(column, isWhole)
		if !isClass && !s.everyIn(column, vision.IsProbability) {
			return false
		}
	}
	return true
}

// rotate turns a box in the frame clockwise about its middle, and gives its corners in the image.
func rotate(corners boxNumbers, radians float64, framed picture.Framed) task.Polygon {
	middleX, middleY := (corners[0]+corners[2])/2, (corners[1]+corners[3])/2
	sin, cos := math.Sincos(radians)
	polygon := make(task.Polygon, 4)
	for i, corner := range [][2]int{{0, 1}, {2, 1}, {2, 3}, {0, 3}} {
		across, down := corners[corner[0]]-middleX, corners[corner[1]]-middleY
		x, y := framed.ToImage(middleX+across*cos-down*sin, middleY+across*sin+down*cos)
		polygon[i] = [2]float32{float32(x), float32(y)}
	}
	return polygon
}

// gaussian is the mean and covariance of the points in a rotated box.
type gaussian struct{ x, y, xx, yy, xy float64 }

func gaussianOf(p task.Polygon) gaussian {
	g := gaussian{x: float64(p[0][0]+p[2][0]) / 2, y: float64(p[0][1]+p[2][1]) / 2}
	for _, neighbour := range []int{1, 3} {
		x, y := float64(p[neighbour][0]-p[0][0]), float64(p[neighbour][1]-p[0][1])
		g.xx += x * x / 12
		g.yy += y * y / 12
		g.xy += x * y / 12
	}
	return g
}

func (g gaussian) determinant() float64 { return g.xx*g.yy - g.xy*g.xy }

// probIoU is one less the Hellinger distance between two boxes' gaussians (Llerena and others, 2021).
// Ultralytics trains and suppresses with it, so its thresholds are meant for this measure.
func probIoU(a, b gaussian) float64 {
	mean := gaussian{xx: (a.xx + b.xx) / 2, yy: (a.yy + b.yy) / 2, xy: (a.xy + b.xy) / 2}
	x, y := a.x-b.x, a.y-b.y
	apart := (mean.yy*x*x - 2*mean.xy*x*y + mean.xx*y*y) / mean.determinant()
	alike := math.Sqrt(math.Sqrt(a.determinant()*b.determinant()) / mean.determinant())
	return 1 - math.Sqrt(max(1-alike*math.Exp(-apart/8), 0))
}
