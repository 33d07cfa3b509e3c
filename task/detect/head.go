package detect

import (
	"errors"
	"fmt"
	"image"
	"slices"
	"strings"

	"edged/engine"
	"edged/release/manifest"
	"edged/task"
	"edged/task/internal/tensor"
	"edged/task/vision"
)

// head is one way in which detectors arrange their outputs.
type head struct {
	name   string
	shapes string // for messages

	// recognise returns the evidence that a model has this head, or "" if there is none.
	recognise func(*survey) string
	// arrange finds the head's parts among the outputs. It returns errOtherShapes if they cannot be there.
	arrange func(*survey) (layout, error)

	boxes    string              // their form, if the head fixes it
	takes    manifest.Convention // how the family takes its images
	distinct bool                // it gives one box for each object, so none need be suppressed
}

// heads are in the order in which they are recognised: the most particular first.
func heads() []head {
	return []head{tensorFlowHead(), scoresBoxesHead(), rtDETRHead(), endToEndHead(), yoloXHead(), yoloV5Head(), yoloV8Head()}
}

// ConventionOf says how the family of the named head takes its images.
func ConventionOf(name string) manifest.Convention {
	for _, h := range heads() {
		if h.name == name {
			return h.takes
		}
	}
	return manifest.Convention{}
}

// layout says where one model keeps its candidates.
type layout struct {
	// split reports false if the outputs have changed shape. frame is the size of the model's input.
	split func(outputs []engine.Tensor, frame image.Point) (candidates, bool)

	// These are the outputs that hold nothing else, or noOutput.
	scoresOutput, objectnessOutput int
}

const noOutput = -1

// candidates is a model's output in the terms that all heads share.
type candidates struct {
	count      int
	box        func(row int) boxNumbers
	scores     tensor.Grid // one column for each class, or just one beside classes
	objectness tensor.Grid // if it has a column
	classes    tensor.Grid // likewise
	tails      tensor.Grid // likewise
}

// candidatesIn starts with the boxes in the first four columns of g.
func candidatesIn(g tensor.Grid) candidates {
	return candidates{count: g.Rows, box: func(row int) boxNumbers {
		return boxNumbers{g.At(row, 0), g.At(row, 1), g.At(row, 2), g.At(row, 3)}
	}}
}

// survey is the evidence about a detector.
type survey struct {
	*vision.Evidence
	settings     *manifest.Detect
	labels       []string
	channelsLast bool
	table        table
	rotated      bool
}

// split returns the candidates of each trial.
func (s *survey) split(l layout) ([]candidates, error) {
	var all []candidates
	for _, t := range s.Trials {
		c, fits := l.split(t.Outputs, t.Frame)
		if !fits {
			return nil, errOtherShapes
		}
		all = append(all, c)
	}
	return all, nil
}

var errOtherShapes = fmt.Errorf("%w this head", task.ErrOutputs)

// heads leaves out those that the task cannot have.
func (s *survey) heads() []head {
	return slices.DeleteFunc(heads(), func(h head) bool { return !slices.Contains(manifest.HeadsOf(s.settings.Table), h.name) })
}

// findHead returns the head that model.toml names, or else the one that the evidence shows.
func (s *survey) findHead() (head, error) {
	switch recorded := s.UltralyticsTask(); {
	case recorded == "pose" && s.settings.Table != manifest.TaskPose:
		return head{}, fmt.Errorf(`its metadata says that it finds key points: set task = "pose", and rename [%s] to [pose]`, s.settings.Table)
	case recorded == "obb" && !s.rotated:
		return head{}, errors.New("its metadata says that its boxes are rotated: remove detect.rotated")
	}
	for _, h := range s.heads() {
		if h.name == s.settings.Head {
			return h, nil
		}
	}
	if len(s.OutputsWhere(s.holdsNoBoxes)) == len(s.Outputs()) {
		return head{}, task.Mark(fmt.Errorf(`its outputs %v are maps of the image or classes' probabilities, and hold no boxes: set task = "segment" or "tensor"`,
			tensor.ShapesOf(s.Outputs())), task.ErrOutputs)
	}
	for _, h := range s.heads() {
		if reason := h.recognise(s); reason != "" {
			s.Find("head", h.name, "%s", reason)
			return h, nil
		}
	}
	if s.table.columns <= 5 || tensor.ClassesOf(s.Outputs()[s.table.output]) > 0 {
		return head{}, s.otherShapes()
	}
	// The labels are no evidence: with one too many, an objectness would pass for a class.
	likeliest, other := yoloV5Head(), yoloV8Head()
	if len(s.labels) == s.table.columns-4 {
		likeliest, other = other, likeliest
	}
	s.Doubt("head", []string{likeliest.name, other.name}, "no trial shows whether the fifth number in each row of %v is an objectness or a class",
		s.Outputs()[s.table.output].Shape)
	return likeliest, nil
}

// holdsNoBoxes reports an output such as a matte or a text recogniser's, whose numbers would pass for boxes in fractions.
func (s *survey) holdsNoBoxes(output int) bool {
	g := tensor.GridOf(s.Outputs()[output])
	frame := s.Trials[0].Frame
	isMap := s.table.anchors == 0 && min(g.Rows, g.Columns) >= minMapSide && g.Rows*frame.X == g.Columns*frame.Y
	return isMap || s.EndsIn(output, "Softmax")
}

// minMapSide keeps a few boxes of a few numbers each from passing for a map of the image.
const minMapSide = 16

func (s *survey) otherShapes() error {
	var known []string
	for _, h := range s.heads() {
		known = append(known, h.name+" for "+h.shapes)
	}
	err := fmt.Errorf("its outputs have the shapes %v, which do not fit head = %q: export it with its boxes decoded, or set %s.head to %s",
		tensor.ShapesOf(s.Outputs()), s.settings.Head, s.settings.Table, strings.Join(known, "; "))
	if len(s.Outputs()) == 1 && s.table.columns < 5 {
		return task.Mark(err, task.ErrOutputs, task.ErrNeverLoaded)
	}
	return task.Mark(err, task.ErrOutputs)
}
