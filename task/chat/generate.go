package chat

import (
	"context"
	"errors"
	"time"
)

// An answer is given up once its cache has been lost this often.
const maxLosses = 4

// ErrKeepsFailing means that several Runners were lost during one answer.
var ErrKeepsFailing = errors.New("the model's worker failed several times during this answer")

// Summary is how an answer went.
type Summary struct {
	Finish                     string
	PromptTokens, CachedTokens int
	AnswerTokens               int
	FirstToken, LastToken      time.Time
}

// TakeStep has one step run, alone or together with those of other answers.
type TakeStep func(context.Context, Step) (Outcome, error)

// progress is how far an answer has come in its slot.
type progress struct {
	*Answer
	held, losses int
	summary      Summary
}

// Generate writes the answer in one of the slots, and calls show as it grows. The work stops when ctx
// ends or show fails. show should not wait for a reader, since the answer keeps its slot meanwhile.
func (a *Answer) Generate(ctx context.Context, slots *Slots, take TakeStep, show func(Delta) error) (Summary, error) {
	p := &progress{Answer: a, summary: Summary{PromptTokens: a.prompt}}
	slot := slots.take(a.tokens)
	defer func() { slots.giveBack(slot, a.tokens[:p.held]) }()
	for a.finish == "" {
		outcome, err := take(ctx, a.step(slot))
		var delta Delta
		if err == nil {
			delta, err = p.accept(ctx, outcome)
		}
		if ctx.Err() != nil {
			return p.summary, context.Cause(ctx)
		}
		if err == nil && !delta.Empty() {
			err = show(delta)
		}
		if err != nil {
			return p.summary, err
		}
	}
	return p.summary, nil
}

// accept returns nothing while the prompt is still being read.
func (p *progress) accept(ctx context.Context, o Outcome) (Delta, error) {
	if p.held == 0 {
		p.summary.CachedTokens = o.Kept
	}
	if o.Kept < p.held && !o.Moved {
		p.losses++
	}
	if p.losses > maxLosses {
		return Delta{}, ErrKeepsFailing
	}
	p.held = o.Held
	if p.held < len(p.tokens) {
		return Delta{}, nil
	}
	if err := p.restoreGrammar(ctx); err != nil {
		return Delta{}, err
	}
	delta, err := p.advance(o)
	s := &p.summary
	s.LastToken = time.Now()
	if s.AnswerTokens == 0 {
		s.FirstToken = s.LastToken
	}
	s.AnswerTokens = len(p.tokens) - p.prompt
	s.Finish = p.finish
	return delta, err
}
