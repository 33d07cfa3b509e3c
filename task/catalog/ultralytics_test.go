package catalog

import (
	"bytes"
	"context"
	"encoding/json"
	"math"
	"os"
	"slices"
	"testing"

	"edged/engine"
	"edged/release/manifest"
	"edged/task"
	"edged/task/internal/tasktest"
	"edged/task/internal/tensor"
	"edged/task/media/picture"
)

// export is the outputs of one of Ultralytics' heads with seeded weights, and the best of what its own
// post-processing made of them. scripts/ultralytics_agreement.py records them.
type export struct {
	Name                string
	Metadata            map[string]string
	Outputs             []engine.Tensor
	Side, Width, Height int
	Detections          []task.Detection

	channelsLast bool
}

func TestShapesAgreeWithUltralytics(t *testing.T) {
	recorded, err := os.ReadFile("testdata/ultralytics.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(recorded) {
		var e export
		if err := json.Unmarshal(line, &e); err != nil {
			t.Fatal(err)
		}
		t.Run(e.Name, e.check)
		if e.Metadata["task"] != "semantic" {
			t.Run(e.Name+" as TFLite", e.asTFLite(true).check)
		}
		if e.Metadata["task"] == "pose" {
			t.Run(e.Name+" as TFLite with key points in pixels", e.asTFLite(false).check)
		}
		if e.Metadata["end2end"] == "False" && e.Metadata["task"] == "segment" {
			e.Metadata = map[string]string{"task": "segment"}
			t.Run(e.Name+" without metadata", e.check)
		}
	}
}

// asTFLite has its coordinates in fractions and its channels last, and its prototypes first.
func (e export) asTFLite(withKeypoints bool) export {
	table := tensor.GridOf(e.Outputs[0])
	values := table.Floats()
	for i := range values {
		column, firstKeypoint := i/table.Columns, table.Rows-17*3
		if e.Metadata["end2end"] == "True" {
			column, firstKeypoint = i%table.Columns, 6
		}
		isKeypoint := e.Metadata["task"] == "pose" && column >= firstKeypoint && (column-firstKeypoint)%3 < 2
		if column < 4 || isKeypoint && withKeypoints {
			values[i] /= float32(e.Side)
		}
	}
	outputs := []engine.Tensor{tasktest.Shaped(values, e.Outputs[0].Shape...)}
	if len(e.Outputs) > 1 {
		p := tensor.PlanesOf(e.Outputs[1], false)
		outputs = slices.Insert(outputs, 0, tasktest.Shaped(p.Cells.Floats(), 1, p.Height, p.Width, p.Channels))
	}
	e.Outputs = outputs
	e.channelsLast = true
	return e
}

func (e export) answer(t *testing.T) task.Answer {
	t.Helper()
	kind := map[string]string{"obb": manifest.TaskDetect, "pose": manifest.TaskPose, "segment": manifest.TaskSegment, "semantic": manifest.TaskSegment}[e.Metadata["task"]]
	fit, err := Load(tasktest.Release(t, kind, "min_score = 0.02"), "")
	if err != nil {
		t.Fatal(err)
	}
	model := task.Model{
		Inputs:  []engine.Port{{Name: "images", Type: engine.Float32, Shape: []int{1, 3, e.Side, e.Side}}},
		Outputs: make([]engine.Port, len(e.Outputs)),
		Run:     func(context.Context, task.Call) ([]engine.Tensor, error) { return e.Outputs, nil },
		Outline: func() (engine.Outline, error) { return engine.Outline{Metadata: e.Metadata}, nil },
		Strict:  true,
	}
	if e.channelsLast {
		model.Inputs[0].Shape = []int{1, e.Side, e.Side, 3}
	}
	fitted, err := fit(t.Context(), model)
	if err != nil {
		t.Fatal(err)
	}
	frame := picture.Image{Data: make([]byte, 3*e.Width*e.Height), Format: "rgb", Width: e.Width, Height: e.Height}
	answer, err := task.Do(t.Context(), fitted, task.Request{Image: frame}, model.Run)
	if err != nil {
		t.Fatal(err)
	}
	return answer
}

func (e export) check(t *testing.T) {
	got := e.answer(t).Detections
	if len(e.Detections) < 3 || len(got) < len(e.Detections) {
		t.Fatalf("found %d things, and Ultralytics at least %d", len(got), len(e.Detections))
	}
	for i, want := range e.Detections {
		if want.Box == (task.Box{}) { // which is recorded only for upright things
			want.Box = got[i].Box
		}
		if got[i].Index != want.Index || !tasktest.Near(numbersOf(got[i]), numbersOf(want), 0.001) {
			t.Errorf("thing %d is %+v, want %+v", i, got[i], want)
		}
		if want.Mask != nil && (got[i].Mask == nil || math.Abs(got[i].Overlap(want)-1) > 0.002) {
			t.Errorf("thing %d has the mask %v, want %v", i, got[i].Mask, want.Mask)
		}
	}
}

func numbersOf(d task.Detection) []float64 {
	values := []float32{d.Score, d.Box.Left, d.Box.Top, d.Box.Right, d.Box.Bottom}
	for _, corner := range d.Polygon {
		values = append(values, corner[:]...)
	}
	for _, point := range d.Keypoints {
		values = append(values, point.X, point.Y, point.Score)
	}
	return tensor.Floats(tasktest.Vector(values...))
}
