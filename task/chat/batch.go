package chat

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"edged/engine"
)

const (
	// DefaultSlice is how long reading a prompt may hold up other answers, and a hang-up.
	DefaultSlice = 250 * time.Millisecond
	// An answer is given up once its cache has been lost this often.
	maxLosses = 4
	// The batch waits this long for answers to apply their grammars. One that takes longer sits out the next steps.
	maskPatience = 20 * time.Millisecond
)

// ErrKeepsFailing means that several Runners were lost during one answer.
var ErrKeepsFailing = errors.New("the model's worker failed several times during this answer")

// Run sends tensors to a Runner, and says how long that ran, without any waiting.
type Run func(context.Context, []engine.Tensor) ([]engine.Tensor, time.Duration, error)

// Summary is how an answer went.
type Summary struct {
	Finish                     string
	PromptTokens, CachedTokens int
	AnswerTokens               int
	FirstToken, LastToken      time.Time
	Ran                        time.Duration // its share of the Runner's time
}

// Batch steps all the answers of one model together. Those that find no free slot wait in order.
type Batch struct {
	run   Run
	slice func() time.Duration
	// changed wakes the loop when an answer arrives, or has picked its token.
	changed chan struct{}

	mu      sync.Mutex
	slots   []slot
	waiting []*job
	active  []*job        // oldest first, which is the order that prompts are read in
	idle    chan struct{} // nil unless the loop runs
	clock   int
}

type slot struct {
	tokens []int32 // of its latest answer
	busy   bool
	used   int // by the Batch's clock
}

type job struct {
	*Answer
	ctx          context.Context
	slot         int
	held, losses int
	wake         chan struct{}

	// Under the Batch's lock. A slow reader holds up no one, and the context bounds what it leaves here.
	unread  Delta
	summary Summary
	picking bool // a token, in a goroutine that has the Answer to itself
	done    bool
	err     error
}

// NewBatch needs no closing: it has a goroutine only while it has answers.
func NewBatch(slots int, run Run, slice func() time.Duration) *Batch {
	return &Batch{run: run, slice: slice, changed: make(chan struct{}, 1), slots: make([]slot, slots)}
}

// Direct is a Batch for a Runner in this process.
func Direct(r *Runner) *Batch {
	return NewBatch(r.Slots(), func(_ context.Context, inputs []engine.Tensor) ([]engine.Tensor, time.Duration, error) {
		began := time.Now()
		outputs, err := r.Run(inputs)
		return outputs, time.Since(began), err
	}, func() time.Duration { return DefaultSlice })
}

// Generate calls show with the answer as it grows. The work stops when ctx
// ends or show fails, and Generate returns once it has.
func (b *Batch) Generate(ctx context.Context, answer *Answer, show func(Delta) error) (Summary, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	j := &job{Answer: answer, ctx: ctx, wake: make(chan struct{}, 1), summary: Summary{PromptTokens: answer.prompt}}
	b.mu.Lock()
	if b.waiting = append(b.waiting, j); b.idle == nil {
		b.idle = make(chan struct{})
		go b.loop()
	}
	b.mu.Unlock()
	signal(b.changed)
	defer context.AfterFunc(ctx, func() { b.withdraw(j) })()
	for {
		<-j.wake
		b.mu.Lock()
		delta, done := j.unread, j.done
		j.unread = Delta{}
		b.mu.Unlock()
		if !delta.Empty() && ctx.Err() == nil {
			if err := show(delta); err != nil {
				stop(err)
			}
		}
		if done && ctx.Err() != nil {
			return j.summary, context.Cause(ctx)
		} else if done {
			return j.summary, j.err
		}
	}
}

// AwaitIdle returns once there are no answers, or ctx ends.
func (b *Batch) AwaitIdle(ctx context.Context) {
	b.mu.Lock()
	idle := b.idle
	b.mu.Unlock()
	if idle != nil {
		select {
		case <-idle:
		case <-ctx.Done():
		}
	}
}

func (b *Batch) withdraw(j *job) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := slices.Index(b.waiting, j); i >= 0 {
		b.waiting, j.done = slices.Delete(b.waiting, i, i+1), true
		signal(j.wake)
	}
}

