package classify

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"image/jpeg"
	"math"
	"strings"
	"testing"

	"edged/engine"
	"edged/release/manifest"
	"edged/task"
	"edged/task/internal/tasktest"
	"edged/task/internal/tensor"
)

var subject = tasktest.Subject{Name: manifest.TaskClassify, Load: Load}

func TestPixelsReachTheTensor(t *testing.T) {
	const plain = "pixel_max = 255\n"
	solid := image.NewRGBA(image.Rect(0, 0, 16, 16))
	draw.Draw(solid, solid.Rect, image.NewUniform(color.Gray{100}), image.Point{}, draw.Src)
	var greyJPEG bytes.Buffer
	if err := jpeg.Encode(&greyJPEG, solid, nil); err != nil {
		t.Fatal(err)
	}
	blueWebP, _ := base64.StdEncoding.DecodeString("UklGRhwAAABXRUJQVlA4TA8AAAAvAUAAAAcQ0f/+ByKi/wEA")

	for name, c := range map[string]struct {
		table string
		shape []int
		file  []byte
		want  []float64
	}{
		"planes":        {plain, []int{-1, 3, 1, 2}, tasktest.Row(tasktest.Red, tasktest.Green), []float64{255, 0, 0, 255, 0, 0}},
		"channels last": {plain, []int{1, 2, 1, 3}, tasktest.Row(tasktest.Green), []float64{0, 255, 0, 0, 255, 0}},
		"BGR":           {plain + "channels = 'BGR'", []int{1, 3, 1, 1}, tasktest.Row(tasktest.Red), []float64{0, 0, 255}},
		"grey":          {"", []int{1, 1, 1, 2}, tasktest.Row(tasktest.Red, color.White), []float64{76.0 / 255, 1}},
		"ImageNet":      {"", []int{1, 3, 1, 1}, tasktest.Row(tasktest.Red), []float64{2.2489, -2.0357, -1.8044}},
		"mean and std":  {"mean = 0.5\nstd = [0.5, 0.25, 1]", []int{1, 3, 1, 1}, tasktest.Row(tasktest.Red), []float64{1, -2, -0.5}},
		"centre crop":   {plain, []int{1, 3, 1, 1}, tasktest.Row(tasktest.Red, tasktest.Green, tasktest.Blue), []float64{0, 255, 0}},
		"stretch":       {plain + "resize = 'stretch'", []int{1, 3, 1, 1}, tasktest.Row(tasktest.Red, tasktest.Green, tasktest.Blue), []float64{73, 109, 73}},
		"letterbox":     {plain + "resize = 'letterbox'\npad = 9", []int{1, 1, 3, 1}, tasktest.Row(color.White), []float64{9, 255, 9}},
		"open size":     {plain + "size = 2", []int{1, 1, -1, -1}, tasktest.Row(color.White), []float64{255, 255, 255, 255}},
		"transparent":   {plain, []int{1, 3, 1, 1}, tasktest.Row(color.Transparent), []float64{255, 255, 255}},
		"JPEG":          {plain, []int{1, 3, 1, 1}, greyJPEG.Bytes(), []float64{100, 100, 100}},
		"WebP":          {plain, []int{1, 3, 1, 1}, blueWebP, []float64{0, 0, 255}},
	} {
		for _, element := range []engine.DataType{engine.Float32, engine.Float16} {
			model := tasktest.TakesImage(element, c.shape, tasktest.Vector(1))
			if _, err := model.Answer(t, subject, c.table, tasktest.File(c.file)); err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			if got := tensor.Floats(model.Inputs[0]); !tasktest.Near(got, c.want, 1e-3) {
				t.Errorf("%s as %s: got %v, want %v", name, element, got, c.want)
			}
		}
	}
	model := tasktest.TakesImage(engine.Uint8, []int{1, 3, 1, 1}, tasktest.Vector(1))
	if _, err := model.Answer(t, subject, "", tasktest.File(tasktest.Row(color.RGBA{1, 128, 254, 255}))); string(model.Inputs[0].Data) != "\x01\x80\xfe" {
		t.Errorf("uint8: got %v, %v", model.Inputs, err)
	}
}

func TestScores(t *testing.T) {
	infinity := float32(math.Inf(1))
	for _, c := range []struct {
		table  string
		output []float32
		labels string
		scores []float64
	}{
		{"labels = ['a', 'b', 'c']", []float32{1000, 1001, -infinity}, "bac", []float64{0.7311, 0.2689, 0}},
		{"top_k = 2", []float32{0.1, 0.2, 0.7}, "21", []float64{0.7, 0.2}},
		{"scores = 'softmax'", []float32{0, 1}, "10", []float64{0.7311, 0.2689}},
		{"scores = 'sigmoid'", []float32{0, 0}, "01", []float64{0.5, 0.5}},
		{"scores = 'raw'", []float32{-3, 9}, "10", []float64{9, -3}},
		{"", []float32{1, infinity}, "", nil},
		{"top_k = 1", []float32{1, float32(math.NaN())}, "", nil},
		{"labels = ['a']", []float32{1, 2}, "", nil},
	} {
		got, err := tasktest.TakesImage(engine.Float32, []int{1, 3, 8, 8}, tasktest.Vector(c.output...)).Answer(t, subject, c.table, tasktest.File(tasktest.Row(tasktest.Red)))
		labels, scores := "", []float64(nil)
		for _, l := range got.Labels {
			labels, scores = labels+l.Label, append(scores, float64(l.Score))
		}
		if labels != c.labels || !tasktest.Near(scores, c.scores, 1e-4) || (err != nil) != (c.scores == nil) {
			t.Errorf("%q on %v: got %v, %v", c.table, c.output, got, err)
		}
	}
}

