package chat

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"edged/engine"
	"edged/task/text/ordered"
	"edged/task/text/sample"
)

// bench is a Batch on the real engine, whose steps a test can watch.
type bench struct {
	*Batch
	t      *testing.T
	model  *Model
	runner *Runner
	before func([]step)
}

func newBench(t *testing.T) *bench {
	f := stories(t)
	model, err := Load(f)
	if err != nil {
		t.Fatal(err)
	}
	runner, err := Open(f.Path(), engine.Options{Backend: "cpu"}, f.Chat)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(runner.Close)
	b := &bench{t: t, model: model, runner: runner, before: func([]step) {}}
	b.Batch = NewBatch(f.Slots, func(_ context.Context, inputs []engine.Tensor) ([]engine.Tensor, time.Duration, error) {
		_, steps := unpackSteps(inputs)
		b.before(steps)
		outputs, err := runner.Run(inputs)
		return outputs, 0, err
	}, func() time.Duration { return time.Nanosecond })
	return b
}

func (b *bench) say(ctx context.Context, r Request) (text string, _ Summary, _ error) {
	answer, err := b.model.Prepare(ctx, r)
	if err != nil {
		return "", Summary{}, err
	}
	summary, err := b.Generate(ctx, answer, func(d Delta) error { text += d.Text; return nil })
	return text, summary, err
}

func (b *bench) must(r Request) (string, Summary) {
	text, summary, err := b.say(b.t.Context(), r)
	if err != nil || text == "" {
		b.t.Errorf("got %q, %v", text, err)
	}
	return text, summary
}

func (b *bench) queued() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.waiting) + len(b.active)
}

var once = Request{Prompt: "Once upon a time", MaxTokens: 20}

func TestAnswersAtOnceAreBatchedAndEqualThoseAlone(t *testing.T) {
	requests := []Request{once, {Prompt: strings.Repeat("Tom had a red ball. ", 5), MaxTokens: 20},
		{Prompt: "One day", MaxTokens: 20, Sampling: sample.Settings{Temperature: 1, Seed: 7}},
		{Prompt: "One day", MaxTokens: 20, Sampling: sample.Settings{Temperature: 1, TopK: 9, Seed: 7}}}
	b, widest := newBench(t), 0
	wait := sync.OnceFunc(func() {
		for b.queued() < len(requests) {
			time.Sleep(time.Millisecond)
		}
	})
	b.before = func(steps []step) { wait(); widest = max(widest, len(steps)) }
	var callers sync.WaitGroup
	for _, r := range requests {
		want, _ := newBench(t).must(r)
		callers.Go(func() {
			if got, _ := b.must(r); got != want {
				t.Errorf("got %q, but alone %q", got, want)
			}
		})
	}
	if callers.Wait(); widest != 2 {
		t.Errorf("%d answers shared a step", widest)
	}
}

func TestConversationsKeepTheirSlotsAndPromptsComeInSlices(t *testing.T) {
	b := newBench(t)
	steps := 0
	b.before = func([]step) { steps++ }
	long := Request{Prompt: strings.Repeat("Tom had a red ball. ", 8), MaxTokens: 1}
	if _, s := b.must(long); s.CachedTokens != 0 || steps < s.PromptTokens/leastSlice-1 {
		t.Errorf("%+v took %d steps", s, steps)
	}
	text, first := b.must(once)
	if _, s := b.must(long); s.CachedTokens != s.PromptTokens-1 {
		t.Errorf("got %+v", s)
	}
	next := Request{Prompt: once.Prompt + text + " Then", MaxTokens: 20}
	want, _ := newBench(t).must(next)
	if got, s := b.must(next); got != want || s.CachedTokens < first.PromptTokens+15 {
		t.Errorf("got %q and %+v, want %q", got, s, want)
	}
}

func TestAnAnswerOutlivesItsCacheButNotForEver(t *testing.T) {
	b := newBench(t)
	want, _ := b.must(once)
	loseEvery := func(period int) {
		count := 0
		b.before = func([]step) {
			if count++; count%period == 0 {
				clear(b.runner.held)
			}
		}
	}
	loseEvery(10)
	if got, _ := b.must(once); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	loseEvery(2)
	if _, _, err := b.say(t.Context(), once); !errors.Is(err, ErrKeepsFailing) {
		t.Errorf("got %v", err)
	}
}

func TestAHangUpStopsTheWork(t *testing.T) {
	b, steps := newBench(t), 0
	ctx, hangUp := context.WithCancel(t.Context())
	b.before = func([]step) {
		if steps++; steps == 3 {
			hangUp()
		}
	}
	if _, _, err := b.say(ctx, once); !errors.Is(err, context.Canceled) || steps != 3 || b.queued() != 0 {
		t.Errorf("got %v after %d steps", err, steps)
	}
}

// stalling is a context whose check can wait, which stands in for a costly grammar.
type stalling struct {
	context.Context
	stall func()
}

func (s stalling) Err() error {
	s.stall()
	return s.Context.Err()
}

func TestACostlyGrammarDelaysNoOtherAnswer(t *testing.T) {
	b := newBench(t)
	var names []any
	for i := range 5000 {
		names = append(names, fmt.Sprint("name", i))
	}
	answer, err := b.model.Prepare(t.Context(), Request{Prompt: "One day", MaxTokens: 20, Schema: ordered.Of("enum", names)})
	if err != nil || answer.reader.constraint != nil {
		t.Fatalf("a large grammar must not be kept in the queue: %v", err)
	}
	stalled, resume := make(chan struct{}), make(chan struct{})
	j := &job{Answer: answer, wake: make(chan struct{}, 1)}
	j.ctx = stalling{t.Context(), func() {
		if j.held == len(j.tokens) && j.reader.constraint == nil {
			select {
			case stalled <- struct{}{}:
				<-resume
			case <-resume:
			}
		}
	}}
	b.waiting = []*job{j}
	b.idle = make(chan struct{})
	go b.loop()
	<-stalled
	b.must(once)
	close(resume)
	b.AwaitIdle(t.Context())
	if !strings.HasPrefix(j.unread.Text, `"name`) || j.finish != Stopped {
		t.Errorf("got %q, %v", j.unread.Text, j.err)
	}
}

func TestPreparingStopsWhenTheCallerLeaves(t *testing.T) {
	m := newBench(t).model
	for range maxPreparing {
		m.preparing <- struct{}{}
	}
	ctx, hangUp := context.WithCancel(t.Context())
	hangUp()
	if _, err := m.Prepare(ctx, once); !errors.Is(err, context.Canceled) || errors.Is(err, engine.ErrInput) {
		t.Errorf("waiting its turn: got %v", err)
	}
	if _, err := m.template.converse(ctx, &Request{Messages: hello}); !errors.Is(err, context.Canceled) {
		t.Errorf("in the template: got %v", err)
	}
}
