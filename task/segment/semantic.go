package segment

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"edged/engine"
	"edged/release/manifest"
	"edged/task"
	"edged/task/detect"
	"edged/task/internal/tensor"
	"edged/task/media/picture"
	"edged/task/vision"
)

// semantic gives one detection for each class that some pixel has.
type semantic struct {
	task.Findings
	input    *vision.Input
	settings manifest.Detect
	labels   []string
	classes  detect.Classes

	output       int
	channels     int
	channelsLast bool
	// isClassMap reports that each cell holds a class's number, and not scores.
	isClassMap bool
	// byCorner reports that a pixel takes the class at its top left corner, as in PyTorch, and not that at its middle.
	byCorner bool
	// isBinary reports one class, which a cell has or has not.
	isBinary   bool
	scores     string
	background int // a class, or noClass
}

func (s *semantic) Prepare(ctx context.Context, request task.Request) (task.Job, error) {
	wanted, err := s.classes.For(request)
	if err != nil {
		return nil, err
	}
	return s.input.Prepare(ctx, request, func(outputs []engine.Tensor, framed picture.Framed) (task.Answer, error) {
		found, err := s.regions(ctx, outputs, framed, wanted)
		if err != nil {
			return task.Answer{}, err
		}
		answer := detect.Best(found, request, &s.settings, framed.Original)
		answer.Semantic = true
		return answer, nil
	})
}

func (s *semantic) regions(ctx context.Context, outputs []engine.Tensor, framed picture.Framed, wanted detect.Wanted) ([]task.Detection, error) {
	planes := tensor.PlanesOf(outputs[s.output], s.channelsLast)
	if planes.Channels != s.channels {
		return nil, fmt.Errorf("the model's outputs have the shapes %v, which no longer fit its semantic head", tensor.ShapesOf(outputs))
	}
	m, err := s.newClassMap(planes, framed)
	if err != nil {
		return nil, err
	}
	builders, err := m.trace(ctx, func(class int) bool { return class != noClass && class != s.background && wanted.Has(class) })
	if err != nil {
		return nil, err
	}
	scores := m.meanScores()
	var found []task.Detection
	for _, class := range slices.Sorted(maps.Keys(builders)) {
		if s.labels != nil && class >= len(s.labels) {
			return nil, fmt.Errorf("the model found class %d, but segment.labels ends at class %d: correct the labels", class, len(s.labels)-1)
		}
		made := builders[class].Mask()
		found = append(found, task.Detection{Label: task.NewLabel(s.labels, class, scores[class]), Box: task.BoxOf(made.Bounds()), Mask: task.NewMask(made)})
	}
	return found, nil
}
