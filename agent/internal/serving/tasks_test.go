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

// The first release of edged installed this, and put a softmax on its scores.
func TestASignedReleaseThatWouldBeMisreadServesOnlyItsTensors(t *testing.T) {
	f := newFixture(t)
	magnitudes := testmodel.Graph([]int{1, 3, 1, 1}, testmodel.Node{Op: "Abs", Output: "y", Inputs: []string{"x"}})
	source := f.source("version = '1'\ntask = 'classify'\nclassify.pixel_max = 1\nclassify.mean = 0", magnitudes)
	source.Digest = "signed"
	source.SelfTests = func(string) []byte { return nil }
	if err := f.Activate(t.Context(), source, nil); err != nil {
		t.Fatal(err)
	}
	lease := f.lease()
	_, _, err := lease.Predict(t.Context(), task.Request{Image: sample.Photo()})
	if err == nil || !strings.Contains(err.Error(), "set classify.scores") {
		t.Errorf("got %v, want a refusal that names the key", err)
	}
	pixel := engine.Tensor{Type: engine.Float32, Shape: []int{1, 3, 1, 1}, Data: testmodel.Vector(1, 2, 3).Data}
	f.expect(lease, pixel, "1a", 1, 2, 3)

	if text := f.Problems.Text(problem.Misread, "m"); !strings.Contains(text, "set classify.scores") {
		t.Errorf("the problem is %q", text)
	}
	f.Remove("m")
	if left := f.Problems.All(); len(left) > 0 {
		t.Errorf("a removed release leaves %v", left)
	}
}
