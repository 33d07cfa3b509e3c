package manifest

import (
	"cmp"
	"fmt"

	"edged/internal/tomlfile"
)

// Values of the [detect] table's choices, each of which may also be Auto.
const (
	HeadYOLOv5      = "yolov5"
	HeadYOLOv8      = "yolov8"
	HeadYOLOX       = "yolox"
	HeadEndToEnd    = "end-to-end"
	HeadRTDETR      = "rtdetr"
	HeadScoresBoxes = "scores-boxes"
	HeadTensorFlow  = "tensorflow"

	BoxesCorners   = "corners"
	BoxesCornersYX = "corners-yx"
	BoxesCentre    = "centre"

	UnitsPixels   = "pixels"
	UnitsFraction = "fraction"

	BackgroundFirst = "first"
	BackgroundLast  = "last"
	BackgroundNone  = "none"
)

// Heads lists the values of detect.head. Each has a file and a row in package detect.
func Heads() []string {
	return []string{HeadYOLOv5, HeadYOLOv8, HeadYOLOX, HeadEndToEnd, HeadRTDETR, HeadScoresBoxes, HeadTensorFlow}
}

var synonyms = map[string]string{"yolo11": HeadYOLOv8, "rt-detr": HeadRTDETR, "center": BoxesCentre}

// HeadsOf lists the values of head in a task's table.
func HeadsOf(task string) []string {
	yolos := []string{HeadYOLOv5, HeadYOLOv8, HeadEndToEnd}
	switch task {
	case TaskSegment:
		return append(yolos, HeadSemantic)
	case TaskPose:
		return append(yolos, HeadMoveNet)
	}
	return Heads()
}

// FindsThings reports a task whose answers are detections, and whose table is a Detect.
func FindsThings(task string) bool {
	return task == TaskDetect || task == TaskSegment || task == TaskPose
}

// Detect is the table of a task that finds things: [detect], [segment] or [pose].
type Detect struct {
	*Image
	Table      string // which of those it is
	Head       string
	Boxes      string
	BoxUnits   string
	Background string // which class means that nothing is there
	MinScore   float64
	IoU        float64 // zero leaves it to the head

	Classes       []string // the labels or indices of the only classes to report; nil for all
	ClassAgnostic bool     // whether a box suppresses those of other classes too
	Tiling        Tiling
	Rotated       *bool // whether each box has an angle; nil leaves it to the evidence
	Pose

	// These name the model's outputs by what they hold. An empty one is left to the evidence.
	BoxesOutput, ScoresOutput, ClassesOutput, ObjectnessOutput, CountOutput string
}

func readDetect(t *tomlfile.Table) *Detect {
	d := readThings(t, TaskDetect)
	d.Background = readAuto(t, "background", BackgroundFirst, BackgroundLast, BackgroundNone)
	if t.Value("rotated") != nil {
		d.Rotated = new(t.Bool("rotated", false))
	}
	d.BoxesOutput = t.String("boxes_output", "")
	d.ScoresOutput = t.String("scores_output", "")
	d.ClassesOutput = t.String("classes_output", "")
	d.ObjectnessOutput = t.String("objectness_output", "")
	d.CountOutput = t.String("count_output", "")
	return d
}

// readThings reads the keys that the tasks which find things have in common.
func readThings(t *tomlfile.Table, task string) *Detect {
	heads := append(HeadsOf(task), "yolo11")
	if task == TaskDetect {
		heads = append(heads, "rt-detr")
	}
	image := readImage(t, detectDefaults)
	return &Detect{
		Image:         image,
		Table:         task,
		Head:          readAuto(t, "head", heads...),
		Boxes:         readAuto(t, "boxes", BoxesCorners, BoxesCornersYX, BoxesCentre, "center"),
		BoxUnits:      readAuto(t, "box_units", UnitsPixels, UnitsFraction),
		Background:    Auto,
		MinScore:      t.Number("min_score", 0.25, 0, 1),
		IoU:           t.Number("iou", 0, 0.01, 1),
		Classes:       readNames(t, "classes"),
		ClassAgnostic: t.Bool("class_agnostic", false),
		Tiling:        readTiling(t, image),
	}
}

// readAuto reads a choice whose default is Auto.
func readAuto(t *tomlfile.Table, key string, choices ...string) string {
	chosen := t.Choice(key, append([]string{Auto}, choices...)...)
	return cmp.Or(synonyms[chosen], chosen)
}

// readNames reads a list of texts or whole numbers, taking a lone one as a list of one.
func readNames(t *tomlfile.Table, key string) []string {
	value := t.Value(key)
	if value == nil {
		return nil
	}
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	if len(items) == 0 {
		t.Refuse(key, "is empty: list at least one, or remove it")
	}
	var names []string
	for _, item := range items {
		switch item.(type) {
		case string, int64:
			names = append(names, fmt.Sprint(item))
		default:
			t.Refuse(key, "holds %.40q: use names in quotes, or whole numbers", fmt.Sprint(item))
		}
	}
	return names
}
