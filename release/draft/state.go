package draft

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"edged/engine"
	"edged/release/manifest"
	"edged/task"
)

var (
	// A name's words and numbers. A capital after a small letter starts a word, as in stateN.
	nameParts = regexp.MustCompile(`[A-Z]*[a-z]+|[A-Z]+|[0-9]+`)
	// stateWord tells a state from a signal that merely goes in and comes out, such as audio_in and audio_out.
	stateWord = regexp.MustCompile(`^(states?|caches?|hidden|cell|mem|memory|context|buffer|lstm|gru|rnn|[hc]x?)$`)
	// PyTorch's pairs are h0 and hn, and c0 and cn.
	torchState = regexp.MustCompile(`^([hc])_?[0n]$`)

	directionWords = []string{"in", "input", "init", "initial", "prev", "previous", "old", "out", "output", "n", "new", "next", "final", "updated"}
)

// stateName is what is left of a port's name without the words that say which way it goes. It is empty unless that names a state.
func stateName(port engine.Port) string {
	var words []string
	for _, word := range nameParts.FindAllString(torchState.ReplaceAllString(port.Name, "$1"), -1) {
		word = strings.ToLower(word)
		if !slices.Contains(directionWords, word) {
			words = append(words, word)
		}
	}
	if !slices.ContainsFunc(words, stateWord.MatchString) {
		return ""
	}
	return strings.Join(words, " ")
}

// plainStates pairs each input with the one output that has its name, type and shape. A caller must still have something to send and to get.
func plainStates(model task.Signature) (states []manifest.State) {
	for _, input := range model.Inputs {
		name := stateName(input)
		others := func(ports []engine.Port) []engine.Port {
			return slices.DeleteFunc(slices.Clone(ports), func(p engine.Port) bool { return stateName(p) != name })
		}
		outputs := others(model.Outputs)
		if name == "" || len(outputs) != 1 || len(others(model.Inputs)) != 1 {
			continue
		}
		pair := manifest.State{Input: input.Name, Output: outputs[0].Name}
		if task.CheckStates([]manifest.State{pair}, model) == nil {
			states = append(states, pair)
		}
	}
	if len(states) == len(model.Inputs) || len(states) == len(model.Outputs) {
		return nil
	}
	return states
}

// stateLines drafts the [[state]] tables of a model that takes tensors.
func (d *drafter) stateLines() (lines []string) {
	if d.hasVariables {
		lines = []string{"", "# The model keeps state of its own, so apps send each stream's requests as a sequence."}
	}
	best := d.models[0]
	for i, s := range plainStates(task.Signature{Inputs: best.Inputs, Outputs: best.Outputs}) {
		header := "[[state]]"
		if i == 0 {
			header = fmt.Sprintf("%-31s # kept on the device between the requests of a sequence", header)
		}
		lines = append(lines, "", header, line("input", s.Input, ""), line("output", s.Output, ""))
	}
	return lines
}
