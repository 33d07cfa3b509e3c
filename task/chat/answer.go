package chat

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"edged/task/text/grammar"
	"edged/task/text/sample"
)

const (
	maxPromptBytes = 1 << 20 // bounds the tokenizer's memory
	maxPreparing   = 2       // requests to one model, whose templates, tokenizers and schemas take memory meanwhile
	maxCalls       = 16      // in one answer
	// OpenAI's log-probability for the impossible, since JSON has no infinity.
	leastLogProb = -9999
)

// ErrTooLong means that a prompt leaves no room for an answer.
var ErrTooLong = errors.New("the prompt is too long")

func (m *Model) tooLong(unit string, size int) error {
	return badInput("%w: it has %s, and this model's context is %d tokens, the answer included: shorten it, or raise context in model.toml's [chat] table",
		ErrTooLong, fmt.Sprintf(unit, size), m.Context)
}

// Answer is a request on its way through one model. It belongs to one goroutine at a time.
type Answer struct {
	request Request
	model   *Model
	tokens  []int32 // the prompt's, then the answer's
	prompt  int
	limit   int // of len(tokens)
	sampler *sample.Sampler
	text    holder
	finish  string

	grammar *grammar.Grammar // nil if there is none, or until a large one is compiled again
	calls   *grammar.Term    // that a trigger begins; nil if there are none
	rest    *grammar.Term    // what may follow; nil while the model writes freely
	masked  []float32
}

