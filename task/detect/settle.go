package detect

import (
	"context"
	"errors"
	"fmt"

	"edged/release/manifest"
	"edged/task"
	"edged/task/internal/tensor"
	"edged/task/vision"
)

// Detector settles which head the model has, and what its numbers mean. tail is empty for the task detect.
func (f *Fitting) Detector(ctx context.Context, tail Tail) (task.Task, error) {
	given := f.Settings
	s := &survey{Evidence: f.Evidence, settings: &given, labels: f.Labels, channelsLast: f.Input.ChannelsLast(), table: f.findTable(0)}
	d := &detector{labels: f.Labels, tail: tail}
	if given.Table == manifest.TaskDetect {
		d.findOwnTail(s)
	}
	s.table = f.findTable(d.tail.Columns)
	s.rotated = d.rotated
	h, err := s.findHead()
	if err != nil {
		return f.Refuse(err)
	}
	if err := f.Follow(ctx, h.name, h.takes); err != nil {
		return nil, err
	}
	d.settings = f.Settings
	d.settings.Head = h.name
	d.input = f.Input

	err = d.settle(s, h, f)
	if errors.Is(err, errOtherShapes) {
		err = s.otherShapes()
	}
	if err == nil && f.Model.Strict {
		err = s.Doubts(given.Table)
	}
	if err == nil && f.Model.Strict {
		err = d.vetImages(ctx, s, h, f.Model)
	}
	if err != nil {
		return f.Refuse(err)
	}
	d.Findings = s.Findings
	return d, nil
}

// findOwnTail allows for an angle, and for the masks' weights of a segmenting YOLO, of which only the boxes are wanted.
func (d *detector) findOwnTail(s *survey) {
	if _, prototypes, found := FindPrototypes(s.Outputs(), s.Trials[0].Frame, s.channelsLast); found {
		d.tail.Columns = prototypes.Channels
	}
	d.rotated = s.isRotated()
	if d.rotated {
		d.tail.Columns++
	}
}

func (d *detector) settle(s *survey, h head, f *Fitting) error {
	strict := f.Model.Strict
	var err error
	d.layout, err = h.arrange(s)
	if err != nil {
		return err
	}
	if err := d.vetKeys(f); err != nil {
		return err
	}
	trials, err := s.split(d.layout)
	if err != nil {
		return err
	}
	if err := d.settleBoxes(s, h, trials); err != nil {
		return err
	}
	if err := d.settleTail(trials); err != nil {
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
	if err := d.settleLabels(s, trials, strict); err != nil {
		return err
	}
	count := trials[0].scores.Columns
	if trials[0].classes.Columns > 0 {
		count = 0 // the outputs do not show it
	}
	d.classes, err = NewClasses(&d.settings, d.labels, count)
	return err
}

func (d *detector) settleTail(trials []candidates) error {
	if d.tail.Settle == nil {
		return nil
	}
	var tails []tensor.Grid
	for _, c := range trials {
		tails = append(tails, c.tails)
	}
	return d.tail.Settle(tails, d.settings.BoxUnits)
}

func (d *detector) settleSuppression(s *survey, h head) {
	switch {
	case d.settings.IoU != 0:
	case h.distinct && !d.settings.ClassAgnostic:
		s.Findings = append(s.Findings, task.Finding{Key: "iou", Value: 1.0, Evidence: "the " + h.name + " head gives one box for each object, so all are kept"})
	default:
		d.settings.IoU = usualIoU
		s.Findings = append(s.Findings, task.Finding{Key: "iou", Value: usualIoU, Evidence: "a box that overlaps a better one of its class by more is dropped"})
	}
}

// vetKeys refuses keys that the model's head, or its variant's framing, cannot follow.
func (d *detector) vetKeys(f *Fitting) error {
	switch {
	case d.settings.Tiling.Size > 0 && d.settings.Crops():
		return fmt.Errorf(`it crops its images, so it would miss part of each tile: set resize = "letterbox" or "stretch", or remove %s.tile_size`, d.settings.Table)
	case d.layout.scoresOutput == noOutput:
		return f.VetKeys(d.settings.Head, "boxes_output", "scores_output", "classes_output", "objectness_output", "count_output")
	case d.rotated:
		return fmt.Errorf("a %s head gives no angles: remove detect.rotated", d.settings.Head)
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
			return fmt.Errorf("%s, which a yolov8 head does not: set %s.head = %q", reason, s.settings.Table, h.name)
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
	return fmt.Errorf("it finds nothing in %s with these levels, but does with those of the %s head: remove pixel_max, mean and std, and any channels, from [%s]",
		s.Photographs(), h.name, s.settings.Table)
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
