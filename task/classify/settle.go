package classify

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"edged/release/manifest"
	"edged/task"
	"edged/task/internal/tensor"
	"edged/task/media/picture"
	"edged/task/vision"
)

// maxLoneLogit is where a sigmoid rounds to 1 in float32. A trained model seldom goes beyond it, and a measure such as an age often does.
const maxLoneLogit = 17

func newClassifier(ctx context.Context, settings *manifest.Image, labels []string, m task.Model) (task.Task, error) {
	e, err := vision.ReadEvidence(m)
	if err != nil {
		return nil, err
	}
	settings = cmp.Or(m.Image, settings)
	input, err := settleInput(e, settings, m)
	if err != nil {
		return nil, err
	}
	if err := e.RunTrials(ctx, m, input); err != nil {
		return nil, err
	}
	c := &classifier{input: input, labels: labels, scores: settings.Scores, topK: settings.TopK}
	if err := c.settleOutput(e, settings.Output); err != nil {
		return nil, err
	}
	if err := c.vetOrder(e); err != nil {
		return task.Refuse(m, e.Findings, err)
	}
	if c.scores == manifest.Auto && !e.EndsInProbabilities(c.output) && !e.EndsInLogits(c.output) && e.Every(c.output, vision.IsProbability) {
		// Logits may lie from 0 to 1 for one photograph, but hardly for these too.
		if err := e.AddTrials(ctx, m, input, plain(0), plain(255)); err != nil {
			return nil, err
		}
	}
	if c.scores == manifest.Auto {
		c.settleScores(e)
	} else if m.Strict {
		err = e.VetScores(manifest.TaskClassify, c.scores, c.output)
	}
	if err == nil && m.Strict {
		err = c.vetLevels(ctx, e, settings, m)
	}
	if err == nil && m.Strict {
		err = e.Doubts(manifest.TaskClassify)
	}
	if err != nil {
		return task.Refuse(m, e.Findings, err)
	}
	c.Findings = e.Findings
	return c, nil
}

// settleInput applies the figures that nearly every classifier is trained with, unless model.toml or the graph has any of its own.
func settleInput(e *vision.Evidence, settings *manifest.Image, m task.Model) (*vision.Input, error) {
	settings = e.SettleLevels(settings, m.Inputs)
	input, err := vision.InputFor(manifest.TaskClassify, settings, m)
	if err != nil || settings.GivesLevels() || !input.TakesColourLevels() {
		return input, err
	}
	mean := []float64{0.485, 0.456, 0.406}
	std := []float64{0.229, 0.224, 0.225}
	if settings.Channels == manifest.ChannelsBGR {
		slices.Reverse(mean)
		slices.Reverse(std)
	}
	const evidence = "ImageNet's, since none of pixel_max, mean and std is set"
	e.Findings = append(e.Findings, task.Finding{Key: "mean", Value: mean, Evidence: evidence}, task.Finding{Key: "std", Value: std, Evidence: evidence})
	return vision.NewInput(settings.WithLevels(1, mean, std), m.Size, m.Inputs)
}

func plain(grey byte) picture.Image {
	return picture.Image{Data: []byte{grey, grey, grey}, Format: "rgb", Width: 1, Height: 1}
}

