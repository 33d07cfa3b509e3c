// Package segment finds the pixels of things: of each thing for a YOLO, and of each class for a semantic model.
package segment

import (
	"context"
	"fmt"

	"edged/release/manifest"
	"edged/task"
	"edged/task/detect"
	"edged/task/internal/tensor"
)

// Load implements task.Load.
func Load(m *manifest.Manifest, dir string) (task.Fit, error) { return detect.LoadWith(m, dir, fit) }

func fit(ctx context.Context, f *detect.Fitting) (task.Task, error) {
	head := f.Settings.Head
	output, prototypes, isYOLO := detect.FindPrototypes(f.Outputs(), f.Trials[0].Frame, f.Input.ChannelsLast())
	isYOLO = isYOLO && f.Columns() > prototypes.Channels+4
	switch {
	case head == manifest.HeadSemantic, head == manifest.Auto && !isYOLO:
		return newSemantic(ctx, f)
	case !isYOLO:
		return f.Refuse(otherShapes(f))
	}
	if err := f.VetKeys("YOLO's", "output"); err != nil {
		return f.Refuse(err)
	}
	return f.Detector(ctx, instanceTail(output, prototypes))
}

func otherShapes(f *detect.Fitting) error {
	return task.Mark(fmt.Errorf("its outputs have the shapes %v, which do not fit head = %q: segment takes a YOLO's table with its prototypes, "+
		"or a semantic model's map of classes or of their scores", tensor.ShapesOf(f.Outputs()), f.Settings.Head), task.ErrOutputs)
}
