package serving

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"edged/agent/governor"
	"edged/agent/internal/schedule"
	"edged/agent/internal/worker"
	"edged/internal/backoff"
	"edged/internal/protocol/answers"
	releases "edged/release"
	"edged/release/manifest"
	"edged/release/shadow"
)

const (
	// shadowMarginC is how far under the limit shadow runs stop, so that their heat makes no model step down.
	shadowMarginC = 4
	// Even on an idle core, a run shares caches and memory with the callers'. So it rests for this many times as long, up to longestRest.
	restFactor, longestRest = 12, 2 * time.Second
)

// Why there are no shadow runs, or no more.
var (
	errNoCallers  = errors.New("the model has too few callers")
	errNoHeadroom = errors.New("the board has no heat or power to spare")
	errOtherTask  = errors.New("it has another task than the release that serves")
	errUnsettled  = errors.New("the inputs showed too little in the time allowed")
)

// Shadow asks for a release to be tried on the live inputs of the one that serves its model.
type Shadow struct {
	Source
	// Overdue says whether the runs must end. promising is as in shadow.Verdict.
	Overdue     func(elapsed time.Duration, promising bool) bool
	WorkerArgs  []string // as for worker.StartAside
	Temperature func() (celsius, limitC float64, known bool)
	// Begins is called if there are to be shadow runs.
	Begins func()
}

// RunShadow compares the two releases' answers until the verdict is settled. An error says why it is not.
//
// The new release runs in a process of its own, which also prepares its inputs, on one thread that every other
// goes ahead of. It stays off the GPU, which has no priorities. All that a caller pays for is the copying of its input.
func (r *Registry) RunShadow(ctx context.Context, s Shadow) (_ shadow.Verdict, runs int, _ error) {
	old := r.release(s.Name)
	if old == nil || !old.tempo.isSteady(time.Now()) {
		return shadow.Verdict{}, 0, errNoCallers
	}
	served := r.servedVariant(old)
	source, err := r.shadowSource(s.Source, old, served)
	if err == nil {
		err = r.mayShadow(s, old)
	}
	if err != nil {
		return shadow.Verdict{}, 0, err
	}
	s.Begins()

	began := time.Now()
	c := comparison{registry: r, old: old, variant: old.ladder.Variants[served].Name}
	c.tally.Usual = answers.Sum(old.answers.Recent())
	ctx, stop := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer stop(nil)
	watching.Go(func() {
		for backoff.Sleep(ctx, budgetPoll) {
			if err := r.mayShadow(s, old); err != nil {
				stop(err)
			}
			if s.Overdue(time.Since(began), c.promising.Load()) {
				stop(errUnsettled)
			}
		}
	})

	verdict, err := c.run(ctx, s.WorkerArgs, source)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		verdict = c.tally.Judge(old.Version, true)
	}
	if verdict.Settled() {
		err = nil
	}
	return verdict, c.tally.Runs, err
}

func (r *Registry) servedVariant(old *release) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	variant, _ := old.serving(r.pin(old.Name))
	return variant
}

// shadowSource leaves out all but the variant that would answer in the place of the served one.
func (r *Registry) shadowSource(source Source, old *release, served int) (shadowOrder, error) {
	m, err := releases.Load(source.Dir, source.Without)
	if err != nil {
		return shadowOrder{}, err
	}
	if m.Task != old.Task {
		return shadowOrder{}, errOtherTask
	}
	chosen := slices.IndexFunc(m.Variants, func(v manifest.Variant) bool { return v.Name == old.ladder.Variants[served].Name })
	if chosen < 0 || served == 0 {
		chosen = min(served, len(m.Variants)-1)
	}
	order := shadowOrder{Dir: source.Dir, Name: source.Name, Digest: source.Digest, Without: slices.Clone(source.Without), Lighter: chosen > 0}
	for i, v := range m.Variants {
		if i != chosen {
			order.Without = append(order.Without, v.Name)
		}
	}
	memory, err := memoryOf(source.Dir, m.Variants[chosen], m.Chat, worker.CPU)
	if err != nil {
		return shadowOrder{}, err
	}
	return order, r.CheckRoom(memory.Peak())
}

// mayShadow holds shadow runs to the budgets of heat, power and memory, and to the callers of one release.
func (r *Registry) mayShadow(s Shadow, old *release) error {
	current := r.release(s.Name)
	switch {
	case current == nil || current.record != old.record || !old.tempo.isSteady(time.Now()):
		return errNoCallers
	case r.isHot(Candidate{Temperature: s.Temperature}, shadowMarginC) || old.choice.Load().Cause == governor.Power:
		return errNoHeadroom
	case r.room() == 0:
		return errMemoryGone
	}
	return nil
}

// comparison is the shadow runs beside one variant of the release that serves.
type comparison struct {
	registry  *Registry
	old       *release
	variant   string
	tally     shadow.Tally
	promising atomic.Bool // as in the latest verdict
}

// run returns a settled verdict, or else an error.
func (c *comparison) run(ctx context.Context, args []string, order shadowOrder) (shadow.Verdict, error) {
	conn, end, err := worker.StartAside(args, ServeShadow)
	if err != nil {
		return shadow.Verdict{}, err
	}
	defer end()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	in, out := gob.NewDecoder(conn), gob.NewEncoder(conn)
	ask := func(message any) (answer shadow.Answer, err error) {
		if err := out.Encode(message); err != nil {
			return answer, err
		}
		err = in.Decode(&answer)
		return answer, err
	}
	if _, err := ask(order); err != nil { // the switch will try it in earnest, and say why
		return shadow.Verdict{}, fmt.Errorf("it did not load on the CPU: %w", err)
	}

	t := &tap{variant: c.variant, taken: make(chan replay, 1)}
	c.old.tap.Store(t)
	defer c.old.tap.Store(nil)
	scheduler := schedule.New(c.registry.device, schedule.Config{Variants: 1})
	for began := time.Now(); ; {
		t.wanted.Store(true)
		var taken replay
		select {
		case taken = <-t.taken:
		case <-ctx.Done():
			return shadow.Verdict{}, ctx.Err()
		}
		var answer shadow.Answer
		sent := time.Now()
		refusal := scheduler.Do(ctx, schedule.Job{Priority: schedule.Idle}, func(schedule.Turn) { answer, err = ask(taken) })
		if err := errors.Join(refusal, err); err != nil {
			return shadow.Verdict{}, err
		}
		c.tally.Add(taken.served, answer, sent.Sub(began))
		verdict := c.tally.Judge(c.old.Version, false)
		if verdict.Settled() {
			return verdict, nil
		}
		c.promising.Store(verdict.Promising)
		backoff.Sleep(ctx, min(max(restFactor*time.Since(sent), shadow.Spacing), longestRest))
	}
}
