package task

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"math"
	"slices"
	"strconv"

	"github.com/x448/float16"

	"edged/engine"
	"edged/internal/manifest"
)

// Label is one class and how well the image fits it.
type Label struct {
	Label string  `json:"label"`
	Index int     `json:"index"`
	Score float32 `json:"score"`
}

// Classifier labels images with one variant's first output.
type Classifier struct {
	settings *manifest.Classify
	labels   []string
	input    *imageInput
}

// NewClassifier checks that a model with these inputs takes an image.
// With no labels, each class is named by its index.
func NewClassifier(settings *manifest.Classify, labels []string, inputs []engine.Port) (*Classifier, error) {
	input, err := newImageInput(settings, inputs)
	if err != nil {
		return nil, err
	}
	return &Classifier{settings, labels, input}, nil
}

// Input decodes, resizes and normalises an image file.
func (c *Classifier) Input(ctx context.Context, encoded []byte) (engine.Tensor, error) {
	picture, err := c.input.decode(ctx, encoded)
	if err != nil {
		return engine.Tensor{}, err
	}
	return c.input.tensor(picture), nil
}

// Blank is the input for a black image, for a trial run.
func (c *Classifier) Blank() engine.Tensor {
	return c.input.tensor(image.NewRGBA(image.Rect(0, 0, c.input.width, c.input.height)))
}

// Check refuses an output that is not one score for each label.
func (c *Classifier) Check(output engine.Tensor) error {
	if output.Type != engine.Float32 && output.Type != engine.Float16 {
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

// Labels returns the topK best classes, best first. Zero means the release's own top_k.
func (c *Classifier) Labels(output engine.Tensor, topK int) ([]Label, error) {
	if err := c.Check(output); err != nil {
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
	best := make([]Label, min(cmp.Or(topK, c.settings.TopK), len(order)))
	for rank := range best {
		class := order[rank]
		s := score(values[class])
		if math.IsNaN(s) || math.IsInf(s, 0) {
			return nil, errNotFinite
		}
		best[rank] = Label{strconv.Itoa(class), class, float32(s)}
		if c.labels != nil {
			best[rank].Label = c.labels[class]
		}
	}
	return best, nil
}

var errNotFinite = errors.New("the model's scores hold NaN or infinity: check classify.mean and classify.std, and the model itself")

func floats(t engine.Tensor) []float64 {
	values := make([]float64, len(t.Data)/t.Type.Size())
	for i := range values {
		if t.Type == engine.Float16 {
			values[i] = float64(float16.Frombits(binary.LittleEndian.Uint16(t.Data[2*i:])).Float32())
		} else {
			values[i] = float64(math.Float32frombits(binary.LittleEndian.Uint32(t.Data[4*i:])))
		}
	}
	return values
}

func scorer(kind string, values []float64) func(float64) float64 {
	switch {
	case kind == manifest.ScoresRaw || kind == manifest.ScoresAuto && areProbabilities(values):
		return func(v float64) float64 { return v }
	case kind == manifest.ScoresSigmoid:
		return func(v float64) float64 { return 1 / (1 + math.Exp(-v)) }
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