func TestModelsThatTakeNoImage(t *testing.T) {
	for want, shape := range map[string][]int{"not one image": {1, 784}, "no axis of 1 or 3": {1, 4, 8, 8}, "one number each": {1, 1, 8, 8}} {
		if _, err := tasktest.TakesImage(engine.Float32, shape, tasktest.Vector(1)).Fit(t, subject, "mean = [0, 0, 0]"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", shape, err, want)
		}
	}
}

func TestKeysThatCannotBeMeantAreRefusedOnlyWithAPersonPresent(t *testing.T) {
	colour := engine.Port{Type: engine.Float32, Shape: []int{1, 3, 8, 8}}
	for _, c := range []struct {
		table   string
		input   engine.Port
		variant int
		want    string
	}{
		{"pixel_max = 255\nmean = [0.485, 0.456, 0.406]\nstd = [0.229, 0.224, 0.225]", colour, 0, "classify.mean = [0.485 0.456 0.406] is for pixels from 0 to 1"},
		{"pixel_max = 255\nmean = 127\nstd = 0.5", colour, 0, "classify.std = [0.5] is for pixels from 0 to 1"},
		{"std = 255", colour, 0, "classify.std = [255] is for pixels from 0 to 255"},
		{"mean = -127", colour, 0, "classify.mean = [-127] is for pixels from 0 to 255"},
		{"size = 16", colour, 0, "classify.size cannot apply"},
		{"size = 16", engine.Port{Type: engine.Float32, Shape: []int{1, 3, -1, 8}}, 0, "classify.size cannot apply"},
		{"pixel_max = 1", engine.Port{Type: engine.Uint8, Shape: colour.Shape}, 0, "classify.pixel_max cannot apply"},
		{"channels = 'bgr'", engine.Port{Type: engine.Float32, Shape: []int{1, 1, 8, 8}}, 0, "classify.channels cannot apply"},
		{"size = 16", colour, 1, ""},
		{"size = 8\npixel_max = 255\nmean = [104, 117, 123]\nstd = 1", colour, 0, ""},
		{"pixel_max = 255\nmean = 0\nstd = 255", colour, 0, ""},
	} {
		m := tasktest.Release(t, subject.Name, c.table+"\nscores = 'raw'")
		fit, err := Load(m, "")
		if err != nil {
			t.Fatal(err)
		}
		model := task.Model{Inputs: []engine.Port{c.input}, Outputs: []engine.Port{{Type: engine.Float32, Shape: []int{1, 2}}}}
		model.Run = func(context.Context, task.Call) ([]engine.Tensor, error) {
			return []engine.Tensor{{Type: engine.Float32, Shape: []int{1, 2}, Data: make([]byte, 8)}}, nil
		}
		if _, err := fit.Variant(t.Context(), m, c.variant, model); err != nil {
			t.Errorf("%q does not load as signed: %v", c.table, err)
		}
		model.Strict = true
		_, err = fit.Variant(t.Context(), m, c.variant, model)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %q", c.table, err, c.want)
		}
	}
}

func TestLevelsComeFromTheTableOrElseTheGraphOrElseImageNet(t *testing.T) {
	for _, c := range []struct {
		table   string
		scaling engine.Scaling
		want    string // the model's white, and the keys that were settled
	}{
		{"", engine.Scaling{Scale: 1}, "[2.25 2.43 2.64] mean std"},
		{"channels = 'bgr'", engine.Scaling{Scale: 1}, "[2.64 2.43 2.25] mean std"},
		{"pixel_max = 1", engine.Scaling{Scale: 1}, "[1 1 1]"},
		{"", engine.Scaling{Scale: 1.0 / 255}, "[255 255 255] pixel_max"},
		{"", engine.Scaling{Scale: 1.0 / 128, Shift: -1}, "[255 255 255] pixel_max"},
		{"", engine.Scaling{Scale: 1, Shift: -114.8}, "[255 255 255] pixel_max"},
		{"", engine.Scaling{Scale: 4.42, Shift: -1.99}, "[1 1 1] pixel_max"},
		{"", engine.Scaling{Scale: 2}, "[2.25 2.43 2.64] mean std"},
		{"mean = 0.5", engine.Scaling{Scale: 1.0 / 255}, "[0.5 0.5 0.5]"},
	} {
		model := tasktest.TakesImage(engine.Float32, []int{1, 3, 1, 1}, tasktest.Vector(1, 2))
		outline := func() (engine.Outline, error) { return engine.Outline{Scaling: c.scaling}, nil }
		fit := tasktest.LoadTask(t, subject, "scores = 'raw'\n"+c.table)
		fitted, err := fit(t.Context(), task.Model{Inputs: model.Ports, Outputs: make([]engine.Port, 1), Outline: outline, Run: model.Run, Strict: true})
		if err != nil {
			t.Fatal(err)
		}
		_, err = task.Do(t.Context(), fitted, tasktest.File(tasktest.Row(color.White)), model.Run)
		got := fmt.Sprintf("%.3g", tensor.Floats(model.Inputs[0]))
		for _, found := range fitted.Settled() {
			got += " " + found.Key
		}
		if err != nil || got != c.want {
			t.Errorf("%q, with a graph that scales by %v: got %s, %v; want %s", c.table, c.scaling, got, err, c.want)
		}
	}
}