// settleOutput tells the scores from features and auxiliary outputs, in whatever order they come.
func (c *classifier) settleOutput(e *vision.Evidence, name string) error {
	outputs := e.Outputs()
	vectors := e.OutputsWhere(func(i int) bool { return tensor.ClassesOf(outputs[i]) > 0 })
	switch {
	case name != "":
		var err error
		c.output, err = e.OutputNamed("classify.output", name)
		if err != nil {
			return err
		}
	case len(outputs) > 1 && len(vectors) > 0:
		c.output = e.Choose("output", vectors, "no other output has one score for each class",
			vision.Clue{Reason: "it has as many scores as there are labels", Holds: func(i int) bool { return tensor.ClassesOf(outputs[i]) == len(c.labels) }},
			vision.Clue{Reason: "the other outputs are named as features", Holds: func(i int) bool { return !vision.NamesFeatures(e.Ports[i].Name) && !e.Named(i, "aux") }},
			vision.Clue{Reason: "its name says so", Holds: func(i int) bool { return e.Named(i, "logit", "prob", "score", "class", "pred", "softmax") }},
			vision.Clue{Reason: "the graph makes probabilities of it", Holds: e.EndsInProbabilities},
			vision.Clue{Reason: "it alone comes from a linear layer", Holds: e.EndsInLogits})
	}
	return c.check(outputs[c.output])
}

// vetOrder refuses scores that the graph has picked out, since their places are no longer their classes.
func (c *classifier) vetOrder(e *vision.Evidence) error {
	outputs := e.Outputs()
	classes := e.OutputsWhere(func(i int) bool {
		return e.EndsIn(i, "TopK", "ArgMax") && tensor.Cut(outputs[i], 1).Columns == tensor.ClassesOf(outputs[c.output])
	})
	if len(classes) == 0 {
		return nil
	}
	return fmt.Errorf(`its graph keeps only the best scores, and numbers their classes in the output %.60q: `+
		`export it with a score for every class, or set task = "tensor"`, e.Ports[classes[0]].Name)
}

// settleScores goes by the graph where it can, since quantised probabilities do not sum to 1 and logits may happen to.
func (c *classifier) settleScores(e *vision.Evidence) {
	const key = "scores"
	inRange := e.Every(c.output, vision.IsProbability)
	isLone := tensor.ClassesOf(e.Outputs()[c.output]) == 1
	sumsTo := func(total float64) bool {
		return !slices.ContainsFunc(e.Trials, func(t vision.Trial) bool { return math.Abs(tensor.Cut(t.Outputs[c.output], 1).Sum(0)/total-1) >= 0.01 })
	}

	logits := "in trials, its scores are not all from 0 to 1"
	// SqueezeNet pools its logits after a Relu, which bounds them no more than a linear layer does.
	unbounded := e.EndsInLogits(c.output) || e.EndsIn(c.output, "Relu", "Input")
	if unbounded {
		logits = "the graph ends in " + e.Ending(c.output) + ", which gives logits"
	}
	switch {
	case e.EndsInProbabilities(c.output):
		c.scores = e.Find(key, manifest.ScoresRaw, "the graph ends in %s, which gives probabilities", e.Ending(c.output))
	case isLone && !e.Every(c.output, func(v float64) bool { return !(math.Abs(v) > maxLoneLogit) }):
		c.scores = e.Doubt(key, []string{manifest.ScoresRaw, manifest.ScoresSigmoid}, "its one number is large for a logit, and may be a measure")
	case !unbounded && sumsTo(100) && e.Every(c.output, func(v float64) bool { return v >= 0 }):
		c.scores = e.Find(key, manifest.ScoresRaw, "in every trial, its scores are percentages that sum to 100")
	case isLone && (unbounded || !inRange):
		c.scores = e.Find(key, manifest.ScoresSigmoid, "%s, and there is one class", logits)
	case unbounded || !inRange:
		c.scores = e.Find(key, manifest.ScoresSoftmax, "%s", logits)
	case isLone:
		c.scores = e.Doubt(key, []string{manifest.ScoresRaw, manifest.ScoresSigmoid}, "its one number could be a probability or a logit")
	case sumsTo(1):
		c.scores = e.Find(key, manifest.ScoresRaw, "in every trial, its scores sum to 1")
	default:
		c.scores = e.Doubt(key, []string{manifest.ScoresRaw, manifest.ScoresSoftmax, manifest.ScoresSigmoid},
			"its scores are from 0 to 1 but do not sum to 1, and its graph does not show whether they are probabilities")
	}
}
