package vision

import (
	"context"
	"fmt"
	"image"
	"slices"
	"strings"

	"edged/engine"
	"edged/release/manifest"
	"edged/task"
	"edged/task/internal/tensor"
	"edged/task/media/picture"
	"edged/task/media/sample"
)

// Evidence is what can be learnt of an image model's meaning, and what has been concluded from it so far.
type Evidence struct {
	task.Findings
	Outline engine.Outline
	Ports   []engine.Port // the outputs
	Trials  []Trial       // at least one, once RunTrials has run
}

// Trial is what a model made of one photograph.
type Trial struct {
	Outputs []engine.Tensor
	Frame   image.Point // the size of the model's input
}

// ReadEvidence starts with the model's outline. The trials are still to be run.
func ReadEvidence(m task.Model) (*Evidence, error) {
	e := &Evidence{Ports: m.Outputs}
	if m.Outline == nil {
		return e, nil
	}
	var err error
	e.Outline, err = m.Outline()
	return e, err
}

// RunTrials tries the model on the built-in photograph and the samples. It replaces any earlier trials.
func (e *Evidence) RunTrials(ctx context.Context, m task.Model, input *Input) error {
	e.Trials = nil
	return e.AddTrials(ctx, m, input, append([]picture.Image{sample.Photo()}, m.Samples...)...)
}

// AddTrials tries the model on more photographs.
func (e *Evidence) AddTrials(ctx context.Context, m task.Model, input *Input, photos ...picture.Image) error {
	for _, photo := range photos {
		inputs, framed, err := input.frame(ctx, photo)
		if err != nil {
			return err
		}
		outputs, err := m.Run(ctx, task.Call{Inputs: inputs})
		if err != nil {
			return err
		}
		kept := make([]engine.Tensor, len(outputs))
		for i, t := range outputs {
			kept[i] = engine.Tensor{Type: t.Type, Shape: slices.Clone(t.Shape), Data: slices.Clone(t.Data)}
		}
		e.Trials = append(e.Trials, Trial{Outputs: kept, Frame: framed.Rect.Size()})
	}
	return nil
}

// Outputs are those of the first trial, for their shapes and types.
func (e *Evidence) Outputs() []engine.Tensor { return e.Trials[0].Outputs }

// Photographs words how many trials there were.
func (e *Evidence) Photographs() string {
	if len(e.Trials) == 1 {
		return "a photograph"
	}
	return fmt.Sprintf("%d photographs", len(e.Trials))
}

// Every reports whether all of an output's values hold in every trial.
func (e *Evidence) Every(output int, holds func(float64) bool) bool {
	return !slices.ContainsFunc(e.Trials, func(t Trial) bool { return !tensor.Cut(t.Outputs[output], 1).All(holds) })
}

// producers names the operators behind an output, or none if the graph is unknown.
func (e *Evidence) producers(output int) []string {
	if len(e.Outline.Producers) == 1 { // a variant's only output may go by another's name
		return e.Outline.Producers[0]
	}
	at := slices.Index(e.Outline.Outputs, e.Ports[output].Name)
	if at < 0 {
		return nil
	}
	return e.Outline.Producers[at]
}

// Ending words an output's producers.
func (e *Evidence) Ending(output int) string { return strings.Join(e.producers(output), " and ") }

// EndsIn reports whether only these operators are behind an output.
func (e *Evidence) EndsIn(output int, operators ...string) bool {
	producers := e.producers(output)
	return len(producers) > 0 && !slices.ContainsFunc(producers, func(op string) bool { return !slices.Contains(operators, op) })
}

// EndsInProbabilities reports that the graph itself makes probabilities of an output.
func (e *Evidence) EndsInProbabilities(output int) bool {
	return e.EndsIn(output, "Softmax", "Sigmoid", "HardSigmoid", "Hardmax")
}

// EndsInLogits reports that an output comes straight from a linear layer, or is a logarithm.
func (e *Evidence) EndsInLogits(output int) bool {
	return e.EndsIn(output, "Gemm", "MatMul", "Conv", "LogSoftmax")
}

// Named reports whether an output's name holds any of these words.
func (e *Evidence) Named(output int, words ...string) bool {
	return HoldsWord(e.Ports[output].Name, words...)
}

// NamesFeatures reports whether an output of this name is a description of the image, and not its classes.
func NamesFeatures(name string) bool {
	return HoldsWord(name, "feat", "embed", "hidden", "pooler", "pooled", "pre_logits", "latent")
}

// HoldsWord ignores case.
func HoldsWord(name string, words ...string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) })
}

// Names lists the outputs' names.
func (e *Evidence) Names(outputs []int) []string {
	names := make([]string, len(outputs))
	for i, output := range outputs {
		names[i] = e.Ports[output].Name
	}
	return names
}

// OutputsWhere lists the outputs that pass a test.
func (e *Evidence) OutputsWhere(test func(output int) bool) []int {
	var outputs []int
	for output := range e.Outputs() {
		if test(output) {
			outputs = append(outputs, output)
		}
	}
	return outputs
}

// OutputNamed finds the output that a key names.
func (e *Evidence) OutputNamed(key, name string) (int, error) {
	names := task.PortNames(e.Ports)
	at := slices.Index(names, name)
	if at < 0 {
		return 0, fmt.Errorf("it has no output %.60q: set %s to %s", name, key, task.QuoteChoices(names))
	}
	return at, nil
}

// Clue is a reason to prefer some outputs to others.
type Clue struct {
	Reason string
	Holds  func(output int) bool
}

// Choose picks the output for a key from those that could be it. Each clue in turn narrows
// them, unless it would leave none. If several stay, the key is in doubt and the first is taken.
func (e *Evidence) Choose(key string, outputs []int, onlyOne string, clues ...Clue) int {
	reason := onlyOne
	for _, c := range clues {
		kept := slices.DeleteFunc(slices.Clone(outputs), func(output int) bool { return !c.Holds(output) })
		if len(kept) > 0 && len(kept) < len(outputs) {
			outputs = kept
			reason = c.Reason
		}
	}
	if len(outputs) > 1 {
		e.Doubt(key, e.Names(outputs), "several outputs could be the one")
	} else {
		e.Find(key, e.Ports[outputs[0]].Name, "%s", reason)
	}
	return outputs[0]
}

// UltralyticsTask is "detect", "pose" and so on for one of Ultralytics' exports, which alone record a stride too.
func (e *Evidence) UltralyticsTask() string {
	if e.Outline.Metadata["stride"] == "" {
		return ""
	}
	return e.Outline.Metadata["task"]
}

// IsProbability allows for rounding in fp16 and int8. NaN is evidence of nothing, and is refused in an answer.
func IsProbability(v float64) bool { return !(v < -0.001 || v > 1.01) }

// VetScores refuses a function that the graph has applied already.
func (e *Evidence) VetScores(table, scores string, output int) error {
	if scores == manifest.ScoresRaw || !e.EndsInProbabilities(output) {
		return nil
	}
	return fmt.Errorf(`its graph ends in %s, so scores = %q would squash its probabilities: set %s.scores = "raw"`, e.Ending(output), scores, table)
}
