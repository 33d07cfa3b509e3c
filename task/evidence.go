package task

import (
	"context"
	"fmt"
	"image"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"edged/engine"
	"edged/release/manifest"
	"edged/task/media/picture"
	"edged/task/media/sample"
)

// evidence is what can be learnt of an image model's meaning, and what has been concluded from it so far.
type evidence struct {
	findings
	outline engine.Outline
	ports   []engine.Port // the outputs
	trials  []trial       // at least one
}

// trial is what a model made of one photograph.
type trial struct {
	outputs []engine.Tensor
	frame   image.Point // the size of the model's input
}

func gatherEvidence(ctx context.Context, m Model, input *imageInput) (*evidence, error) {
	e := &evidence{ports: m.Outputs}
	if m.Outline != nil {
		var err error
		e.outline, err = m.Outline()
		if err != nil {
			return nil, err
		}
	}
	return e, e.runTrials(ctx, m, input)
}

// runTrials replaces any earlier trials.
func (e *evidence) runTrials(ctx context.Context, m Model, input *imageInput) error {
	e.trials = nil
	return e.addTrials(ctx, m, input, append([]picture.Image{sample.Photo()}, m.Samples...)...)
}

func (e *evidence) addTrials(ctx context.Context, m Model, input *imageInput, photos ...picture.Image) error {
	for _, photo := range photos {
		outputs, framed, err := input.trialOn(ctx, photo, m.Run)
		if err != nil {
			return err
		}
		kept := make([]engine.Tensor, len(outputs))
		for i, t := range outputs {
			kept[i] = engine.Tensor{Type: t.Type, Shape: slices.Clone(t.Shape), Data: slices.Clone(t.Data)}
		}
		e.trials = append(e.trials, trial{kept, framed.Rect.Size()})
	}
	return nil
}

// outputs are those of the first trial, for their shapes and types.
func (e *evidence) outputs() []engine.Tensor { return e.trials[0].outputs }

// photographs words how many trials there were.
func (e *evidence) photographs() string {
	if len(e.trials) == 1 {
		return "a photograph"
	}
	return fmt.Sprintf("%d photographs", len(e.trials))
}

// every reports whether all of an output's values hold in every trial.
func (e *evidence) every(output int, holds func(float64) bool) bool {
	return !slices.ContainsFunc(e.trials, func(t trial) bool { return !cut(t.outputs[output], 1).all(holds) })
}

// producers names the operators behind an output, or none if the graph is unknown.
func (e *evidence) producers(output int) []string {
	if len(e.outline.Producers) == 1 { // a variant's only output may go by another's name
		return e.outline.Producers[0]
	}
	at := slices.Index(e.outline.Outputs, e.ports[output].Name)
	if at < 0 {
		return nil
	}
	return e.outline.Producers[at]
}

// ending words an output's producers.
func (e *evidence) ending(output int) string { return strings.Join(e.producers(output), " and ") }

func (e *evidence) endsIn(output int, operators ...string) bool {
	producers := e.producers(output)
	return len(producers) > 0 && !slices.ContainsFunc(producers, func(op string) bool { return !slices.Contains(operators, op) })
}

func (e *evidence) endsInProbabilities(output int) bool {
	return e.endsIn(output, "Softmax", "Sigmoid", "HardSigmoid", "Hardmax")
}

func (e *evidence) endsInLogits(output int) bool {
	return e.endsIn(output, "Gemm", "MatMul", "Conv", "LogSoftmax")
}

// named reports whether an output's name holds any of these words.
func (e *evidence) named(output int, words ...string) bool {
	return holdsWord(e.ports[output].Name, words...)
}

func holdsWord(name string, words ...string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) })
}

func (e *evidence) names(outputs []int) []string {
	names := make([]string, len(outputs))
	for i, output := range outputs {
		names[i] = e.ports[output].Name
	}
	return names
}

// outputsWhere lists the outputs that pass a test.
func (e *evidence) outputsWhere(test func(output int) bool) []int {
	var outputs []int
	for output := range e.outputs() {
		if test(output) {
			outputs = append(outputs, output)
		}
	}
	return outputs
}

// outputNamed finds the output that a key names.
func (e *evidence) outputNamed(key, name string) (int, error) {
	names := PortNames(e.ports)
	at := slices.Index(names, name)
	if at < 0 {
		return 0, fmt.Errorf("it has no output %.60q: set %s to %s", name, key, QuoteChoices(names))
	}
	return at, nil
}

// clue is a reason to prefer some outputs to others.
type clue struct {
	reason string
	holds  func(output int) bool
}

// choose picks the output for a key from those that could be it. Each clue in turn narrows
// them, unless it would leave none. If several stay, the key is in doubt and the first is taken.
func (e *evidence) choose(key string, outputs []int, onlyOne string, clues ...clue) int {
	reason := onlyOne
	for _, c := range clues {
		kept := slices.DeleteFunc(slices.Clone(outputs), func(output int) bool { return !c.holds(output) })
		if len(kept) > 0 && len(kept) < len(outputs) {
			outputs = kept
			reason = c.reason
		}
	}
	if len(outputs) > 1 {
		e.doubt(key, e.names(outputs), "several outputs could be the one")
	} else {
		e.find(key, e.ports[outputs[0]].Name, "%s", reason)
	}
	return outputs[0]
}

// ultralyticsTask is "detect", "pose" and so on for one of Ultralytics' exports, which alone record a stride too.
func (e *evidence) ultralyticsTask() string {
	if e.outline.Metadata["stride"] == "" {
		return ""
	}
	return e.outline.Metadata["task"]
}

// MetadataLabels reads the Python dictionary of classes that exporters record, such as {0: 'person', 1: "o'clock"}.
func MetadataLabels(text string) map[int]string {
	entries := regexp.MustCompile(`(\d+): (?:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)")`)
	escapes := regexp.MustCompile(`\\(['"\\])`)
	labels := map[int]string{}
	for _, entry := range entries.FindAllStringSubmatch(text, -1) {
		index, err := strconv.Atoi(entry[1])
		if err == nil {
			labels[index] = escapes.ReplaceAllString(entry[2]+entry[3], "$1")
		}
	}
	return labels
}

// isProbability allows for rounding in fp16 and int8. NaN is evidence of nothing, and is refused in an answer.
func isProbability(v float64) bool { return !(v < -0.001 || v > 1.01) }

// vetScores refuses a function that the graph has applied already.
func (e *evidence) vetScores(table, scores string, output int) error {
	if scores == manifest.ScoresRaw || !e.endsInProbabilities(output) {
		return nil
	}
	return fmt.Errorf(`its graph ends in %s, so scores = %q would squash its probabilities: set %s.scores = "raw"`, e.ending(output), scores, table)
}
