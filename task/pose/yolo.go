package pose

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"edged/engine"
	"edged/release/manifest"
	"edged/task"
	"edged/task/detect"
	"edged/task/internal/tensor"
	"edged/task/media/picture"
	"edged/task/vision"
)

const (
	// leastColumns come before the key points: a box and one score.
	leastColumns = 5
	// fractionReach is beyond any key point in fractions of the input, and below most in pixels.
	fractionReach = 4
	// scoreReach is above nearly all of a detector's scores.
	scoreReach = 0.05
)

// yolo reads the key points that end each row of a YOLO's table.
type yolo struct {
	names  []string
	values int // for each key point: x, y and perhaps a score
	units  string
}

func yoloTail(f *detect.Fitting) (detect.Tail, error) {
	y := &yolo{names: f.Settings.Keypoints, values: f.Settings.KeypointValues, units: f.Settings.KeypointUnits}
	if err := y.settleShape(f); err != nil {
		return detect.Tail{}, err
	}
	settle := func(trials []tensor.Grid, boxUnits string) error { return y.settleValues(f, trials, boxUnits) }
	return detect.Tail{Columns: len(y.names) * y.values, Settle: settle, Reader: y.reader}, nil
}

// settleShape finds how many key points there are, and their names.
func (y *yolo) settleShape(f *detect.Fitting) error {
	columns := f.Columns()
	if other := f.UltralyticsTask(); columns <= leastColumns || other != "" && other != "pose" {
		return task.Mark(fmt.Errorf("its outputs %v hold no key points: pose takes Ultralytics' heads and MoveNet", tensor.ShapesOf(f.Outputs())), task.ErrOutputs)
	}
	var recorded [2]int
	_ = json.Unmarshal([]byte(f.Outline.Metadata["kpt_shape"]), &recorded) // only Ultralytics records it
	count, values := recorded[0], recorded[1]
	if count < 1 || count > manifest.MaxKeypoints || values != 2 && values != 3 {
		count, values = 0, 0
	}
	if count > 0 && (y.names != nil && len(y.names) != count || y.values != 0 && y.values != values) {
		return fmt.Errorf("its metadata gives it %d key points of %d numbers each: correct pose.keypoints and pose.keypoint_values, or remove them", count, values)
	}
	y.values = cmp.Or(y.values, values, 3)
	if y.names == nil {
		if err := y.findNames(f, count, columns); err != nil {
			return err
		}
	}
	if len(y.names)*y.values > columns-leastColumns {
		return fmt.Errorf("its rows of %d numbers cannot hold a box, a score and %d key points of %d numbers: correct pose.keypoints or pose.keypoint_values",
			columns, len(y.names), y.values)
	}
	return nil
}

// findNames takes the count in the metadata, which is zero if there is none.
func (y *yolo) findNames(f *detect.Fitting, count, columns int) error {
	coco := cocoKeypoints()
	recorded := recordedNames(f.Outline.Metadata["kpt_names"])
	spare := columns - leastColumns - len(coco)*y.values // one for an objectness, or for a class's number
	var evidence string
	switch {
	case count > 0 && len(recorded) == count:
		y.names = recorded
		evidence = "its metadata names them"
	case count == len(coco), count == 0 && (spare == 0 || spare == 1):
		y.names = coco
		evidence = "it has 17, as COCO's people do"
	case count > 0:
		y.names = manifest.NumberedKeypoints(count)
		evidence = "its metadata counts them, but does not name them"
	default:
		return task.Mark(fmt.Errorf("nothing shows how many of the %d numbers in each row are key points: set pose.keypoints to their names, or to their count", columns),
			task.ErrOutputs)
	}
	f.Findings = append(f.Findings, task.Finding{Key: "keypoints", Value: y.names, Evidence: evidence})
	return nil
}

// recordedNames reads Ultralytics' list for each class, such as {0: ['nose', 'eye']}. Lists that differ by class name nothing.
func recordedNames(text string) []string {
	lists := slices.Compact(regexp.MustCompile(`\[.*?\]`).FindAllString(text, -1))
	var names []string
	if len(lists) != 1 || json.Unmarshal([]byte(strings.ReplaceAll(lists[0], "'", `"`)), &names) != nil {
		return nil
	}
	if len(slices.Compact(slices.Sorted(slices.Values(names)))) < len(names) {
		return nil
	}
	return names
}

// settleValues finds the units, which in some of Ultralytics' TFLite exports are not those of the boxes.
func (y *yolo) settleValues(f *detect.Fitting, trials []tensor.Grid, boxUnits string) error {
	const key = "keypoint_units"
	var all, points, small, tiny int
	for _, tails := range trials {
		for row := range tails.Rows {
			for first := 0; first < tails.Columns; first += y.values {
				if y.values == 3 && !vision.IsProbability(tails.At(row, first+2)) {
					return errors.New("the third number of each key point is not a score from 0 to 1: correct pose.keypoints, or set pose.keypoint_values = 2")
				}
				reach := max(math.Abs(tails.At(row, first)), math.Abs(tails.At(row, first+1)))
				all++
				if reach > 0 { // zeros pad an output of fixed size
					points++
				}
				if reach > 0 && reach < fractionReach {
					small++
				}
				if reach < scoreReach {
					tiny++
				}
			}
		}
	}
	// A table with a row for each cell has a point in every part of the image. A detector of 52 classes has rows as long.
	if f.UltralyticsTask() == "" && f.HasRowPerCell() && 10*tiny > 9*all {
		return task.Mark(errors.New(`the numbers after each box are nearly all zero, as classes' scores are: set task = "detect"`), task.ErrOutputs)
	}
	areSmall := 10*small > 9*points
	switch {
	case y.units != manifest.Auto && points > 0 && areSmall != (y.units == manifest.UnitsFraction):
		return fmt.Errorf("its key points make no sense in %s: remove pose.%s", y.units, key)
	case y.units != manifest.Auto:
	case points == 0:
		y.units = f.Find(key, boxUnits, "they go with its boxes")
	case areSmall:
		y.units = f.Find(key, manifest.UnitsFraction, "on %s, its key points are too small to be in pixels", f.Photographs())
	default:
		y.units = f.Find(key, manifest.UnitsPixels, "on %s, its key points are too large to be fractions", f.Photographs())
	}
	return nil
}

func (y *yolo) reader(_ []engine.Tensor, framed picture.Framed) (detect.TailReader, error) {
	width, height := 1.0, 1.0
	if y.units == manifest.UnitsFraction {
		width, height = float64(framed.Rect.Dx()), float64(framed.Rect.Dy())
	}
	return func(d *task.Detection, tail []float64) (bool, error) {
		for i, name := range y.names {
			numbers := tail[i*y.values:]
			score := float64(d.Score)
			if y.values == 3 {
				score = numbers[2]
			}
			d.Keypoints = append(d.Keypoints, place(name, numbers[0]*width, numbers[1]*height, score, framed))
		}
		return true, nil
	}, nil
}
