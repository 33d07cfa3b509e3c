package serving

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime/debug"
	"sync/atomic"
	"time"

	"edged/agent/internal/schedule"
	"edged/agent/internal/worker"
	"edged/client"
	"edged/release/shadow"
	"edged/task/chat"
	"edged/telemetry"
)

const (
	// A slice of a prompt takes at most this part of another model's latency budget.
	slicesPerBudget = 4
	// Memory is short when a variant is unloaded, so its answers get only this long.
	unloadPatience = 10 * time.Second
	// A latency budget is taken to be for this many tokens, read or written.
	ordinaryTokens = 64
)

// chatVariant is one variant of a chat release.
type chatVariant struct {
	*chat.Model
	slots *chat.Slots
	batch *schedule.Batch[chat.Step, timedOutcome] // with a seat for each slot
}

// timedOutcome has its step's share of a run's times, as in worker.Result.
type timedOutcome struct {
	chat.Outcome
	took, own time.Duration
	moves     int
}

// fluency is a chat release's own telemetry.
type fluency struct {
	firstToken, perToken telemetry.Latency
	tokens               atomic.Uint64
}

func (f *fluency) observe(began time.Time, s chat.Summary) {
	f.tokens.Add(uint64(s.AnswerTokens))
	if s.AnswerTokens > 0 {
		f.firstToken.Observe(s.LastToken, s.FirstToken.Sub(began))
	}
	if s.AnswerTokens > 1 {
		f.perToken.Observe(s.LastToken, s.LastToken.Sub(s.FirstToken)/time.Duration(s.AnswerTokens-1))
	}
}

func (f *fluency) addTo(report *client.Model) {
	report.GeneratedTokens = f.tokens.Load()
	report.FirstTokenP50Ms = milliseconds(f.firstToken.Quantile(0.5))
	report.FirstTokenP99Ms = milliseconds(f.firstToken.Quantile(0.99))
	if each := f.perToken.Quantile(0.5); each > 0 {
		report.TokensPerSecond = math.Round(100/each.Seconds()) / 100
	}
}

// prepareChat reads each variant's tokenizer and template.
func (r *Registry) prepareChat(next *release) error {
	defer debug.FreeOSMemory() // a vocabulary as read is many times its size as kept
	for i, v := range next.Variants {
		model, err := chat.Load(chat.File{Dir: next.source.Dir, Name: v.File(), Chat: *next.Chat})
		if err == nil {
			err = model.TemplateError()
		}
		if err != nil {
			return err
		}
		run := func(ctx context.Context, turn schedule.Turn, steps []chat.Step) ([]timedOutcome, error) {
			return next.runSteps(ctx, turn, worker.Call{Variant: i, Steps: steps, Slice: r.promptSlice()})
		}
		slots := next.Chat.Slots
		next.chats = append(next.chats, chatVariant{model, chat.NewSlots(slots), schedule.NewBatch(next.scheduler, slots, run)})
	}
	return nil
}

func (r *release) runSteps(ctx context.Context, turn schedule.Turn, call worker.Call) ([]timedOutcome, error) {
	hasLighter := call.Variant < len(r.variants)-1
	result, err := r.workers.Run(ctx, turn, call, hasLighter)
	if err != nil {
		return nil, err
	}
	if len(result.Outcomes) != len(call.Steps) {
		return nil, fmt.Errorf("the worker answered %d of %d steps", len(result.Outcomes), len(call.Steps))
	}
	shares := time.Duration(len(call.Steps))
	timed := make([]timedOutcome, len(call.Steps))
	for i, outcome := range result.Outcomes {
		timed[i] = timedOutcome{outcome, result.Took / shares, min(result.Own, result.Took) / shares, result.Moves}
	}
	return timed, nil
}

// promptSlice is how long a language model may read a prompt before other models get the processor.
func (r *Registry) promptSlice() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	slice := chat.DefaultSlice
	for _, other := range r.releases {
		if other.Chat == nil && other.LatencyBudget > 0 {
			slice = min(slice, other.LatencyBudget/slicesPerBudget)
		}
	}
	return slice
}

// hungUp is a failure to show the caller its answer, which says nothing against the release.
type hungUp struct{ error }

func (h hungUp) Unwrap() []error { return []error{h.error, worker.ErrExcused} }

