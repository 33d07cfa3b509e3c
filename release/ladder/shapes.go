package ladder

import (
	"fmt"
	"image"
	"slices"

	"edged/engine"
	"edged/task"
	"edged/task/detect"
)

// formOf words what a variant's detections have beside their boxes, or returns "" if it finds nothing.
func formOf(answer task.Answer) string {
	if len(answer.Detections) == 0 {
		return ""
	}
	d := answer.Detections[0]
	switch {
	case answer.Semantic:
		return "a mask for each class"
	case d.Mask != nil:
		return "a mask for each thing"
	case d.Polygon != nil:
		return "rotated boxes"
	case d.Keypoints != nil:
		return fmt.Sprintf("%d key points", len(d.Keypoints))
	}
	return "upright boxes"
}

// withoutPrototypes leaves a segmenting YOLO's boxes and scores, and says how many masks' weights end each of their rows.
// Two networks may learn alike prototypes in any order, which would pass for exchanged classes.
func withoutPrototypes(ports []engine.Port, inputs, outputs []engine.Tensor) (_ []engine.Port, _ []engine.Tensor, weights int) {
	shape := inputs[0].Shape
	if len(shape) != 4 {
		return ports, outputs, 0
	}
	frame, channelsLast := image.Pt(shape[3], shape[2]), !isChannels(shape[1])
	if channelsLast {
		frame = image.Pt(shape[2], shape[1])
	}
	at, prototypes, found := detect.FindPrototypes(outputs, frame, channelsLast)
	if !found {
		return ports, outputs, 0
	}
	return ports[1-at:][:1], outputs[1-at:][:1], prototypes.Channels
}

// dropColumns takes the last few from every row.
func (t *table) dropColumns(count int) {
	for i, row := range t.rows {
		t.rows[i] = row[:max(len(row)-count, 1)]
	}
}

// compareKeypoints looks for key points that the other variant puts in each other's places, such as the left and the right.
func compareKeypoints(best, other [][]task.Detection) error {
	type pair struct{ best, other int }
	counts := map[pair]int{}
	var names []task.Keypoint
	for i, things := range best {
		for _, thing := range things {
			match, found := counterpart(thing, other[i])
			if !found || min(thing.Score, match.Score) < sureScore || len(match.Keypoints) != len(thing.Keypoints) {
				continue
			}
			names = thing.Keypoints
			for own, point := range thing.Keypoints {
				if point.Score >= sureScore {
					counts[pair{own, standIn(point, own, match.Keypoints)}]++
				}
			}
		}
	}
	places := map[int]int{}
	for seen, count := range counts {
		if seen.best != seen.other && count >= leastViews && count > 4*counts[pair{seen.best, seen.best}] {
			places[seen.best] = seen.other
		}
	}
	if from, found := findCycle(places); found {
		return fmt.Errorf("it has the key point %.40q in the place of %.40q", names[places[from]].Name, names[from].Name)
	}
	return nil
}

// standIn is the key point that lies much nearer to a point than the one with its own index does, or else that index.
func standIn(point task.Keypoint, own int, others []task.Keypoint) int {
	distances := make([]float64, len(others))
	for i, other := range others {
		distances[i] = point.Distance(other)
	}
	least := slices.Min(distances)
	if 3*least < distances[own] {
		return slices.Index(distances, least)
	}
	return own
}
