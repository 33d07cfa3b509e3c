package detect

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"edged/engine"
	"edged/internal/testenv"
	"edged/release/manifest"
	"edged/task"
	"edged/task/internal/tasktest"
	"edged/task/internal/tensor"
	"edged/task/media/picture"
)

var subject = tasktest.Subject{Name: manifest.TaskDetect, Load: Load}

// across lays rows of this width out as columns.
func across(values []float32, width, count int) engine.Tensor {
	turned := make([]float32, width*count)
	for i, v := range values {
		turned[i%width*count+i/width] = v
	}
	return tasktest.Shaped(turned, 1, width, count)
}

func TestHeads(t *testing.T) {
	// A 128×64 frame is halved, and lies 16 rows down in a 64×64 input, which has 84 cells.
	frame := task.Request{Image: picture.Image{Data: make([]byte, 3*128*64), Format: "rgb", Width: 128, Height: 64}}
	const cat, dog = "cat 0.8 {20 8 60 48};", "dog 0.6 {20 8 60 48};"
	v8 := []float32{21, 30, 20, 20, 0.7, 0, 20, 30, 20, 20, 0.8, 0.1, 20, 30, 20, 20, 0.3, 0.6, 50, 30, 9, 9, 0.2, 0, 30, 5, 8, 8, 0.9, 0}
	corners := []float32{10.0 / 64, 20.0 / 64, 30.0 / 64, 40.0 / 64}
	centres := []float32{20.0 / 64, 30.0 / 64, 20.0 / 64, 20.0 / 64, 0.9, 0.9, 0.1, 0.1, 0.9, 0.9, 0.1, 0.1}
	four, nan := float32(math.Log(4)), float32(math.NaN())
	type outputs = []engine.Tensor
	for name, c := range map[string]struct {
		table   string
		outputs outputs
		want    string
	}{
		"v8":              {tasktest.Pets, outputs{across(v8, 6, 84)}, cat + dog},
		"v8, no labels":   {"top_k = 1", outputs{across(v8, 6, 84)}, "0 0.8 {20 8 60 48};"},
		"v8, as rows":     {tasktest.Pets, outputs{tasktest.Shaped(v8, 1, 84, 6)}, cat + dog},
		"v8, many labels": {"", outputs{across([]float32{20, 30, 20, 20, 103: 0.8}, 104, 84)}, "99 0.8 {20 8 60 48};"},
		"v8, with masks":  {tasktest.Pets, outputs{across([]float32{20, 30, 20, 20, 0.8, 0, 9}, 7, 84), tasktest.Shaped(nil, 1, 1, 2, 2)}, cat},
		"thresholds":      {tasktest.Pets + "iou = 0.95\nmin_score = 0.7", outputs{across(v8, 6, 84)}, cat + "cat 0.7 {22 8 62 48};"},
		"stretch":         {tasktest.Pets + "resize = 'stretch'", outputs{across(v8[6:12], 6, 84)}, "cat 0.8 {20 20 60 40};"},
		"crop":            {tasktest.Pets + "resize = 'crop'", outputs{across(v8[6:12], 6, 84)}, "cat 0.8 {42 20 62 40};"},
		"clipped":         {tasktest.Pets, outputs{across([]float32{60, 16, 20, 20, 0.8, 0}, 6, 84)}, "cat 0.8 {100 0 128 20};"},
		"nothing":         {tasktest.Pets, outputs{tasktest.Shaped(nil, 1, 6, 84)}, ""},
		"v5":              {tasktest.Pets, outputs{tasktest.Shaped([]float32{20, 30, 20, 20, 0.75, 0.1, 0.8}, 1, 252, 7)}, dog},
		"v5, one class":   {"labels = ['cat']", outputs{tasktest.Shaped([]float32{20, 30, 20, 20, 0.8, 1}, 1, 252, 6)}, cat},
		"end to end":      {tasktest.Pets, outputs{tasktest.Shaped([]float32{10, 20, 30, 40, 0.6, 1, 10, 20, 30, 40, 0.6, 1}, 1, 300, 6)}, dog + dog},
		"end to end, few": {tasktest.Pets, outputs{tasktest.Shaped([]float32{10, 20, 30, 40, 0.6, 1}, 1, 5, 6)}, dog},
		"none at all":     {tasktest.Pets, outputs{tasktest.Shaped(nil, 0, 6)}, ""},
		"SSD":             {"labels = ['cat']", outputs{tasktest.Shaped([]float32{0.2, 0.8, 1, 0, 1, 0}, 1, 3, 2), tasktest.Shaped(corners, 1, 3, 4)}, cat},
		"DETR":            {tasktest.Pets, outputs{tasktest.Shaped([]float32{four, -99, 0, 0, 0, 9, 0, 0, 9}, 1, 3, 3), tasktest.Shaped(centres, 1, 3, 4)}, cat},
		"RT-DETR":         {tasktest.Pets, outputs{tasktest.Shaped(centres, 1, 3, 4), tasktest.Shaped([]float32{four, -9, -9, -9, -9, -9}, 1, 3, 2)}, cat},
		"with classes": {tasktest.Pets, outputs{tasktest.Shaped([]float32{10, 20, 30, 40}, 2, 4),
			tensor.Integers(engine.Int64, []int{2}, func(int) int { return 1 }), tasktest.Vector(0.6, 0)}, dog},
		"all spelt out": {"labels = ['cat']\nhead = 'scores-boxes'\nboxes = 'center'\nbox_units = 'fraction'\nbackground = 'last'\nscores = 'softmax'",
			outputs{tasktest.Shaped([]float32{four, 0}, 1, 1, 2), tasktest.Shaped(centres[:4], 1, 1, 4)}, cat},
		"wrong labels": {"labels = ['a']", outputs{across(v8, 6, 84)}, "score 2 classes, but detect.labels has 1"},
		"wrong head":   {"head = 'end-to-end'", outputs{across(v8, 6, 84)}, "set detect.head"},
		"a classifier": {"", outputs{tasktest.Shaped(nil, 1, 1000)}, "set detect.head"},
		"NaN":          {"", outputs{across([]float32{1, 1, 1, 1, nan, 0.1}, 6, 84)}, "NaN"},
	} {
		answer, err := tasktest.TakesImage(engine.Float32, []int{1, 3, 64, 64}, c.outputs...).Answer(t, subject, c.table, frame)
		got := ""
		for _, d := range answer.Detections {
			got += fmt.Sprintf("%s %.3g %.4g;", d.Label.Label, d.Score, d.Box)
		}
		if err == nil && (got != c.want || answer.Detections == nil || answer.Width != 128) || err != nil && (c.want == "" || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s: got %q, %v, want %q", name, got, err, c.want)
		}
	}
}

