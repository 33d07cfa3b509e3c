package chat

import (
	"context"
	"fmt"
	"math/bits"
	"time"

	"edged/engine"
	"edged/release/manifest"
)

// A prompt is read in slices, so that other answers and other models get their turns.
const (
	leastSlice, mostSlice = 8, 512 // tokens
	warmUpTokens          = 16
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
func (r *Runner) WarmUp() (took time.Duration, _ error) {
	defer r.Truncate(0, 0)
	count := min(warmUpTokens, r.Context()/2)
	for _, tokens := range []int{1, count} {
		began := time.Now()
		if _, err := r.Step([]engine.Feed{{Tokens: make([]int32, tokens)}}); err != nil {
			return 0, fmt.Errorf("warm-up: %w", err)
		}
		took = time.Since(began)
	}
	r.perToken = took / time.Duration(max(count, 1))
	return took, nil
}

// Advance takes the steps together. Between them, they read no more of their prompts than fits in slice,
// and the first has the first claim. The logits last until the next call.
func (r *Runner) Advance(slice time.Duration, steps []Step) ([]Outcome, error) {
	allowed := r.sliceTokens(slice)
	left := allowed
	outcomes := make([]Outcome, len(steps))
	var feeds []engine.Feed
	var fed []int // the step of each feed
	for i, s := range steps {
		kept := r.keep(s.Slot, s.Tokens)
		count := len(s.Tokens) - kept
		if count > 1 {
			count = min(count, left)
			left -= count
		}
		outcomes[i] = Outcome{Kept: kept, Held: kept + count}
		if count == 0 {
			continue
		}
		feed := engine.Feed{Slot: s.Slot, Tokens: s.Tokens[kept : kept+count], Temperature: s.Temperature, Seed: s.Seed}
		if s.Logits && kept+count == len(s.Tokens) {
			feed.Logits = 1
		}
		feeds = append(feeds, feed)
		fed = append(fed, i)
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
		outcomes[fed[j]].Token = predictions[j].Token
		outcomes[fed[j]].Logits = predictions[j].Logits
	}
	return outcomes, nil
}

// TakeAlone is the TakeStep of a Runner that has one caller, in this process.
func (r *Runner) TakeAlone(_ context.Context, step Step) (Outcome, error) {
	outcomes, err := r.Advance(DefaultSlice, []Step{step})
	if err != nil {
		return Outcome{}, err
	}
	return outcomes[0], nil
}

// sliceTokens is the power of two that fits in that time.
func (r *Runner) sliceTokens(slice time.Duration) int {
	if r.perToken == 0 {
		return warmUpTokens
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