// Prepare does all that can be blamed on the request. It stops soon after ctx ends.
func (m *Model) Prepare(ctx context.Context, r Request) (*Answer, error) {
	select {
	case m.preparing <- struct{}{}:
		defer func() { <-m.preparing }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	a, err := m.prepare(ctx, r)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return a, err
}

func (m *Model) prepare(ctx context.Context, r Request) (*Answer, error) {
	tokens, err := m.tokens(ctx, r)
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
	a := &Answer{request: r, model: m, tokens: tokens, prompt: len(tokens), limit: m.Context,
		sampler: sample.New(r.Sampling, tokens), text: holder{stops: r.Stop}}
	if r.MaxTokens > 0 {
		a.limit = min(a.limit, a.prompt+min(r.MaxTokens, a.limit))
	}
	if r.Messages != nil {
		a.text.stops, a.text.dropSpace = slices.Concat(r.Stop, m.template.stop), true
	}
	if !a.constrained() {
		return a, nil
	}
	if err := a.compile(ctx); err != nil {
		return nil, err
	}
	if a.grammar.Large() { // only answers that have a slot keep one, so a long queue holds little memory
		a.grammar = nil
		a.calls = nil
		a.rest = nil
		return a, nil
	}
	return a, a.settle()
}

// constrained reports whether the answer follows a grammar.
func (a *Answer) constrained() bool {
	r := a.request
	return len(r.Tools) > 0 && !r.NoCalls || r.Schema != nil || r.MustCall
}

// restoreGrammar compiles again what Prepare found too large to keep.
func (a *Answer) restoreGrammar(ctx context.Context) error {
	if a.grammar != nil || !a.constrained() {
		return nil
	}
	if err := a.compile(ctx); err != nil {
		return err
	}
	return a.settle()
}

func (a *Answer) compile(ctx context.Context) (err error) {
	r, g := a.request, grammar.New()
	if len(r.Tools) > 0 && !r.NoCalls {
		if a.calls, err = a.model.template.calls.grammar(ctx, g, r); err != nil {
			return err
		}
		a.grammar, a.text.triggers = g, a.model.template.calls.triggers
	}
	whole := a.calls
	if r.Schema != nil && !r.MustCall {
		value, err := g.Schema(ctx, r.Schema)
		if err != nil {
			return badInput("the schema of response_format: %w", err)
		}
		whole = g.Choice(whole, value)
	}
	if r.Schema != nil || r.MustCall { // SentencePiece begins a word with its space
		a.grammar, a.rest = g, g.Sequence(g.Repeat(g.Text(" "), 0, 1), whole)
		a.text.dropSpace, a.text.allOrNothing = true, true
	}
	return nil
}

func (a *Answer) step(slot int) step {
	s := a.request.Sampling
	return step{stepHeader{Slot: int32(slot), Logits: a.request.LogProbs || a.constrained() || !s.Plain(),
		Temperature: float32(s.Temperature), Seed: s.Seed}, a.tokens}
}

// advance takes the model's prediction, and returns what may now be shown.
func (a *Answer) advance(o outcome) (d Delta, err error) {
	id, t := o.Token, a.model.Tokenizer
	if o.logits != nil {
		if id, d.LogProbs, err = a.choose(o.logits); err != nil {
			return d, err
		}
	}
	a.tokens = append(a.tokens, id)
	a.sampler.Accept(id)
	if slices.Contains(t.Ends(), id) {
		a.finish, d.LogProbs = Stopped, nil
	} else if d.Text, err = a.write(t.Piece(id)); err != nil {
		return d, err
	}
	switch {
	case a.finish != "":
	case a.text.stopped || a.rest.Finished():
		a.finish = Stopped
	case len(a.tokens) >= a.limit:
		a.finish = TooLong
	default:
		return d, nil
	}
	if a.text.inCall && a.rest.Complete() {
		d.Calls = a.model.template.calls.read(a.text.held, a.request.Tools)
	}
	if d.Calls != nil {
		a.finish = ToolCalls
	} else {
		d.Text += strings.ToValidUTF8(a.text.held[:len(a.text.held)-unfinishedBytes(a.text.held)], "\uFFFD")
	}
	return d, nil
}

func (a *Answer) write(piece string) (shown string, _ error) {
	shown = a.text.add(piece)
	switch {
	case a.rest != nil:
		a.rest = a.grammar.After(a.rest, piece)
	case a.text.inCall:
		if a.rest = a.grammar.After(a.calls, a.text.held); a.rest == nil { // the trigger's own token went astray
			shown += a.text.release()
		}
	default:
		return shown, nil
	}
	return shown, a.settle()
}

func (a *Answer) settle() error {
	if err := a.grammar.Settle(); err != nil {
		return inputError{err}
	}
	return nil
}

func (a *Answer) choose(logits []float32) (id int32, odds []LogProb, err error) {
	t := a.model.Tokenizer
	if len(logits) < t.Size() {
		return 0, nil, fmt.Errorf("the model scores %d tokens, but its tokenizer has %d: convert it again", len(logits), t.Size())
	}
	logits = logits[:t.Size()]
	raw := logits
	if a.request.LogProbs {
		logits = slices.Clone(raw)
	}
	a.sampler.Adjust(logits)
	// Trying the model's own choice first spares most steps a walk through the vocabulary.
	if id = a.sampler.Pick(logits); id < 0 {
		return 0, nil, errors.New("the model's logits are not numbers: its file may be damaged")
	} else if a.rest != nil && !a.allows(id) {
		if id, err = a.pickAllowed(logits); err != nil {
			return 0, nil, err
		}
	}
	if !a.request.LogProbs {
		return id, nil, nil
	}
	normaliser, top := sample.Odds(raw, a.request.TopLogProbs)
	entry := func(id int32, value float64) LogProb {
		if !(value > leastLogProb) {
			value = leastLogProb
		}
		return LogProb{Token: t.Name(id), Value: min(value, 0)}
	}
	chosen := entry(id, float64(raw[id])-normaliser)
	for _, c := range top {
		chosen.Top = append(chosen.Top, entry(c.ID, c.Value))
	}
	return id, []LogProb{chosen}, nil
}

func (a *Answer) allows(id int32) bool {
	if slices.Contains(a.model.Tokenizer.Ends(), id) {
		return a.rest.Complete()
	}
	piece := a.model.Tokenizer.Piece(id)
	return piece != "" && a.grammar.After(a.rest, piece) != nil
}

func (a *Answer) pickAllowed(logits []float32) (int32, error) {
	a.masked = append(a.masked[:0], logits...)
	for i := range a.masked {
		a.masked[i] = float32(math.Inf(-1))
	}
	allow := func(id int32) { a.masked[id] = logits[id] }
	a.grammar.Allowed(a.rest, a.model.Tokenizer, allow)
	if a.rest.Complete() {
		for _, id := range a.model.Tokenizer.Ends() {
			allow(id)
		}
	}
	if err := a.settle(); err != nil {
		return 0, err
	}
	id := a.sampler.Pick(a.masked)
	if id < 0 {
		return 0, badInput("no token of this model can continue the schema: check that some value satisfies each of its parts")
	}
	return id, nil
}
