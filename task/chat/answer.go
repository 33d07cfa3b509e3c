package chat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"edged/task/text/sample"
)

// maxPromptBytes bounds the tokenizer's memory.
const maxPromptBytes = 1 << 20

// ErrTooLong means that a prompt leaves no room for an answer.
var ErrTooLong = errors.New("the prompt is too long")

// TooLongCode is OpenAI's code for ErrTooLong, by which a caller of the daemon knows it.
const TooLongCode = "context_length_exceeded"

func (m *Model) tooLong(unit string, size int) error {
	return badInput("%w: it has %s, and this model's context is %d tokens, the answer included: shorten it, or raise context in model.toml's [chat] table",
		ErrTooLong, fmt.Sprintf(unit, size), m.Context)
}

// Answer is a request on its way through one model. It belongs to one goroutine at a time.
type Answer struct {
	request Request
	model   *Model
	opening prompt
	tokens  []int32 // the prompt's, then the answer's
	prompt  int
	limit   int // of len(tokens)
	sampler *sample.Sampler
	reader  reader
	finish  string
	masked  []float32
}

// Prepare does all that can be blamed on the request. It stops soon after ctx ends.
func (m *Model) Prepare(ctx context.Context, r Request) (*Answer, error) {
	a, err := m.prepare(ctx, r)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return a, err
}

func (m *Model) prepare(ctx context.Context, r Request) (*Answer, error) {
	tokens, opening, err := m.tokens(ctx, &r)
	switch {
	case err != nil:
		return nil, err
	case len(tokens) == 0:
		return nil, badInput("the prompt is empty, and this model has no token to start from: give it some text")
	case len(tokens) >= m.Context:
		return nil, m.tooLong("%d tokens", len(tokens))
	}
	for id := range r.Sampling.Bias {
		if id < 0 || int(id) >= m.Tokenizer.Size() {
			return nil, badInput("logit_bias names token %d, but the model's tokens are 0 to %d", id, m.Tokenizer.Size()-1)
		}
	}
	r.Sampling = m.sampling.fill(r.Sampling, r.Unset)
	a := &Answer{request: r, model: m, opening: opening, tokens: tokens, prompt: len(tokens), limit: m.Context,
		sampler: sample.New(r.Sampling, tokens)}
	if r.MaxTokens > 0 {
		a.limit = min(a.limit, a.prompt+min(r.MaxTokens, a.limit))
	}
	a.reader = a.newReader()
	if !a.constrained() {
		return a, nil
	}
	c, err := compile(ctx, &a.request, opening)
	if err != nil {
		return nil, err
	}
	if c.Large() { // only answers that have a slot keep one, so a long queue holds little memory
		return a, nil
	}
	return a, a.constrain(c)
}

// newReader begins in the part of the answer that the prompt has led to.
func (a *Answer) newReader() reader {
	r, p := &a.request, a.opening
	rd := reader{request: r, tags: p.tags, noThoughts: p.noThoughts, text: holder{stops: r.Stop}}
	if r.Messages != nil {
		rd.text.stops = slices.Concat(r.Stop, a.model.template.stop)
		rd.forms = a.model.template.formsToRead(r, p.form)
	}
	switch {
	case p.inThought:
		rd.beginThought()
		rd.thoughtBegun = r.Continue
	case r.Messages == nil && !r.hasFormat(), r.Continue && r.Messages[len(r.Messages)-1].Content != "":
		rd.phase = inText
		rd.hasText = true
	}
	return rd
}

// constrained reports whether any token could be forbidden.
func (a *Answer) constrained() bool {
	r := &a.request
	hasStrict := slices.ContainsFunc(r.Tools, func(t Tool) bool { return t.Strict })
	return r.leavesNoFreeText() || hasStrict && !r.NoCalls || a.opening.noThoughts
}

// restoreGrammar compiles again what Prepare found too large to keep.
func (a *Answer) restoreGrammar(ctx context.Context) error {
	if a.reader.constraint != nil || !a.constrained() {
		return nil
	}
	c, err := compile(ctx, &a.request, a.opening)
	if err != nil {
		return err
	}
	return a.constrain(c)
}

func (a *Answer) constrain(c *constraint) error {
	a.reader.constraint = c
	if a.reader.phase != inThought {
		a.reader.rest = c.start
	}
	return a.settle()
}

func (a *Answer) settle() error {
	if a.reader.constraint == nil {
		return nil
	}
	if err := a.reader.constraint.Settle(); err != nil {
		return inputError{err}
	}
	return nil
}

func (a *Answer) step(slot int) Step {
	s := a.request.Sampling
	needsLogits := a.request.LogProbs || a.constrained() || !s.Plain()
	return Step{Slot: slot, Tokens: a.tokens, Logits: needsLogits, Temperature: float32(s.Temperature), Seed: s.Seed}
}

// advance takes the model's prediction, and returns what may now be shown.
func (a *Answer) advance(o Outcome) (_ Delta, err error) {
	id := o.Token
	var odds []LogProb
	if o.Logits != nil {
		id, odds, err = a.choose(o.Logits)
		if err != nil {
			return Delta{}, err
		}
	}
	a.tokens = append(a.tokens, id)
	a.sampler.Accept(id)
	isEnd := slices.Contains(a.model.Tokenizer.Ends(), id)
	if isEnd {
		odds = nil
	} else {
		a.reader.add(a.model.piece(id))
	}
	if isEnd || a.reader.ended() {
		a.end(Stopped)
	} else if len(a.tokens) >= a.limit {
		a.end(TooLong)
	}
	if err := cmp.Or(a.settle(), a.reader.err); err != nil {
		return Delta{}, err
	}
	d := a.reader.take()
	d.LogProbs = odds
	return d, nil
}

func (a *Answer) end(reason string) {
	a.reader.finish(reason == TooLong)
	a.finish = reason
	if reason == Stopped && a.reader.calls != nil {
		a.finish = ToolCalls
	}
}
