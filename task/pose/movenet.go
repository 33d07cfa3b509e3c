package pose

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"edged/engine"
	"edged/release/manifest"
	"edged/task"
	"edged/task/detect"
	"edged/task/internal/tensor"
	"edged/task/media/picture"
	"edged/task/vision"
)

// A row of MoveNet's is y, x and a score for each joint, all in fractions. That of
// the model for several people goes on with top, left, bottom, right and a score.
const (
	joints       = 17
	jointColumns = 3 * joints
	multiColumns = jointColumns + 5
	multiPeople  = 6
	// A person is scored by so many of the joints, since a close view shows only a head and shoulders.
	scoredJoints = 7
	// leastLoneScore is the usual min_score of the model for one person, which places joints in an empty room too.
	leastLoneScore = 0.45
)

// MoveNetTakes is how MoveNet takes its images.
func MoveNetTakes() manifest.Convention {
	return manifest.Convention{PixelMax: 255, PadBlack: true, Side: 256}
}

// peopleIn has no rows if the outputs are not MoveNet's.
func peopleIn(outputs []engine.Tensor) tensor.Grid {
	t := outputs[0]
	switch {
	case len(outputs) > 1 || !tensor.IsFloat(t.Type):
	case slices.Equal(t.Shape, []int{1, 1, joints, 3}):
		return tensor.Cut(t, 1)
	case slices.Equal(t.Shape, []int{1, multiPeople, multiColumns}):
		return tensor.GridOf(t)
	}
	return tensor.Grid{}
}

// findMoveNet returns the evidence that a model is a MoveNet, or "".
func findMoveNet(f *detect.Fitting) string {
	isFraction := func(v float64) bool { return !(v < -1 || v > 2) }
	people := peopleIn(f.Outputs())
	switch {
	case people.Rows == 0 || !f.Every(0, isFraction):
		return ""
	case people.Rows == 1:
		return "it gives 17 joints of one person, in fractions"
	}
	return "it gives 17 joints and a box for each of six people, in fractions"
}

type moveNet struct {
	task.Findings
	input    *vision.Input
	settings manifest.Detect
	label    []string
	names    []string
	classes  detect.Classes
}

func newMoveNet(ctx context.Context, f *detect.Fitting) (task.Task, error) {
	evidence := findMoveNet(f)
	if evidence == "" {
		return f.Refuse(task.Mark(fmt.Errorf("its outputs have the shapes %v, but MoveNet gives fractions as [1 1 17 3] or [1 6 56]: remove pose.head",
			tensor.ShapesOf(f.Outputs())), task.ErrOutputs))
	}
	if f.Settings.Head == manifest.Auto {
		f.Find("head", manifest.HeadMoveNet, "%s", evidence)
	}
	if err := f.Follow(ctx, manifest.HeadMoveNet, MoveNetTakes()); err != nil {
		return nil, err
	}
	if peopleIn(f.Outputs()).Rows == 1 && !f.Settings.Given("min_score") {
		f.Settings.MinScore = leastLoneScore
		f.Findings = append(f.Findings, task.Finding{Key: "min_score", Value: leastLoneScore, Evidence: "it places joints in an empty room too, which mostly score less"})
	}
	m := &moveNet{Findings: f.Findings, input: f.Input, settings: f.Settings, label: f.Labels, names: f.Settings.Keypoints}
	if m.label == nil {
		m.label = []string{"person"}
	}
	if m.names == nil {
		m.names = cocoKeypoints()
	}
	if err := m.settle(f); err != nil {
		return f.Refuse(err)
	}
	return m, nil
}

func (m *moveNet) settle(f *detect.Fitting) (err error) {
	if len(m.label) != 1 {
		return task.Mark(fmt.Errorf("MoveNet finds only people, but pose.labels has %d classes: give one, or none", len(m.label)), task.ErrLabels)
	}
	if len(m.names) != joints {
		return fmt.Errorf("MoveNet gives %d key points, but pose.keypoints has %d: correct it, or remove it", joints, len(m.names))
	}
	m.classes, err = detect.NewClasses(&m.settings, m.label, 1)
	return cmp.Or(err, f.VetBoxKeys(manifest.HeadMoveNet), f.VetKeys(manifest.HeadMoveNet, "scores", "keypoint_values", "keypoint_units"))
}

func (m *moveNet) Prepare(ctx context.Context, request task.Request) (task.Job, error) {
	if _, err := m.classes.For(request); err != nil {
		return nil, err
	}
	return m.input.Prepare(ctx, request, func(outputs []engine.Tensor, framed picture.Framed) (task.Answer, error) {
		people := peopleIn(outputs)
		if people.Rows == 0 {
			return task.Answer{}, fmt.Errorf("the model's outputs have the shapes %v, which no longer fit MoveNet", tensor.ShapesOf(outputs))
		}
		if !people.All(tensor.Finite) {
			return task.Answer{}, task.ErrNotFinite
		}
		var found []task.Detection
		for row := range people.Rows {
			found = append(found, m.person(people, row, framed))
		}
		return detect.Best(found, request, &m.settings, framed.Original), nil
	})
}

func (m *moveNet) person(people tensor.Grid, row int, framed picture.Framed) task.Detection {
	point := func(name string, column int, score float64) task.Keypoint {
		y, x := people.At(row, column), people.At(row, column+1)
		return place(name, x*float64(framed.Rect.Dx()), y*float64(framed.Rect.Dy()), score, framed)
	}
	var d task.Detection
	for i, name := range m.names {
		d.Keypoints = append(d.Keypoints, point(name, 3*i, people.At(row, 3*i+2)))
	}
	var score float64
	if people.Columns == multiColumns {
		from, to := point("", jointColumns, 0), point("", jointColumns+2, 0)
		d.Box = task.Box{Left: from.X, Top: from.Y, Right: to.X, Bottom: to.Y}
		score = people.At(row, jointColumns+4)
	} else {
		d.Box, score = sumUp(d.Keypoints)
	}
	d.Label = task.NewLabel(m.label, 0, score)
	return d
}

// sumUp gives the box and score that the model for one person does not: the bounds of the joints in view, and the mean of the best.
func sumUp(points []task.Keypoint) (task.Box, float64) {
	points = slices.SortedFunc(slices.Values(points), func(a, b task.Keypoint) int { return cmp.Compare(b.Score, a.Score) })
	var inView task.Polygon
	score := 0.0
	for i, point := range points {
		if i < scoredJoints {
			score += float64(point.Score) / scoredJoints
		}
		if i < scoredJoints || point.Score >= task.SureKeypoint {
			inView = append(inView, [2]float32{point.X, point.Y})
		}
	}
	return inView.Bounds(), score
}
