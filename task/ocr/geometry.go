package ocr

import (
	"cmp"
	"math"
	"slices"
)

// point has y downwards, as images do.
type point struct{ x, y float64 }

func (p point) plus(q point) point    { return point{p.x + q.x, p.y + q.y} }
func (p point) minus(q point) point   { return point{p.x - q.x, p.y - q.y} }
func (p point) times(k float64) point { return point{k * p.x, k * p.y} }
func (p point) dot(q point) float64   { return p.x*q.x + p.y*q.y }
func (p point) length() float64       { return math.Hypot(p.x, p.y) }
func (p point) unit() point           { return p.times(1 / p.length()) }
func (p point) rounded() point        { return point{math.Round(p.x), math.Round(p.y)} }

// clockwise turns a direction by a quarter, as from along a line of text to the next line.
func (p point) clockwise() point { return point{-p.y, p.x} }

func (p point) towards(q point, share float64) point { return p.plus(q.minus(p).times(share)) }

// quad lists a line's corners clockwise, from the top left of its text.
type quad [4]point

func (q quad) width() float64  { return max(q[1].minus(q[0]).length(), q[2].minus(q[3]).length()) }
func (q quad) height() float64 { return max(q[3].minus(q[0]).length(), q[2].minus(q[1]).length()) }
func (q quad) centre() point   { return q[0].plus(q[1]).plus(q[2]).plus(q[3]).times(0.25) }

// turned starts so many corners further on.
func (q quad) turned(quarters int) quad {
	return quad{q[quarters%4], q[(quarters+1)%4], q[(quarters+2)%4], q[(quarters+3)%4]}
}

func (q quad) moved(move func(point) point) quad {
	return quad{move(q[0]), move(q[1]), move(q[2]), move(q[3])}
}

// grown moves each side of a rectangle outwards.
func (q quad) grown(distance float64) quad {
	along := q[1].minus(q[0]).unit().times(distance)
	down := along.clockwise()
	return quad{q[0].minus(along).minus(down), q[1].plus(along).minus(down), q[2].plus(along).plus(down), q[3].minus(along).plus(down)}
}

// across returns the part of the row at y that a convex quad covers. Where it misses the row, left is above right.
func (q quad) across(y float64) (left, right float64) {
	left = math.Inf(1)
	right = math.Inf(-1)
	for i, from := range q {
		to := q[(i+1)%4]
		if from.y == to.y || y < min(from.y, to.y) || y > max(from.y, to.y) {
			continue
		}
		x := from.towards(to, (y-from.y)/(to.y-from.y)).x
		left = min(left, x)
		right = max(right, x)
	}
	return left, right
}

// hull returns the corners of the smallest convex shape around the points, which it sorts.
func hull(points []point) []point {
	slices.SortFunc(points, func(a, b point) int { return cmp.Or(cmp.Compare(a.x, b.x), cmp.Compare(a.y, b.y)) })
	var corners []point
	for range 2 { // along the top, and back along the bottom
		start := len(corners)
		for _, p := range points {
			for len(corners) >= start+2 && !turnsClockwise(corners[len(corners)-2], corners[len(corners)-1], p) {
				corners = corners[:len(corners)-1]
			}
			corners = append(corners, p)
		}
		corners = corners[:len(corners)-1]
		slices.Reverse(points)
	}
	return corners
}

func turnsClockwise(a, b, c point) bool { return b.minus(a).clockwise().dot(c.minus(b)) > 0 }

// enclose returns the rectangle of least area around the points, with the sides that are nearer to level as
// its top and bottom. It is zero if they lie on one line.
func enclose(points []point) quad {
	corners := hull(points)
	if len(corners) < 3 {
		return quad{}
	}
	var best quad
	leastArea := math.Inf(1)
	for i, corner := range corners { // that rectangle has a side along one of the hull's
		along := corners[(i+1)%len(corners)].minus(corner).unit()
		for along.x < math.Abs(along.y) {
			along = along.clockwise()
		}
		down := along.clockwise()
		left, right := extent(corners, along)
		top, bottom := extent(corners, down)
		if area := (right - left) * (bottom - top); area < leastArea {
			leastArea = area
			at := func(x, y float64) point { return along.times(x).plus(down.times(y)) }
			best = quad{at(left, top), at(right, top), at(right, bottom), at(left, bottom)}
		}
	}
	return best
}

func extent(points []point, direction point) (low, high float64) {
	low = math.Inf(1)
	high = math.Inf(-1)
	for _, p := range points {
		low = min(low, p.dot(direction))
		high = max(high, p.dot(direction))
	}
	return low, high
}
