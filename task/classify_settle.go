package task

import (
	"context"
	"math"
	"slices"

	"edged/release/manifest"
	"edged/task/media/picture"
)

// maxLoneLogit is where a sigmoid rounds to 1 in float32. A trained model seldom goes beyond it, and a measure such as an age often does.
const maxLoneLogit = 17

func newClassifier(ctx context.Context, settings *manifest.Image, labels []string, m Model) (Task, error) {
	input, err := newImageInput(settings, m.Size, m.Inputs)
	if err != nil {
		return nil, err
	}
	input.useImageNet(settings)
	e, err := gatherEvidence(ctx, m, input)
	if err != nil {
		return nil, err
	}
	c := &classifier{input: input, labels: labels, scores: settings.Scores, topK: settings.TopK}
	if err := c.settleOutput(e, settings.Output); err != nil {
		return nil, err
	}
	if c.scores == manifest.Auto && !e.endsInProbabilities(c.output) && !e.endsInLogits(c.output) && e.every(c.output, isProbability) {
		// Logits may lie from 0 to 1 for one photograph, but hardly for these too.
		if err := e.addTrials(ctx, m, input, plain(0), plain(255)); err != nil {
			return nil, err
		}
	}
	if c.scores == manifest.Auto {
		err = c.settleScores(e)
	} else if m.Strict {
		err = e.vetScores(manifest.TaskClassify, c.scores, c.output)
	}
	if err == nil && m.Strict {
		err = e.doubts(manifest.TaskClassify)
	}
	if err != nil {
		return refuse(m, e.findings, err)
	}
	c.findings = e.findings
	return c, nil
}

func plain(grey byte) picture.Image {
	return picture.Image{Data: []byte{grey, grey, grey}, Format: "rgb", Width: 1, Height: 1}
}

// settleOutput tells the scores from features and auxiliary outputs, in whatever order they come.
func (c *classifier) settleOutput(e *evidence, name string) error {
	outputs := e.outputs()
	vectors := e.outputsWhere(func(i int) bool { return classesOf(outputs[i]) > 0 })
	switch {
	case name != "":
		var err error
		c.output, err = e.outputNamed("classify.output", name)
		if err != nil {
			return err
		}
	case len(outputs) > 1 && len(vectors) > 0:
		c.output = e.choose("output", vectors, "no other output has one score for each class",
			clue{"it has as many scores as there are labels", func(i int) bool { return classesOf(outputs[i]) == len(c.labels) }},
			clue{"the other outputs are named as features", func(i int) bool { return !NamesFeatures(e.ports[i].Name) && !e.named(i, "aux") }},
			clue{"its name says so", func(i int) bool { return e.named(i, "logit", "prob", "score", "class", "pred", "softmax") }},
			clue{"the graph makes probabilities of it", e.endsInProbabilities},
			clue{"it alone comes from a linear layer", e.endsInLogits})
	}
	return c.check(outputs[c.output])
}

// NamesFeatures reports whether an output of this name is a description of the image, and not its classes.
func NamesFeatures(name string) bool {
	return holdsWord(name, "feat", "embed", "hidden", "pooler", "pooled", "pre_logits", "latent")
}

// settleScores goes by the graph where it can, since quantised probabilities do not sum to 1 and logits may happen to.
func (c *classifier) settleScores(e *evidence) error {
	const key = "scores"
	inRange := e.every(c.output, isProbability)
	isLone := classesOf(e.outputs()[c.output]) == 1
	sumsToOne := !slices.ContainsFunc(e.trials, func(t trial) bool { return math.Abs(cut(t.outputs[c.output], 1).sum(0)-1) >= 0.01 })

	logits := "in trials, its scores are not all from 0 to 1"
	// SqueezeNet pools its logits after a Relu, which bounds them no more than a linear layer does.
	unbounded := e.endsInLogits(c.output) || e.endsIn(c.output, "Relu", "Input")
	if unbounded {
		logits = "the graph ends in " + e.ending(c.output) + ", which gives logits"
	}
	switch {
	case e.endsInProbabilities(c.output):
		c.scores = e.find(key, manifest.ScoresRaw, "the graph ends in %s, which gives probabilities", e.ending(c.output))
	case isLone && !e.every(c.output, func(v float64) bool { return !(math.Abs(v) > maxLoneLogit) }):
		c.scores = e.doubt(key, []string{manifest.ScoresRaw, manifest.ScoresSigmoid}, "its one number is large for a logit, and may be a measure")
	case isLone && (unbounded || !inRange):
		c.scores = e.find(key, manifest.ScoresSigmoid, "%s, and there is one class", logits)
	case unbounded || !inRange:
		c.scores = e.find(key, manifest.ScoresSoftmax, "%s", logits)
	case isLone:
		c.scores = e.doubt(key, []string{manifest.ScoresRaw, manifest.ScoresSigmoid}, "its one number could be a probability or a logit")
	case sumsToOne:
		c.scores = e.find(key, manifest.ScoresRaw, "in every trial, its scores sum to 1")
	default:
		// Neither reading is safe enough to serve unasked.
		e.doubt(key, []string{manifest.ScoresRaw, manifest.ScoresSoftmax, manifest.ScoresSigmoid},
			"its scores are from 0 to 1 but do not sum to 1, and its graph does not show whether they are probabilities")
		return e.doubts(manifest.TaskClassify)
	}
	return nil
}
