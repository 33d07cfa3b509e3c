package chat

import (
	"fmt"
	"math/bits"
	"time"

	"edged/engine"
	"edged/release/manifest"
)

// A prompt is read in slices, so that other answers and other models get their turns.
const (
	leastSlice, mostSlice = 8, 512 // tokens
	trialTokens           = 16
)

// Runner carries out steps on the engine. It is for one goroutine.
type Runner struct {
	*engine.LanguageModel
	held     [][]int32     // by slot
	perToken time.Duration // in the latest full slice
}

// EngineOptions are those with which a model that has these keys is opened.
func EngineOptions(keys engine.Metadata, options engine.Options, settings manifest.Chat) engine.LanguageOptions {
	return engine.LanguageOptions{Options: options, Context: contextOf(keys, settings), Slots: settings.Slots, Cache: settings.Cache}
}

// Open loads a model's weights.
func Open(path string, options engine.Options, settings manifest.Chat) (*Runner, error) {
	keys, err := engine.ReadMetadata(path)
	if err != nil {
		return nil, err
	}
	model, err := engine.OpenLanguage(path, EngineOptions(keys, options, settings))
	if err != nil {
		return nil, err
	}
	if tokens, _ := keys["tokenizer.ggml.tokens"].([]string); len(tokens) > model.Vocabulary() {
		model.Close()
		return nil, fmt.Errorf("%s scores %d tokens, but its tokenizer has %d: convert it again", path, model.Vocabulary(), len(tokens))
	}
	return &Runner{LanguageModel: model, held: make([][]int32, model.Slots())}, nil
}

// WarmUp reads a short prompt and predicts a token, so that no request pays for a first run.
func (r *Runner) WarmUp() (trial time.Duration, _ error) {
	defer r.Truncate(0, 0)
	count := min(trialTokens, r.Context()/2)
	for _, tokens := range []int{1, count} {
		began := time.Now()
		if _, err := r.Step([]engine.Feed{{Tokens: make([]int32, tokens)}}); err != nil {
			return 0, fmt.Errorf("trial run: %w", err)
		}
		trial = time.Since(began)
	}
	r.perToken = trial / time.Duration(max(count, 1))
	return trial, nil
}

// Inputs are none that a caller could name, so tensors from the socket never reach Run.
func (r *Runner) Inputs() []engine.Port { return nil }

// Outputs are none, like Inputs.
func (r *Runner) Outputs() []engine.Port { return nil }

// Run takes what a Batch sends. The outputs last until the next call.
func (r *Runner) Run(inputs []engine.Tensor) ([]engine.Tensor, error) {
	if len(inputs) == 0 {
		return nil, badInput("a language model takes no tensors")
	}
	slice, steps := unpackSteps(inputs)
	allowed := r.sliceTokens(slice)
	outcomes, left := make([]outcome, len(steps)), allowed
	var feeds []engine.Feed
	var fed []int
	for i, s := range steps {
		kept := r.keep(int(s.Slot), s.tokens)
		count := len(s.tokens) - kept
		if count > 1 {
			count = min(count, left)
			left -= count
		}
		if outcomes[i].Kept, outcomes[i].Held = int32(kept), int32(kept+count); count == 0 {
			continue
		}
		feed := engine.Feed{Slot: int(s.Slot), Tokens: s.tokens[kept : kept+count], Temperature: s.Temperature, Seed: s.Seed}
		if s.Logits && kept+count == len(s.tokens) {
			feed.Logits = 1
		}
		feeds, fed = append(feeds, feed), append(fed, i)
	}
	began := time.Now()
	predictions, err := r.Step(feeds)
	if err != nil {
		return nil, err
	}
	if left == 0 {
		r.perToken = time.Since(began) / time.Duration(allowed)
	}
	for j, feed := range feeds {
		r.held[feed.Slot] = append(r.held[feed.Slot], feed.Tokens...)
		outcomes[fed[j]].Token, outcomes[fed[j]].logits = predictions[j].Token, predictions[j].Logits
	}
	return packOutcomes(outcomes), nil
}

// sliceTokens is the power of two that fits in that time.
func (r *Runner) sliceTokens(slice time.Duration) int {
	if r.perToken == 0 {
		return trialTokens
	}
	return 1 << (bits.Len(uint(max(leastSlice, min(slice/r.perToken, mostSlice)))) - 1)
}

// keep cuts a slot back to what it shares with tokens, leaving at least one of them to feed.
func (r *Runner) keep(slot int, tokens []int32) int {
	kept := commonPrefix(r.held[slot], tokens[:len(tokens)-1])
	if kept != r.Length(slot) {
		r.Truncate(slot, kept)
	}
	r.held[slot] = r.held[slot][:kept]
	return kept
}

func commonPrefix(a, b []int32) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}
