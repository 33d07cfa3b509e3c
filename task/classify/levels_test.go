package classify

import (
	"context"
	"fmt"
	"math"
	"strings"
	"testing"

	"edged/engine"
	"edged/task"
	"edged/task/internal/tasktest"
	"edged/task/internal/tensor"
)

func TestLevelsThatBlindANetworkAreRefused(t *testing.T) {
	// A trained network's logits level off once its input has the contrast that it knows.
	trainedOn := func(contrast float64) func(float64) float64 {
		return func(pixel float64) float64 { return 2 * math.Tanh(pixel/contrast) }
	}
	const refusal = "set classify.pixel_max to 255"
	for _, c := range []struct {
		name, table string
		logit       func(pixel float64) float64
		signed      bool
		want        string
	}{
		{"for plain pixels", "", trainedOn(30), false, refusal},
		{"for plain pixels, given faint ones", "pixel_max = 1", trainedOn(30), false, refusal},
		{"for plain pixels, given them", "pixel_max = 255\nmean = [115]", trainedOn(30), false, "<nil>"},
		{"for plain pixels, signed", "", trainedOn(30), true, "<nil>"},
		{"for normalised pixels", "", trainedOn(0.5), false, "<nil>"},
		{"untrained", "", func(pixel float64) float64 { return pixel / 30 }, false, "<nil>"},
	} {
		model := task.Model{
			Strict:  !c.signed,
			Inputs:  []engine.Port{{Name: "x", Type: engine.Float32, Shape: []int{1, 3, 8, 8}}},
			Outputs: make([]engine.Port, 1),
			Run: func(_ context.Context, call task.Call) ([]engine.Tensor, error) {
				logit := float32(c.logit(tensor.Element(call.Inputs[0], 0)))
				return []engine.Tensor{tasktest.Vector(logit, -logit)}, nil
			},
		}
		_, err := tasktest.LoadTask(t, subject, "scores = 'softmax'\n"+c.table)(t.Context(), model)
		if !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %s", c.name, err, c.want)
		}
	}
}
