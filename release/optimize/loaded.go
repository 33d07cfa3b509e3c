package optimize

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"edged/engine"
	"edged/release/check"
	"edged/release/check/accuracy"
	"edged/release/manifest"
	"edged/task"
	"edged/task/embed"
	"edged/task/media/picture"
)

// loaded is a candidate that is ready to answer.
type loaded struct {
	*engine.Model
	task task.Task // nil if the model has none
}

// input returns what the model is given for a sample.
func (l loaded) input(ctx context.Context, s sample) ([]engine.Tensor, error) {
	if l.task == nil {
		return s.tensors, nil
	}
	var tensors []engine.Tensor
	_, err := l.do(ctx, s, func(_ context.Context, call task.Call) ([]engine.Tensor, error) {
		tensors = call.Inputs
		return nil, context.Canceled // stops the task here
	})
	if tensors != nil {
		return tensors, nil
	}
	return nil, err
}

func (l loaded) answer(ctx context.Context, s sample) (check.Answer, error) {
	if l.task != nil {
		answer, err := l.do(ctx, s, task.Direct(l.Model, manifest.Size{}).Run)
		return check.Answer{Answer: answer}, err
	}
	outputs, err := l.RunAfresh(s.tensors)
	var answer check.Answer
	for _, t := range outputs {
		answer.Tensors = append(answer.Tensors, engine.Tensor{Type: t.Type, Shape: slices.Clone(t.Shape), Data: slices.Clone(t.Data)})
	}
	return answer, errors.Join(err, ctx.Err())
}

// do has the task answer a sample. One that is tensors has a stand-in for its request, and replaces the input that the task makes of that.
func (l loaded) do(ctx context.Context, s sample, run task.Run) (task.Answer, error) {
	if s.tensors == nil {
		return task.Do(ctx, l.task, s.request, run)
	}
	return task.Do(ctx, l.task, s.request, func(ctx context.Context, call task.Call) ([]engine.Tensor, error) {
		made := call.Inputs
		for i, t := range s.tensors {
			switch {
			case s.request.Texts != nil && len(t.Data) <= len(made[i].Data):
				copy(made[i].Data, t.Data) // and the task's padding stays
			case slices.Equal(t.Shape, made[i].Shape):
				made[i] = t
			default:
				return nil, fmt.Errorf("the release gives this model %v, but the sample is %v: give images or text as samples", made[i].Shape, t.Shape)
			}
		}
		return run(ctx, call)
	})
}

func (l loaded) examined() accuracy.Model {
	return accuracy.Model{Task: l.task, Run: task.Direct(l.Model, manifest.Size{}).Run}
}

// probe returns the vectors that make an embedding model's fingerprint.
func (l loaded) probe(ctx context.Context) ([][]float32, error) {
	return embed.Probe(ctx, l.task, task.Direct(l.Model, manifest.Size{}).Run)
}

func (l loaded) time(ctx context.Context, s sample) (float64, error) {
	input, err := l.input(ctx, s)
	if err != nil {
		return 0, err
	}
	return timeOf(ctx, func() error {
		_, err := l.RunAfresh(input)
		return err
	})
}

func blankImage(height, width int) picture.Image {
	return picture.Image{Data: make([]byte, 3*height*width), Format: "rgb", Width: width, Height: height}
}

// wordOfOneToken is one token to any tokenizer, so repeating it makes a text of any length.
const wordOfOneToken = "a"

// standInText removes a sample's padding, and gives it a text of as many tokens, over which the task then pools.
// The tokenizer adds the given number of its own to any text.
func standInText(s *sample, ports []engine.Port, added int) {
	mask := slices.IndexFunc(ports, func(p engine.Port) bool { return strings.Contains(strings.ToLower(p.Name), "mask") })
	if mask >= 0 {
		attended := check.Numbers(s.tensors[mask])
		for i, t := range s.tensors {
			var data []byte
			for at, element := range slices.Collect(slices.Chunk(t.Data, t.Type.Size())) {
				if at < len(attended) && attended[at] != 0 {
					data = append(data, element...)
				}
			}
			s.tensors[i] = engine.Tensor{Type: t.Type, Shape: []int{1, len(data) / t.Type.Size()}, Data: data}
		}
	}
	s.digest = digestOf(s.tensors)
	tokens := len(s.tensors[0].Data) / s.tensors[0].Type.Size()
	words := slices.Repeat([]string{wordOfOneToken}, max(tokens-added, 1))
	s.request.Texts = []string{strings.Join(words, " ")}
}
