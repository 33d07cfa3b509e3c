package main

import (
	"fmt"

	"edged/client"
	"edged/internal/cli"
	"edged/task"
)

const classesUsage = "find only these `CLASSES`: labels or indices, with commas between them"

// describeShape words what a detection has beyond its box, to follow that.
func describeShape(d task.Detection) string {
	var text string
	if d.Polygon != nil {
		text += ", with corners"
	}
	for _, corner := range d.Polygon {
		text += fmt.Sprintf(" (%.0f, %.0f)", corner[0], corner[1])
	}
	if d.Mask != nil {
		m, _ := d.Mask.Decode() // one that does not decode is empty
		text += fmt.Sprintf(", with a mask of %d pixels", m.Area())
	}
	for _, point := range d.Keypoints {
		text += fmt.Sprintf("\n  %.4f  %s  (%.0f, %.0f)", point.Score, cli.Cell(point.Name), point.X, point.Y)
	}
	return text
}

// shapeOf takes what describeShape needs from the daemon's answer.
func shapeOf(d client.Detection) task.Detection {
	shape := task.Detection{Polygon: task.Polygon(d.Polygon), Mask: (*task.Mask)(d.Mask)}
	for _, point := range d.Keypoints {
		shape.Keypoints = append(shape.Keypoints, task.Keypoint(point))
	}
	return shape
}
