package detect

import (
	"context"
	"errors"
	"fmt"

	"edged/release/manifest"
	"edged/task"
	"edged/task/vision"
)

func newDetector(ctx context.Context, settings *manifest.Detect, labels []string, m task.Model) (task.Task, error) {
	e, err := vision.ReadEvidence(m)
	if err != nil {
		return nil, err
	}
	d := &detector{settings: *settings, labels: labels}
	d.settings.Image = e.SettleLevels(settings.Image, m.Inputs)
	d.input, err = vision.InputFor(manifest.TaskDetect, d.settings.Image, m)
	if err != nil {
		return nil, err
	}
	if err := e.RunTrials(ctx, m, d.input); err != nil {
		return nil, err
	}
	s := &survey{Evidence: e, settings: settings, labels: labels, channelsLast: d.input.ChannelsLast()}
	s.table = findTable(e, len(labels), settings.Head != manifest.HeadEndToEnd && settings.Head != manifest.HeadRTDETR)
	h, err := s.findHead()
	if err != nil {
		return task.Refuse(m, s.Findings, err)
	}

	d.settings.Head = h.name
	if d.followConvention(s, h) {
		d.input, err = vision.NewInput(d.settings.Image, m.Size, m.Inputs)
		if err == nil {
			err = e.RunTrials(ctx, m, d.input)
		}
		if err != nil {
			return nil, err
		}
	}
	err = d.settle(s, h, m.Strict)
	if errors.Is(err, errOtherShapes) {
		err = s.otherShapes()
	}
	if err == nil && m.Strict {
		err = s.Doubts(manifest.TaskDetect)
	}
	if err == nil && m.Strict {
		err = d.vetImages(ctx, s, h, m)
	}
	if err != nil {
		return task.Refuse(m, s.Findings, err)
	}
	d.Findings = s.Findings
	return d, nil
}

// followConvention prepares images as the head's family does, where model.toml is silent. It reports whether that changes anything.
func (d *detector) followConvention(s *survey, h head) bool {
	given := d.settings.Image
	image := given.WithConvention(h.takes)
	changed := false
	note := func(key string, value, usual any) {
		if value != usual {
			changed = true
			s.Findings = append(s.Findings, task.Finding{Key: key, Value: value, Evidence: "the " + h.name + " head is trained so"})
		}
	}
	note("resize", image.Resize, given.Resize)
	if image.Resize == manifest.ResizeLetterbox {
		note("pad_at", image.PadAt, given.PadAt)
	}
	note("channels", image.Channels, given.Channels)
	note("pixel_max", image.PixelMax, given.PixelMax)
	d.settings.Image = image
	return changed
}

func (d *detector) settle(s *survey, h head, strict bool) error {
	var err error
	d.layout, err = h.arrange(s)
	if err != nil {
		return err
	}
	if err := d.vetOutputKeys(); err != nil {
		return err
	}
	trials, err := s.split(d.layout)
	if err != nil {
		return err
	}
	if err := d.settleBoxes(s, h, trials); err != nil {
		return err
	}
	if err := d.vetObjectness(s); err != nil && strict {
		return err
	}
	d.settleBackground(s, trials)
	if err := d.settleScores(s, trials, strict); err != nil {
		return err
	}
	d.settleSuppression(s, h)
	return d.settleLabels(s, trials, strict)
}

func (d *detector) settleSuppression(s *survey, h head) {
	switch {
	case d.settings.IoU != 0:
	case h.distinct:
		s.Findings = append(s.Findings, task.Finding{Key: "iou", Value: 1.0, Evidence: "the " + h.name + " head gives one box for each object, so all are kept"})
	default:
		d.settings.IoU = usualIoU
		s.Findings = append(s.Findings, task.Finding{Key: "iou", Value: usualIoU, Evidence: "a box that overlaps a better one of its class by more is dropped"})
	}
}

// vetOutputKeys refuses names of outputs for a head that keeps all in one.
func (d *detector) vetOutputKeys() error {
	if d.layout.scoresOutput != noOutput {
		return nil
	}
	for _, key := range []string{"boxes_output", "scores_output", "classes_output", "objectness_output", "count_output"} {
		if d.settings.Given(key) {
			return fmt.Errorf("detect.%s has no effect on a %s head: remove it", key, d.settings.Head)
		}
	}
	return nil
}

// vetObjectness refuses a head = "yolov8" that would report a YOLOv5's or YOLOX's objectness as a class.
func (d *detector) vetObjectness(s *survey) error {
	if s.settings.Head != manifest.HeadYOLOv8 || s.table.across || s.table.anchors == 0 {
		return nil
	}
	for _, h := range []head{yoloXHead(), yoloV5Head()} {
		if reason := h.recognise(s); reason != "" {
			return fmt.Errorf("%s, which a yolov8 head does not: set detect.head = %q", reason, h.name)
		}
	}
	return nil
}

// vetImages refuses levels that blind a model which sees well with its family's. That is
// what is left when only the head is changed in a model.toml that was written for another.
func (d *detector) vetImages(ctx context.Context, s *survey, h head, m task.Model) error {
	const blind, sure = 0.05, 0.5
	if h.takes.PixelMax == 0 || !s.settings.GivesLevels() || d.bestScore(s) > blind {
		return nil
	}
	usual := *d.settings.Image
	usual.PixelMax = h.takes.PixelMax
	usual.Mean, usual.Std = nil, nil
	input, err := vision.NewInput(&usual, m.Size, m.Inputs)
	if err != nil {
		return err
	}
	if err := s.RunTrials(ctx, m, input); err != nil {
		return err
	}
	if d.bestScore(s) < sure {
		return nil
	}
	return fmt.Errorf("it finds nothing in %s with these levels, but does with those of the %s head: remove pixel_max, mean and std, and any channels, from [detect]",
		s.Photographs(), h.name)
}

func (d *detector) bestScore(s *survey) float64 {
	best := 0.0
	trials, _ := s.split(d.layout) // outputs that do not fit hold no score
	for _, c := range trials {
		for row := range c.count {
			_, score := d.classOf(c, row)
			best = max(best, score)
		}
	}
	return best
}
