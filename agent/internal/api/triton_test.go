package api

import (
	"strings"
	"testing"

	"edged/agent/internal/serving"
	"edged/agent/internal/testmodel"
	"edged/engine"
)

func TestARawBodyIsTheOnlyInput(t *testing.T) {
	_, _, body := serve(t).call(inferSums, string(testmodel.Vector(1, 2, 3, 4).Data), headerLength, "0")
	if !strings.Contains(body, `"shape":[2,2]`) || !strings.Contains(body, string(testmodel.Vector(2, 4, 6, 8).Data)) {
		t.Errorf("got %q", body)
	}
}

func TestClassesAreTheBestOfEachRow(t *testing.T) {
	scores := testmodel.Vector(0.1, 0.7, 0.2, 5, -1, 5)
	scores.Shape = []int{2, 3}
	for count, want := range map[int]string{1: `["0.7:1","5:0"]`, 9: `["0.7:1","0.2:2","0.1:0","5:0","5:2","-1:1"]`} {
		if got, _, err := topClasses(serving.Tensor{Tensor: scores}, count, false); err != nil || string(got.Data) != want || got.Shape[1] != min(count, 3) {
			t.Errorf("%d: got %s of shape %v, %v", count, got.Data, got.Shape, err)
		}
	}
}

func FuzzDecodeRaw(f *testing.F) {
	f.Add([]byte("12345678"), -1, 2, 1)
	f.Add([]byte{}, 0, -1, 3)
	f.Fuzz(func(t *testing.T, body []byte, a, b, classes int) {
		_, inputs, _ := decodeRaw(body, []engine.Port{{Type: engine.Float16, Shape: []int{a, b}}})
		for _, in := range inputs {
			if len(in.Data) != 2*in.Shape[0]*in.Shape[1] {
				t.Errorf("accepted %d bytes as %v", len(in.Data), in.Shape)
			}
			_, _, _ = topClasses(in, max(classes, 1), true)
		}
	})
}
