package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"edged/engine"
	"edged/release/manifest"
)

// Label is one class and how well the image fits it.
type Label struct {
	Label string  `json:"label"`
	Index int     `json:"index"`
	Score float32 `json:"score"`
}

// classifier labels images with a model's first output. With no labels, each class is named by its index.
type classifier struct {
	settings *manifest.Image
	labels   []string
	input    *imageInput
}

func newClassifier(ctx context.Context, settings *manifest.Image, labels []string, m Model) (Task, error) {
	input, err := newImageInput(settings, m.Size, m.Inputs)
	if err != nil {
		return nil, err
	}
	input.useImageNet(settings)
	outputs, err := input.trial(ctx, m.Run)
	if err != nil {
		return nil, err
	}
	c := &classifier{settings, labels, input}
	return c, c.check(outputs[0])
}

func (c *classifier) Do(ctx context.Context, request Request, run Run) (Answer, error) {
	outputs, _, err := c.input.run(ctx, request, run)
	if err != nil {
		return Answer{}, err
	}
	labels, err := c.best(outputs[0], cmp.Or(request.TopK, c.settings.TopK))
	if request.MinScore != nil {
		labels = slices.DeleteFunc(labels, func(l Label) bool { return l.Score < float32(*request.MinScore) })
	}
	return Answer{Labels: labels}, err
}

// check refuses an output that is not one score for each label.
func (c *classifier) check(output engine.Tensor) error {
	if !isFloat(output.Type) {
		return fmt.Errorf("its first output is %s, not float32 or float16 scores", output.Type)
	}
	classes := len(output.Data) / output.Type.Size()
	if classes == 0 || classes > 1 && !slices.Contains(output.Shape, classes) {
		return fmt.Errorf("its first output has the shape %v, not one score for each class", output.Shape)
	}
	if c.labels != nil && len(c.labels) != classes {
		return fmt.Errorf("it scores %d classes, but classify.labels has %d", classes, len(c.labels))
	}
	return nil
}

// best returns the topK best classes, best first.
func (c *classifier) best(output engine.Tensor, topK int) ([]Label, error) {
	if err := c.check(output); err != nil {
		return nil, err
	}
	values := floats(output)
	// Minus infinity is how a model rules a class out.
	if slices.ContainsFunc(values, math.IsNaN) {
		return nil, errNotFinite
	}
	order := make([]int, len(values))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(values[b], values[a]) })

	score := scorer(c.settings.Scores, values)
	best := make([]Label, min(topK, len(order)))
	for rank := range best {
		class := order[rank]
		s := score(values[class])
		if math.IsNaN(s) || math.IsInf(s, 0) {
			return nil, errNotFinite
		}
		best[rank] = newLabel(c.labels, class, s)
	}
	return best, nil
}

var errNotFinite = errors.New("the model's output holds NaN or infinity: check mean and std in model.toml, and the model itself")

func newLabel(labels []string, class int, score float64) Label {
	if class >= 0 && class < len(labels) {
		return Label{labels[class], class, float32(score)}
	}
	return Label{strconv.Itoa(class), class, float32(score)}
}

func scorer(kind string, values []float64) func(float64) float64 {
	switch {
	case kind == manifest.ScoresRaw || kind == manifest.Auto && areProbabilities(values):
		return func(v float64) float64 { return v }
	case kind == manifest.ScoresSigmoid:
		return sigmoid
	}
	peak, sum := slices.Max(values), 0.0
	for _, v := range values {
		sum += math.Exp(v - peak)
	}
	return func(v float64) float64 { return math.Exp(v-peak) / sum }
}

// areProbabilities allows for fp16 rounding. A lone score counts, since its softmax is always 1.
func areProbabilities(values []float64) bool {
	sum := 0.0
	for _, v := range values {
		sum += v
	}
	return len(values) == 1 || slices.Min(values) >= 0 && math.Abs(sum-1) < 0.01
}

func sigmoid(v float64) float64 { return 1 / (1 + math.Exp(-v)) }