// chatOnly refuses what is not a request for text.
func (r *release) chatOnly() error {
	return BadInput("%s is a language model: use /v1/chat/completions, /v1/completions or 'edged chat'", r.Name)
}

// Generate answers on one variant from the first token to the last, however hot the board gets meanwhile.
func (l *Lease) Generate(ctx context.Context, request chat.Request, show func(Origin, chat.Delta) error) (summary chat.Summary, _ Origin, _ error) {
	r, began := l.release, time.Now()
	if r.Chat == nil {
		return summary, Origin{}, BadInput(`%s has the task %q: text comes from a release with task = "chat"`, r.Name, r.Task)
	}
	// A request may suit only some variants, as when their contexts differ. A pin leaves only one.
	answers, refusals := make([]*chat.Answer, len(r.chats)), make([]error, len(r.chats))
	pinned := r.index(l.pin)
	if pinned >= 0 && pinned < r.first() {
		return summary, Origin{}, worker.Unavailable{Retry: slowRetry,
			Cause: fmt.Errorf("an operator has pinned %s, but memory is short and it is not loaded: free some, or clear the pin", l.pin)}
	}
	prepare := func(variant int) error {
		if pinned >= 0 && r.skipped+variant != pinned {
			return worker.Unavailable{Retry: slowRetry, Cause: fmt.Errorf("an operator has pinned %s", l.pin)}
		}
		if answers[variant] == nil && refusals[variant] == nil {
			answers[variant], refusals[variant] = l.prepareAnswer(ctx, variant, request)
		}
		return refusals[variant]
	}
	hasContent := false
	origin, err := l.serve(ctx, prepare, func(ctx context.Context, a *attempt) (err error) {
		backend := func() string { return r.workers.State().Variants[a.variant].Placement().Backend }
		var undelivered error
		summary, err = r.write(ctx, a, answers[a.variant], func(d chat.Delta) error {
			hasContent = hasContent || shadow.HasContent(d)
			undelivered = show(Origin{Model: r.Name, Version: r.Version, Variant: r.Variants[a.variant].Name, Backend: backend()}, d)
			return undelivered
		})
		a.backend = backend()
		r.fluency.observe(began, summary)
		a.size = summary.PromptTokens - summary.CachedTokens + summary.AnswerTokens
		a.allowance = float64(a.size) / ordinaryTokens
		l.chargeTokens(*a, summary.AnswerTokens)
		if undelivered != nil {
			return hungUp{undelivered}
		}
		// No other variant can finish what this one began.
		if errors.Is(err, chat.ErrKeepsFailing) || errors.Is(err, worker.ErrNoMemory) && summary.AnswerTokens > 0 {
			return worker.Unavailable{Cause: fmt.Errorf("the answer broke off: %s", err.Error())}
		}
		return err
	})
	if err == nil {
		r.noteChat(origin.Variant, request, summary, !hasContent)
	}
	return summary, origin, err
}

func (l *Lease) prepareAnswer(ctx context.Context, variant int, request chat.Request) (*chat.Answer, error) {
	r := l.release
	if err := r.scheduler.Prepare(ctx, l.job); err != nil {
		return nil, err
	}
	defer r.scheduler.Prepared()
	return r.chats[variant].Prepare(ctx, request)
}

// write waits for a slot, and takes the answer's steps in its variant's batch. It notes in a how long they ran.
func (r *release) write(ctx context.Context, a *attempt, answer *chat.Answer, show func(chat.Delta) error) (chat.Summary, error) {
	v := r.chats[a.variant]
	member, err := v.batch.Join(ctx, schedule.Job{Deadline: a.job.Deadline, Variant: r.skipped + a.variant})
	if err != nil {
		return chat.Summary{}, err
	}
	defer member.Leave()
	moves := 0
	take := func(ctx context.Context, step chat.Step) (chat.Outcome, error) {
		timed, err := member.Step(ctx, step)
		a.took += timed.took
		a.own += timed.own
		timed.Moved = timed.moves != moves
		moves = timed.moves
		return timed.Outcome, err
	}
	return answer.Generate(ctx, v.slots, take, show)
}

// awaitAnswers gives the variants before first a while to finish their answers, which unloading would break off.
func (r *release) awaitAnswers(ctx context.Context, first int) {
	ctx, stop := context.WithTimeout(ctx, unloadPatience)
	defer stop()
	for _, s := range r.chats[:min(first, len(r.chats))] {
		s.batch.AwaitIdle(ctx)
	}
}
