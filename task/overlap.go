package task

import (
	"math"
	"slices"
)

// Polygon gives a box's corners.
func (b Box) Polygon() Polygon {
	return Polygon{{b.Left, b.Top}, {b.Right, b.Top}, {b.Right, b.Bottom}, {b.Left, b.Bottom}}
}

// Bounds is the smallest box that holds a polygon of at least one corner.
func (p Polygon) Bounds() Box {
	b := Box{p[0][0], p[0][1], p[0][0], p[0][1]}
	for _, corner := range p {
		b = Box{min(b.Left, corner[0]), min(b.Top, corner[1]), max(b.Right, corner[0]), max(b.Bottom, corner[1])}
	}
	return b
}

// turn is twice the area of a triangle, and is negative if its corners go anticlockwise.
func turn(a, b, c [2]float32) float64 {
	return float64(b[0]-a[0])*float64(c[1]-a[1]) - float64(b[1]-a[1])*float64(c[0]-a[0])
}

// Area is zero for a polygon whose corners go anticlockwise.
func (p Polygon) Area() float64 {
	area := 0.0
	for i := 2; i < len(p); i++ {
		area += turn(p[0], p[i-1], p[i]) / 2
	}
	return max(area, 0)
}

// Within is the part of p that lies in a convex polygon.
func (p Polygon) Within(convex Polygon) Polygon {
	if convex.Area() == 0 {
		return nil
	}
	for i, from := range convex {
		to := convex[(i+1)%len(convex)]
		var inside Polygon
		for j, a := range p {
			b := p[(j+1)%len(p)]
			depthA, depthB := turn(from, to, a), turn(from, to, b)
			if depthA >= 0 {
				inside = append(inside, a)
			}
			if depthA*depthB < 0 {
				share := float32(depthA / (depthA - depthB))
				inside = append(inside, [2]float32{a[0] + share*(b[0]-a[0]), a[1] + share*(b[1]-a[1])})
			}
		}
		p = slices.Compact(inside)
	}
	return p
}

// IoU is the area that two convex polygons share over the area that they cover, or zero if they share none.
func (p Polygon) IoU(other Polygon) float64 {
	shared := p.Within(other).Area()
	if shared == 0 {
		return 0
	}
	return shared / (p.Area() + other.Area() - shared)
}

// Overlap says from 0 to 1 how nearly two detections are in one place, by the finest shape that both have.
// It is an IoU, which for poses is no higher than the share of key points that agree.
func (d Detection) Overlap(other Detection) float64 {
	ofBoxes := d.Box.IoU(other.Box)
	switch {
	case ofBoxes == 0:
		return 0
	case d.Mask != nil && other.Mask != nil:
		own, _ := d.Mask.Decode() // one that does not decode is empty
		theirs, _ := other.Mask.Decode()
		return own.IoU(theirs)
	case d.Polygon != nil && other.Polygon != nil:
		return d.Polygon.IoU(other.Polygon)
	}
	return min(ofBoxes, d.keypointsShared(other))
}

const (
	// SureKeypoint is the score from which a key point is taken to be in view.
	SureKeypoint = 0.3
	// nearKeypoint is how far apart two models may put one, as a share of the box's diagonal.
	nearKeypoint = 0.15
)

// keypointsShared is the share of d's sure key points that the other has nearby. Those whose names it lacks do not count.
func (d Detection) keypointsShared(other Detection) float64 {
	near := nearKeypoint * math.Hypot(float64(d.Box.Right-d.Box.Left), float64(d.Box.Bottom-d.Box.Top))
	var sure, shared float64
	for _, point := range d.Keypoints {
		at := slices.IndexFunc(other.Keypoints, func(k Keypoint) bool { return k.Name == point.Name })
		if at < 0 || point.Score < SureKeypoint {
			continue
		}
		sure++
		if point.Distance(other.Keypoints[at]) <= near {
			shared++
		}
	}
	if sure == 0 {
		return 1
	}
	return shared / sure
}

// Distance is in pixels.
func (k Keypoint) Distance(other Keypoint) float64 {
	return math.Hypot(float64(k.X-other.X), float64(k.Y-other.Y))
}
