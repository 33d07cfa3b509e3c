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

// classifier labels images. With no labels, each class is named by its index.
type classifier struct {
	findings
	input  *imageInput
	output int
	scores string // never auto
	labels []string
	topK   int
}

func (c *classifier) Do(ctx context.Context, request Request, run Run) (Answer, error) {
	outputs, _, err := c.input.run(ctx, request, run)
	if err != nil {
		return Answer{}, err
	}
	labels, err := c.best(outputs[c.output], cmp.Or(request.TopK, c.topK))
	if request.MinScore != nil {
		labels = slices.DeleteFunc(labels, func(l Label) bool { return l.Score < float32(*request.MinScore) })
	}
	return Answer{Labels: labels}, err
}

// classesOf counts the classes of an output that is one score for each, and is zero for any other.
func classesOf(output engine.Tensor) int {
	if !isFloat(output.Type) {
		return 0
	}
	count := len(output.Data) / output.Type.Size()
	if count > 1 && !slices.Contains(output.Shape, count) {
		return 0
	}
	return count
}

// check refuses an output that is not one score for each label.
func (c *classifier) check(output engine.Tensor) error {
	classes := classesOf(output)
	if classes == 0 {
		return mark(fmt.Errorf("its output is %s%v, not one float32 or float16 score for each class", output.Type, output.Shape), ErrOutputs)
	}
	if c.labels != nil && len(c.labels) != classes {
		return mark(fmt.Errorf("it scores %d classes, but classify.labels has %d: correct the labels", classes, len(c.labels)), ErrLabels)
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

	score := scorer(c.scores, values)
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
	switch kind {
	case manifest.ScoresRaw:
		return func(v float64) float64 { return v }
	case manifest.ScoresSigmoid:
		return sigmoid
	}
	peak, sum := slices.Max(values), 0.0
	for _, v := range values {
		sum += math.Exp(v - peak)
	}
	return func(v float64) float64 { return math.Exp(v-peak) / sum }
}

func sigmoid(v float64) float64 { return 1 / (1 + math.Exp(-v)) }