func signal(wake chan struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

func (b *Batch) loop() {
	for {
		ready, busy := b.admit()
		if !busy {
			return
		}
		if len(ready) == 0 {
			<-b.changed
			continue
		}
		steps := make([]step, len(ready))
		for i, j := range ready {
			steps[i] = j.step(j.slot)
		}
		// A step that waits, as under pacing, is of no use to an answer that has been abandoned.
		ctx, stop := context.WithCancel(context.Background())
		var watches []func() bool
		for _, j := range ready {
			watches = append(watches, context.AfterFunc(j.ctx, stop))
		}
		outputs, ran, err := b.run(ctx, packSteps(b.slice(), steps))
		for _, unwatch := range watches {
			unwatch()
		}
		if abandoned := ctx.Err() != nil; err == nil || !abandoned {
			b.deliver(ready, unpackOutcomes(outputs), ran, err)
		}
		stop()
	}
}

// admit retires the answers that have ended and gives their slots to others.
// It returns those that are ready for a step, and whether there are any at all.
func (b *Batch) admit() (ready []*job, busy bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.active = slices.DeleteFunc(b.active, func(j *job) bool {
		if j.picking {
			return false
		}
		if j.done = j.finish != "" || j.err != nil || j.ctx.Err() != nil; j.done {
			b.clock++
			b.slots[j.slot] = slot{tokens: j.tokens[:j.held], used: b.clock}
			signal(j.wake)
		}
		return j.done
	})
	for len(b.waiting) > 0 && len(b.active) < len(b.slots) {
		j := b.waiting[0]
		j.slot = b.slotFor(j.tokens)
		b.slots[j.slot].busy, b.active, b.waiting = true, append(b.active, j), slices.Delete(b.waiting, 0, 1)
	}
	if len(b.active) == 0 {
		close(b.idle)
		b.idle = nil
	}
	return slices.DeleteFunc(slices.Clone(b.active), func(j *job) bool { return j.picking }), b.idle != nil
}

// slotFor prefers the slot that holds most of the prompt, unless that would
// throw away more than it keeps: then it is another conversation's, and the stalest goes instead.
func (b *Batch) slotFor(prompt []int32) int {
	best, bestKept := -1, 0
	for i, s := range b.slots {
		kept := commonPrefix(s.tokens, prompt)
		if 2*kept < len(s.tokens) && kept < len(prompt) {
			kept = 0
		}
		if !s.busy && (best < 0 || kept > bestKept || kept == bestKept && s.used < b.slots[best].used) {
			best, bestKept = i, kept
		}
	}
	return best
}

func (b *Batch) deliver(stepped []*job, outcomes []outcome, ran time.Duration, failure error) {
	var masking []*job
	for i, j := range stepped {
		if j.err = failure; failure != nil {
			continue
		}
		j.summary.Ran += ran / time.Duration(len(stepped))
		if !j.constrained() {
			b.pick(j, outcomes[i])
			continue
		}
		outcomes[i].logits = slices.Clone(outcomes[i].logits) // the next step may overwrite them
		j.picking = true
		masking = append(masking, j)
		go func() {
			b.pick(j, outcomes[i])
			signal(b.changed)
		}()
	}
	if masking != nil {
		b.awaitPicks(masking)
	}
}

func (b *Batch) pick(j *job, o outcome) {
	delta, err := j.take(o)
	b.mu.Lock()
	defer b.mu.Unlock()
	j.err = err
	j.picking = false
	if !delta.Empty() {
		j.unread.Add(delta)
		signal(j.wake)
	}
}

// awaitPicks keeps the usual grammars in the batch, without letting a costly one slow the other answers.
func (b *Batch) awaitPicks(jobs []*job) {
	patience := time.NewTimer(maskPatience)
	defer patience.Stop()
	for {
		b.mu.Lock()
		picking := slices.ContainsFunc(jobs, func(j *job) bool { return j.picking })
		b.mu.Unlock()
		if !picking {
			return
		}
		select {
		case <-b.changed:
		case <-patience.C:
			return
		}
	}
}

func (j *job) take(o outcome) (Delta, error) {
	if j.held == 0 {
		j.summary.CachedTokens = int(o.Kept)
	} else if int(o.Kept) < j.held {
		if j.losses++; j.losses > maxLosses {
			return Delta{}, ErrKeepsFailing
		}
	}
	if j.held = int(o.Held); j.held < len(j.tokens) {
		return Delta{}, nil
	}
	if err := j.restoreGrammar(j.ctx); err != nil {
		return Delta{}, err
	}
	delta, err := j.advance(o)
	s := &j.summary
	if s.LastToken = time.Now(); s.AnswerTokens == 0 {
		s.FirstToken = s.LastToken
	}
	s.AnswerTokens, s.Finish = len(j.tokens)-j.prompt, j.finish
	return delta, err
}
