package tasktest

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"testing"

	"edged/engine"
	"edged/task"
	"edged/task/media/picture"
)

// Pets is two labels.
const Pets = "labels = ['cat', 'dog']\n"

// Output is one of a Scripted model's.
type Output struct {
	name, producer string
	tensor         engine.Tensor
}

// Named makes an output whose graph ends in the operator producer.
func Named(name, producer string, tensor engine.Tensor) Output { return Output{name, producer, tensor} }

// Scripted is a model whose input is 64 pixels square.
type Scripted struct {
	outputs      []Output
	InTrials     []engine.Tensor // if they differ from those of a request
	metadata     map[string]string
	ChannelsLast bool
}

// Only makes a model of one output.
func Only(producer string, tensor engine.Tensor) Scripted {
	return Scripted{outputs: []Output{{"y", producer, tensor}}}
}

// Several makes a model of these outputs.
func Several(outputs ...Output) Scripted { return Scripted{outputs: outputs} }

// With adds keys and values to the metadata.
func (s Scripted) With(metadata ...string) Scripted {
	s.metadata = map[string]string{}
	for i := 0; i < len(metadata); i += 2 {
		s.metadata[metadata[i]] = metadata[i+1]
	}
	return s
}

// outcome words the answer to a 128×64 frame. A letterbox halves that, and lays it 16 rows down.
func (s Scripted) outcome(t *testing.T, subject Subject, table string, strict bool) string {
	t.Helper()
	model := task.Model{Inputs: []engine.Port{{Name: "x", Type: engine.Float32, Shape: []int{1, 3, 64, 64}}}, Strict: strict}
	if s.ChannelsLast {
		model.Inputs[0].Shape = []int{1, 64, 64, 3}
	}
	outline := engine.Outline{Metadata: s.metadata}
	var tensors []engine.Tensor
	for _, o := range s.outputs {
		model.Outputs = append(model.Outputs, engine.Port{Name: o.name})
		outline.Outputs = append(outline.Outputs, o.name)
		outline.Producers = append(outline.Producers, []string{cmp.Or(o.producer, "Mul")})
		tensors = append(tensors, o.tensor)
	}
	returning := func(tensors []engine.Tensor) task.Run {
		return func(context.Context, task.Call) ([]engine.Tensor, error) { return tensors, nil }
	}
	model.Outline = func() (engine.Outline, error) { return outline, nil }
	model.Run = returning(tensors)
	if s.InTrials != nil {
		model.Run = returning(s.InTrials)
	}
	fitted, err := LoadTask(t, subject, table)(t.Context(), model)
	if err != nil {
		return "not loaded: " + err.Error()
	}
	frame := picture.Image{Data: make([]byte, 3*128*64), Format: "rgb", Width: 128, Height: 64}
	answer, err := task.Do(t.Context(), fitted, task.Request{Image: frame}, returning(tensors))
	if err != nil {
		return "not answered: " + err.Error()
	}
	return describe(answer)
}

func describe(answer task.Answer) string {
	var text strings.Builder
	for _, l := range answer.Labels {
		fmt.Fprintf(&text, "%s %.3g;", l.Label, l.Score)
	}
	for _, d := range answer.Detections {
		fmt.Fprintf(&text, "%s %.3g %.0f;", d.Label.Label, d.Score, d.Box)
	}
	if answer.Truncated.Detections {
		text.WriteString("more")
	}
	return text.String()
}

// Case is a model, a task's table, and what comes of them.
type Case struct {
	model       Scripted
	table, want string
}

// Wants makes a Case. want is an answer, or "stage: words of the error".
func Wants(model Scripted, table, want string) Case { return Case{model, table, want} }

// CheckMeanings tries each case, with a person present or else as a signed release.
func CheckMeanings(t *testing.T, subject Subject, strict bool, cases map[string]Case) {
	t.Helper()
	for name, c := range cases {
		got := c.model.outcome(t, subject, c.table, strict)
		stage, words, isError := strings.Cut(c.want, ": ")
		if isError && (!strings.HasPrefix(got, stage) || !strings.Contains(got, words)) || !isError && got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
