package segment

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"edged/engine"
	"edged/release/manifest"
	"edged/task"
	"edged/task/detect"
	"edged/task/internal/tensor"
	"edged/task/vision"
)

// coarsestStride is the most pixels of the input to a cell of a map.
const coarsestStride = 32

func newSemantic(ctx context.Context, f *detect.Fitting) (task.Task, error) {
	s := &semantic{labels: f.Labels, scores: f.Settings.Scores, background: noClass}
	if err := s.findMap(f); err != nil {
		return f.Refuse(err)
	}
	if f.UltralyticsTask() == "" { // whose models are trained on letterboxes
		if err := f.Follow(ctx, manifest.HeadSemantic, manifest.Convention{Resize: manifest.ResizeStretch}); err != nil {
			return nil, err
		}
	}
	if err := s.settle(f); err != nil {
		return f.Refuse(err)
	}
	s.Findings = f.Findings
	return s, nil
}

// mapIn has no channels if an output is no map of the model's input.
func mapIn(f *detect.Fitting, output int) tensor.Planes {
	t, frame := f.Outputs()[output], f.Trials[0].Frame
	planes := tensor.PlanesOf(t, tensor.HasChannelsLast(t.Shape, frame, f.Input.ChannelsLast()))
	isReadable := tensor.IsFloat(t.Type) || planes.Channels == 1 && (tensor.IsInteger(t.Type) || t.Type == engine.Uint8)
	if !isReadable || !tensor.Covers(planes.Height, planes.Width, frame) || planes.Width*coarsestStride < frame.X {
		return tensor.Planes{}
	}
	return planes
}

func (s *semantic) findMap(f *detect.Fitting) error {
	outputs := f.OutputsWhere(func(i int) bool { return mapIn(f, i).Channels > 0 })
	if len(outputs) == 0 {
		return otherShapes(f)
	}
	if f.Settings.Head == manifest.Auto {
		f.Find("head", manifest.HeadSemantic, "it gives a map of the image, and no boxes")
	}
	switch name := f.Settings.Output; {
	case name != "":
		var err error
		s.output, err = f.OutputNamed("segment.output", name)
		if err != nil {
			return err
		}
		if !slices.Contains(outputs, s.output) {
			return fmt.Errorf("its output %.60q is no map of the image: set segment.output to %s", name, task.QuoteChoices(f.Names(outputs)))
		}
	case len(f.Outputs()) > 1:
		s.output = f.Choose("output", outputs, "it alone is a map of the image",
			vision.Clue{Reason: "the other is named as auxiliary", Holds: func(i int) bool { return !f.Named(i, "aux") }},
			vision.Clue{Reason: "the other is named as features", Holds: func(i int) bool { return !vision.NamesFeatures(f.Ports[i].Name) }})
	}
	planes := mapIn(f, s.output)
	s.channels = planes.Channels
	s.channelsLast = planes.ChannelsLast
	return nil
}

func (s *semantic) settle(f *detect.Fitting) error {
	s.input = f.Input
	s.settings = f.Settings
	if !s.settings.Given("min_score") {
		s.settings.MinScore = 0 // every class that is present
	}
	for _, step := range []func(*detect.Fitting) error{s.settleValues, s.settleClasses} {
		if err := step(f); err != nil {
			return err
		}
	}
	if err := f.VetBoxKeys(manifest.HeadSemantic); err != nil || !f.Model.Strict {
		return err
	}
	return f.Doubts(manifest.TaskSegment)
}

// settleValues tells classes' numbers from probabilities and logits.
func (s *semantic) settleValues(f *detect.Fitting) error {
	const key = "scores"
	isFloat := tensor.IsFloat(f.Outputs()[s.output].Type)
	areProbabilities := f.EndsInProbabilities(s.output) || !f.EndsInLogits(s.output) && f.Every(s.output, vision.IsProbability)
	// Some converters make floats of the classes. Zeros and ones alone may be those of a sure sigmoid.
	areClasses := f.EndsIn(s.output, "ArgMax") || !areProbabilities && !f.EndsInLogits(s.output) && f.Every(s.output, isClassNumber)
	s.isClassMap = !isFloat || s.channels == 1 && s.scores == manifest.Auto && areClasses
	s.byCorner = s.isClassMap && f.UltralyticsTask() != ""
	s.isBinary = s.channels == 1 && (!s.isClassMap || len(s.labels) == 1 && f.Every(s.output, vision.IsProbability))
	switch {
	case s.isClassMap:
		return f.VetKeys(manifest.HeadSemantic, key)
	case s.scores == manifest.ScoresSoftmax && s.isBinary:
		return fmt.Errorf(`it has one class, whose softmax is always 1: set segment.%s = "sigmoid" or "raw"`, key)
	case s.scores == manifest.ScoresRaw && s.isBinary && !f.Every(s.output, vision.IsProbability):
		return fmt.Errorf(`its map is not from 0 to 1: set segment.%s = "sigmoid" if it holds logits`, key)
	case s.scores != manifest.Auto:
		return f.VetScores(manifest.TaskSegment, s.scores, s.output)
	case areProbabilities:
		s.scores = f.Find(key, manifest.ScoresRaw, "on %s, its scores are from 0 to 1", f.Photographs())
	case s.isBinary:
		s.scores = f.Find(key, manifest.ScoresSigmoid, "it gives logits of one class")
	default:
		s.scores = f.Find(key, manifest.ScoresSoftmax, "it gives logits of %d classes", s.channels)
	}
	return nil
}

// settleClasses checks the labels, and gives the background a place among them if they leave it out.
func (s *semantic) settleClasses(f *detect.Fitting) (err error) {
	count := s.channels
	if s.isClassMap && !s.isBinary {
		count = 0 // unknown
	}
	switch background := s.settings.Background; {
	case background == manifest.Auto, background == manifest.BackgroundNone:
	case s.isBinary:
		return f.VetKeys("one-class semantic", "background")
	case background == manifest.BackgroundFirst:
		s.background = 0
	case count == 0 && s.labels == nil:
		return errors.New("its map does not show which class is the last: give segment.labels, with one for the background")
	case count == 0:
		s.background = len(s.labels) - 1
	default:
		s.background = count - 1
	}
	if s.background != noClass && s.labels != nil && len(s.labels) == count-1 {
		s.labels = slices.Insert(slices.Clone(s.labels), s.background, "background")
	}
	isLabelled := func(class float64) bool { return class < float64(len(s.labels)) }
	switch {
	case s.labels == nil:
	case count > 0 && len(s.labels) != count:
		return task.Mark(fmt.Errorf("its map scores %d classes, but segment.labels has %d: correct the labels", count, len(s.labels)), task.ErrLabels)
	case count == 0 && !f.Every(s.output, isLabelled):
		return task.Mark(fmt.Errorf("in %s it names a class past the last of segment.labels, which is %d: give one for each class, the background too",
			f.Photographs(), len(s.labels)-1), task.ErrLabels)
	}
	s.classes, err = detect.NewClasses(&s.settings, s.labels, count)
	return err
}
