package catalog

import (
	"fmt"
	"testing"

	"edged/engine"
	"edged/release/manifest"
	"edged/task"
	"edged/task/internal/tasktest"
	"edged/task/internal/tensor"
)

func TestEachVariantIsGivenItsOwnPixels(t *testing.T) {
	for kind, output := range map[string]engine.Tensor{
		manifest.TaskClassify: tasktest.Shaped([]float32{3, -1}, 1, 2),
		manifest.TaskDetect:   tasktest.Shaped(nil, 1, 6, 84),
		manifest.TaskSegment:  tasktest.Shaped(nil, 1, 2, 2, 2),
		manifest.TaskPose:     tasktest.Shaped(nil, 1, 1, 17, 3),
	} {
		m, err := manifest.Parse(fmt.Appendf(nil, "name='m'\nversion='1'\ntask=%q\nvariant=[{file='a'}, {file='b', channels='bgr', std=0.25}]\n"+
			"[%[1]s]\nresize='stretch'\nmean=0.5\nstd=0.5", kind))
		if err != nil {
			t.Fatal(err)
		}
		fit, err := Load(m, "")
		if err != nil {
			t.Fatal(err)
		}
		for variant, want := range [][]float64{{1, -1, -1}, {-2, -2, 2}} {
			model := tasktest.TakesImage(engine.Float32, []int{1, 64, 64, 3}, output)
			fitted, err := fit.Variant(t.Context(), m, variant, task.Model{Inputs: model.Ports, Outputs: make([]engine.Port, 1), Run: model.Run})
			if err == nil {
				_, err = task.Do(t.Context(), fitted, tasktest.File(tasktest.Row(tasktest.Red)), model.Run)
			}
			if got := tensor.Floats(model.Inputs[0])[:3]; err != nil || !tasktest.Near(got, want, 1e-6) {
				t.Errorf("%s: variant %d was given red as %v, %v, want %v", kind, variant, got, err, want)
			}
		}
	}
}
