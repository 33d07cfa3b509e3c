package draft

import (
	"context"
	"slices"
	"strings"
	"testing"

	"edged/engine"
	"edged/release/manifest"
	"edged/task"
)

// madeOutput is one output of a made-up model. Its values repeat to fill its shape.
type madeOutput struct {
	name, producer string
	shape          []int
	values         []float32 // none for class numbers
}

func modelGiving(side int, outputs ...madeOutput) task.Model {
	model := task.Model{Strict: true, Inputs: []engine.Port{{Name: "x", Type: engine.Float32, Shape: []int{1, 3, side, side}}}}
	var outline engine.Outline
	var tensors []engine.Tensor
	for _, o := range outputs {
		count := 1
		for _, size := range o.shape {
			count *= size
		}
		t := engine.Tensor{Type: engine.Int64, Shape: o.shape, Data: make([]byte, 8*count)}
		if o.values != nil {
			t = floatTensor(o.shape, slices.Repeat(o.values, count)[:count]...)
		}
		tensors = append(tensors, t)
		model.Outputs = append(model.Outputs, engine.Port{Name: o.name, Type: t.Type, Shape: o.shape})
		outline.Outputs = append(outline.Outputs, o.name)
		outline.Producers = append(outline.Producers, []string{o.producer})
	}
	model.Outline = func() (engine.Outline, error) { return outline, nil }
	model.Run = func(context.Context, task.Call) ([]engine.Tensor, error) { return tensors, nil }
	return model
}

func TestAnImageModelOfAnotherKindIsNoClassifierOrDetector(t *testing.T) {
	logits := []float32{3, -1, 0.5}
	for _, c := range []struct {
		name    string
		outputs []madeOutput
		labels  any
		want    string
	}{
		{"a backbone", []madeOutput{{"output", "Relu", []int{1, 512}, logits}}, nil, "likely features"},
		{"a projection", []madeOutput{{"output", "MatMul", []int{1, 768}, logits}}, nil, "likely features"},
		{"SqueezeNet", []madeOutput{{"output", "Relu", []int{1, 1000}, logits}}, nil, `scores = "softmax"`},
		{"named logits", []madeOutput{{"logits", "Gemm", []int{1, 256}, logits}}, nil, `scores = "softmax"`},
		{"labelled logits", []madeOutput{{"output", "Gemm", []int{1, 128}, logits}}, slices.Repeat([]string{"a"}, 128), `scores = "softmax"`},
		{"percentages", []madeOutput{{"output", "Mul", []int{1, 3}, []float32{60, 30, 10}}}, nil, `scores = "raw"`},
		{"the best three", []madeOutput{{"a", "Softmax", []int{1, 3}, []float32{0.6, 0.2, 0.1}}, {"b", "TopK", []int{1, 3}, nil}}, nil, "only the best scores"},
		{"the best one", []madeOutput{{"a", "Softmax", []int{1}, []float32{0.6}}, {"b", "ArgMax", []int{1}, nil}}, nil, "only the best scores"},
		{"every score, and the best class", []madeOutput{{"a", "Gemm", []int{1, 3}, logits}, {"b", "ArgMax", []int{1}, nil}}, nil, `scores = "softmax"`},
		{"a matte", []madeOutput{{"output", "Sigmoid", []int{1, 32, 32}, []float32{0.6}}}, nil, "hold no boxes"},
		{"a text recogniser", []madeOutput{{"output", "Softmax", []int{1, 10, 50}, []float32{0.02}}}, nil, "hold no boxes"},
	} {
		model := modelGiving(64, c.outputs...)
		d := drafter{dir: t.TempDir(), notes: notes{labels: c.labels}, models: []task.Model{model}}
		d.variants = []manifest.Variant{{Name: "net", Entries: manifest.OneFile("net.onnx")}}
		draft, err := d.forImages(t.Context(), model.Inputs[0])
		if err != nil || !strings.Contains(draft.Text, c.want) {
			t.Errorf("%s: want %s, got %v and\n%s", c.name, c.want, err, draft.Text)
		}
	}
}

func TestATextModelThatGivesScoresIsNoEmbedder(t *testing.T) {
	for _, c := range []struct {
		name, producer string
		files          map[string]string
		want           bool
	}{
		{"output", "Gemm", nil, true},
		{"output_0", "MatMul", nil, true},
		{"output", "Softmax", nil, true},
		{"output", "LayerNormalization", nil, false},
		{"text_embeds", "MatMul", nil, false},
		{"output", "Gemm", map[string]string{"modules.json": "[]"}, false},
	} {
		model := modelGiving(1, madeOutput{c.name, c.producer, []int{1, 3}, []float32{1}})
		model.Inputs = []engine.Port{{Name: "input_ids", Type: engine.Int64, Shape: []int{1, -1}}}
		d := drafter{dir: folderWith(t, c.files), models: []task.Model{model}}
		if d.scoresTexts() != c.want {
			t.Errorf("%s from %s beside %v: scores should be %v", c.name, c.producer, c.files, c.want)
		}
	}
}
