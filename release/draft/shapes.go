package draft

import (
	"errors"
	"slices"
	"strings"

	"edged/engine"
	"edged/release/manifest"
	"edged/task"
	"edged/task/vision"
)

// shapeTasks lists segment or pose if the model may give masks or key points. They are tried
// before detect, which would take the boxes and drop the rest, or take key points for classes.
func (d *drafter) shapeTasks() []string {
	outputs := d.models[0].Outputs
	isMap := func(p engine.Port) bool {
		return len(p.Shape) == 4 && !slices.Equal(p.Shape[2:], []int{1, 1}) || len(p.Shape) == 3 && !isFloat(p)
	}
	maps := len(slices.DeleteFunc(slices.Clone(outputs), func(p engine.Port) bool { return !isMap(p) }))
	switch recorded := d.notes.yoloTask; {
	case recorded == "segment", recorded == "semantic":
		return []string{manifest.TaskSegment}
	case recorded == "pose", recorded == "" && len(outputs) == 1 && mayHoldPeople(outputs[0].Shape):
		return []string{manifest.TaskPose}
	case recorded == "" && maps > 0 && (maps == len(outputs) || len(outputs) == 2):
		return []string{manifest.TaskSegment}
	}
	return nil
}

func isFloat(p engine.Port) bool { return p.Type == engine.Float32 || p.Type == engine.Float16 }

// mayHoldPeople looks for COCO's 17 key points, alone or in rows with a box, a score and perhaps a class.
func mayHoldPeople(shape []int) bool {
	if len(shape) == 4 {
		return shape[2] == 17 && shape[3] == 3
	}
	return len(shape) == 3 && (slices.Contains(shape, 56) || slices.Contains(shape, 57) || max(shape[1], shape[2]) < 0)
}

var errMayBeNoClasses = errors.New(`it gives a map of the image, which may hold depths, colours or features. ` +
	`If it holds classes, list them in labels.txt and draft it again`)

// showsClasses reports evidence that a model's map of the image is one of classes. found is what the task made of it.
func (d *drafter) showsClasses(input engine.Port, found []task.Finding) bool {
	isSegmenter := func(name string) bool { return strings.Contains(name, "SemanticSegmentation") }
	if d.notes.yoloTask == "semantic" || d.notes.labels != nil || slices.ContainsFunc(d.notes.architectures, isSegmenter) {
		return true
	}
	outputs := d.models[0].Outputs
	at := max(slices.IndexFunc(outputs, func(p engine.Port) bool { return p.Name == findingOf(found, "output").Value }), 0)
	output := outputs[at]
	outline, _ := d.models[0].Outline() // the trials report a file that cannot be read
	evidence := vision.Evidence{Outline: outline, Ports: outputs}
	if evidence.EndsIn(at, "ArgMax", "Softmax", "LogSoftmax") || evidence.Named(at, "logit", "seg", "mask") {
		return true
	}
	if len(output.Shape) != 4 {
		return output.Type == engine.Int64 || output.Type == engine.Int32
	}
	sides, inputSides, channels := output.Shape[2:], input.Shape[2:], output.Shape[1]
	if hasChannelsLast(input) {
		sides, inputSides, channels = output.Shape[1:3], input.Shape[1:3], output.Shape[3]
	}
	if channels == 1 {
		return evidence.EndsIn(at, "Sigmoid")
	}
	// Three channels may be colours, and a smaller map may be features or heat maps.
	return channels > 1 && channels != 3 && slices.Equal(sides, inputSides) && (sides[0] > 0 || output.Name == "out")
}

func hasChannelsLast(input engine.Port) bool {
	isChannels := func(size int) bool { return size == 1 || size == 3 }
	return !isChannels(input.Shape[1]) && isChannels(input.Shape[3])
}

// usualSemantic is how most semantic models from the same framework are trained.
func (d *drafter) usualSemantic() training {
	how := training{resize: manifest.ResizeStretch, size: []int{512, 512}}
	input, _ := d.imageInput()
	shape := d.models[0].Outputs[0].Shape
	switch {
	case !hasChannelsLast(input):
		how.source = "PyTorch's semantic models"
		how.mean = imageNetMean
		how.std = imageNetStd
		how.antialias = true
	case len(shape) == 4 && shape[3] == 1:
		how.source = "TensorFlow's models of one mask"
	default:
		how.source = "TensorFlow's DeepLab"
		how.mean = []float64{0.5}
		how.std = []float64{0.5}
	}
	return how
}
