package manifest

import (
	"cmp"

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

// Detect is the [detect] table.
type Detect struct {
	*Image
	Head       string
	Boxes      string
	BoxUnits   string
	Background string // which class means that nothing is there
	MinScore   float64
	IoU        float64 // zero leaves it to the head

	// These name the model's outputs by what they hold. An empty one is left to the evidence.
	BoxesOutput, ScoresOutput, ClassesOutput, ObjectnessOutput, CountOutput string
}

func readDetect(t *tomlfile.Table) *Detect {
	choice := func(key string, choices ...string) string {
		chosen := t.Choice(key, append([]string{Auto}, choices...)...)
		return cmp.Or(synonyms[chosen], chosen)
	}
	return &Detect{
		Image:      readImage(t, detectDefaults),
		Head:       choice("head", append(Heads(), "yolo11", "rt-detr")...),
		Boxes:      choice("boxes", BoxesCorners, BoxesCornersYX, BoxesCentre, "center"),
		BoxUnits:   choice("box_units", UnitsPixels, UnitsFraction),
		Background: choice("background", BackgroundFirst, BackgroundLast, BackgroundNone),
		MinScore:   t.Number("min_score", 0.25, 0, 1),
		IoU:        t.Number("iou", 0, 0.01, 1),

		BoxesOutput:      t.String("boxes_output", ""),
		ScoresOutput:     t.String("scores_output", ""),
		ClassesOutput:    t.String("classes_output", ""),
		ObjectnessOutput: t.String("objectness_output", ""),
		CountOutput:      t.String("count_output", ""),
	}
}