func TestUltraFaceFindsTheFaceWhereONNXRuntimeDoes(t *testing.T) {
	photo, err := os.ReadFile(testenv.Shared(t, "images/astronaut.png"))
	if err != nil {
		t.Fatal(err)
	}
	m, _ := manifest.Parse([]byte("name='m'\nversion='1'\ntask='detect'\nvariant.file='m.onnx'\n[detect]\n" +
		"labels = ['face']\nresize = 'stretch'\nantialias = true\npixel_max = 255\nmean = 127\nstd = 128\nmin_score = 0.9"))
	fit, _ := Load(m, "")
	model, err := engine.Open(testenv.Shared(t, "models/ultraface-slim-320.onnx"), engine.Options{Backend: "cpu"})
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	direct := task.Direct(model, manifest.Size{})
	fitted, err := fit(t.Context(), direct)
	if err != nil {
		t.Fatal(err)
	}
	answer, err := task.Do(t.Context(), fitted, tasktest.File(photo), direct.Run)
	if got := fmt.Sprintf("%.1f", answer.Detections[0].Box); err != nil || len(answer.Detections) != 1 || got != "{179.3 62.0 270.2 173.9}" || answer.Detections[0].Label.Label != "face" {
		t.Errorf("got %v, %v", answer, err)
	}
}

func FuzzHeads(f *testing.F) {
	f.Add([]byte{1, 6, 21}, []byte{}, []byte("some values"), uint8(0))
	f.Add([]byte{1, 9, 2}, []byte{1, 9, 4}, []byte{0, 0, 0, 63}, uint8(4))
	f.Fuzz(func(t *testing.T, first, second, values []byte, head uint8) {
		model := tasktest.TakesImage(engine.Float32, []int{1, 3, 32, 32})
		for _, sizes := range [][]byte{first, second} {
			var shape []int
			for _, size := range sizes[:min(len(sizes), 3)] {
				shape = append(shape, int(size%64))
			}
			output := tasktest.Shaped(nil, shape...)
			for i := 0; i < len(output.Data) && len(values) > 0; {
				i += copy(output.Data[i:], values)
			}
			model.Outputs = append(model.Outputs, output)
		}
		table := "head = '" + []string{"auto", "yolov5", "yolov8", "end-to-end", "scores-boxes", "yolox", "rtdetr", "tensorflow"}[head%8] + "'\nbackground = '" + []string{"auto", "last"}[head>>7] + "'"
		answer, _ := model.Answer(t, subject, table, tasktest.File(tasktest.Row(tasktest.Red, tasktest.Green)))
		for _, d := range answer.Detections {
			if d.Box != d.Box.Within(task.Box{Right: 2, Bottom: 1}) || !tensor.Finite(float64(d.Score)) {
				t.Errorf("got %v", d)
			}
		}
	})
}

func TestEveryHeadOfAManifestHasItsRow(t *testing.T) {
	var names []string
	for _, h := range heads() {
		names = append(names, h.name)
	}
	if !slices.Equal(slices.Sorted(slices.Values(names)), slices.Sorted(slices.Values(manifest.Heads()))) {
		t.Errorf("the table has %q, but a manifest may name %q", names, manifest.Heads())
	}
}
