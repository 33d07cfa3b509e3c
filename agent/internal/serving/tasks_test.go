package serving

import (
	"strings"
	"testing"

	"edged/agent/internal/testmodel"
	"edged/engine"
	"edged/internal/protocol/problem"
	"edged/task"
	"edged/task/media/sample"
)

// The first release of edged installed this, though a YOLOv5 head reads one table, not two maps.
func TestASignedReleaseThatWouldBeMisreadServesOnlyItsTensors(t *testing.T) {
	f := newFixture(t)
	magnitudes := testmodel.Graph([]int{1, 3, 1, 1}, testmodel.Node{Op: "Abs", Output: "y", Inputs: []string{"x"}},
		testmodel.Node{Op: "Neg", Output: "z", Inputs: []string{"x"}})
	source := f.source("version = '1'\ntask = 'detect'\ndetect.head = 'yolov5'", magnitudes)
	source.Digest = "signed"
	source.SelfTests = func(string) []byte { return nil }
	if err := f.Activate(t.Context(), source, nil); err != nil {
		t.Fatal(err)
	}
	lease := f.lease()
	_, _, err := lease.Predict(t.Context(), task.Request{Image: sample.Photo()})
	if err == nil || !strings.Contains(err.Error(), "set detect.head") {
		t.Errorf("got %v, want a refusal that names the key", err)
	}
	pixel := engine.Tensor{Type: engine.Float32, Shape: []int{1, 3, 1, 1}, Data: testmodel.Vector(1, 2, 3).Data}
	f.expect(lease, pixel, "1a", 1, 2, 3)

	if text := f.Problems.Text(problem.Misread, "m"); !strings.Contains(text, "set detect.head") {
		t.Errorf("the problem is %q", text)
	}
	f.Remove("m")
	if left := f.Problems.All(); len(left) > 0 {
		t.Errorf("a removed release leaves %v", left)
	}
}
