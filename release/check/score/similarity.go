package score

import (
	"errors"
	"math"
	"slices"

	"edged/release/check/dataset"
	"edged/task"
	"edged/task/media/mask"
)

// cocoSigmas say how far apart people place each of COCO's 17 joints, as a share of the person's size.
var cocoSigmas = []float64{0.026, 0.025, 0.025, 0.035, 0.035, 0.079, 0.079, 0.072, 0.072, 0.062, 0.062, 0.107, 0.107, 0.087, 0.087, 0.089, 0.089}

// areaInBox is the share of its box that a body covers, which stands in for an area that the labels lack.
const areaInBox = 0.53

func hasMask(o dataset.Object) bool { return o.Mask != nil || len(o.Outlines) > 0 }

func hasKeypoints(o dataset.Object) bool {
	return slices.ContainsFunc(o.Keypoints, func(k dataset.Keypoint) bool { return k.Labelled })
}

// Allows reports whether the labels hold what a measure needs.
func Allows(set *dataset.Set, measure Measure) bool {
	switch measure {
	case Masks, Regions:
		return set.Has(hasMask)
	case Keypoints:
		return set.Has(hasKeypoints)
	case Rotated:
		return set.Has(hasMask) && !set.Has(func(o dataset.Object) bool { return !o.Optional && (o.Mask != nil || o.Corners() == nil) })
	}
	return true
}

// maskOf fills the box of an object that has no outline.
func maskOf(o dataset.Object, width, height int) (mask.Mask, error) {
	if o.Mask != nil {
		return *o.Mask, nil
	}
	outlines := o.Outlines
	if len(outlines) == 0 {
		left, top, right, bottom := float64(o.Box.Left), float64(o.Box.Top), float64(o.Box.Right), float64(o.Box.Bottom)
		outlines = [][]float64{{left, top, right, top, right, bottom, left, bottom}}
	}
	return mask.FromPolygons(height, width, outlines)
}

// labelledThings makes an object optional if it lacks what the measure compares.
func labelledThings(measure Measure, objects []dataset.Object, width, height int) ([]thing, error) {
	var things []thing
	for _, o := range objects {
		t := thing{Object: o, shown: task.Detection{Box: o.Box}}
		switch measure {
		case Rotated:
			t.corners = o.Corners()
			t.shown.Polygon = t.corners
		case Keypoints:
			t.Optional = o.Optional || !hasKeypoints(o)
			for _, k := range o.Keypoints {
				if k.Labelled {
					t.shown.Keypoints = append(t.shown.Keypoints, task.Keypoint{X: float32(k.X), Y: float32(k.Y), Score: 1})
				}
			}
		case Masks:
			m, err := maskOf(o, width, height)
			if err != nil {
				return nil, err
			}
			t.Optional = o.Optional || !hasMask(o)
			t.Crowd = o.Crowd || !hasMask(o)
			t.Mask = &m
			t.pixels = m.Area()
			t.shown.Mask = task.NewMask(m)
		}
		things = append(things, t)
	}
	return things, nil
}

func parseMask(d task.Detection) (mask.Mask, error) {
	if d.Mask == nil {
		return mask.Mask{}, errors.New("the model answered without a mask")
	}
	return d.Mask.Decode()
}

func detectedThing(measure Measure, d task.Detection) (thing, error) {
	t := thing{Object: dataset.Object{Box: d.Box}, shown: d, corners: d.Polygon}
	if measure != Masks {
		return t, nil
	}
	m, err := parseMask(d)
	t.Mask = &m
	t.pixels = m.Area()
	return t, err
}

// similarity returns a function that gives 1 for a detection that is just as labelled, and 0 for one that is elsewhere.
func (j *Judge) similarity(measure Measure) func(detection, label *thing) float64 {
	switch measure {
	case Masks:
		return func(d, l *thing) float64 {
			return overlapOf(float64(d.Mask.Shared(*l.Mask)), float64(d.pixels), float64(l.pixels), l.Crowd)
		}
	case Keypoints:
		return j.keypointSimilarity
	case Rotated:
		return func(d, l *thing) float64 {
			if l.corners == nil || d.corners == nil {
				return boxSimilarity(d, l)
			}
			return overlapOf(l.corners.Within(d.corners).Area(), d.corners.Area(), l.corners.Area(), l.Crowd)
		}
	}
	return boxSimilarity
}

func boxSimilarity(d, l *thing) float64 {
	return overlapOf(d.Box.Within(l.Box).Area(), d.Box.Area(), l.Box.Area(), l.Crowd)
}

// overlapOf is the intersection over the union. A detection need only lie within a crowd.
func overlapOf(shared, detected, labelled float64, isCrowd bool) float64 {
	switch {
	case shared <= 0:
		return 0
	case isCrowd:
		return shared / detected
	}
	return shared / (detected + labelled - shared)
}

// keypointSimilarity is COCO's OKS. For an object without key points, it asks only that the detection's lie near its box.
func (j *Judge) keypointSimilarity(d, l *thing) float64 {
	area := l.Area
	if area <= 0 {
		area = areaInBox * l.Box.Area()
	}
	width, height := l.Box.Right-l.Box.Left, l.Box.Bottom-l.Box.Top
	isPlaced := hasKeypoints(l.Object)
	sum, count := 0.0, 0
	for i, k := range d.shown.Keypoints {
		dx := float64(max(l.Box.Left-width-k.X, k.X-l.Box.Right-width, 0))
		dy := float64(max(l.Box.Top-height-k.Y, k.Y-l.Box.Bottom-height, 0))
		if isPlaced && (i >= len(l.Keypoints) || !l.Keypoints[i].Labelled) {
			continue
		}
		if isPlaced {
			dx = float64(k.X) - l.Keypoints[i].X
			dy = float64(k.Y) - l.Keypoints[i].Y
		}
		spread := 2 * j.sigma(i, len(d.shown.Keypoints))
		sum += math.Exp(-(dx*dx + dy*dy) / (2 * spread * spread * max(area, math.SmallestNonzeroFloat32)))
		count++
	}
	return sum / float64(max(count, 1))
}

// sigma follows Ultralytics for a skeleton that is not COCO's.
func (j *Judge) sigma(point, points int) float64 {
	switch points {
	case len(j.Set.Sigmas):
		return j.Set.Sigmas[point]
	case len(cocoSigmas):
		return cocoSigmas[point]
	}
	return 1 / float64(points)
}
