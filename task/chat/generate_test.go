package chat

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"edged/engine"
	"edged/task/text/ordered"
)

// bench writes answers on the real engine, whose steps a test can watch.
type bench struct {
	t      *testing.T
	model  *Model
	runner *Runner
	slots  *Slots
	before func()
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
	return &bench{t: t, model: model, runner: runner, slots: NewSlots(f.Slots), before: func() {}}
}

func (b *bench) take(_ context.Context, step Step) (Outcome, error) {
	b.before()
	outcomes, err := b.runner.Advance(time.Nanosecond, []Step{step})
	if err != nil {
		return Outcome{}, err
	}
	return outcomes[0], nil
}

func (b *bench) say(ctx context.Context, r Request) (text string, _ Summary, _ error) {
	answer, err := b.model.Prepare(ctx, r)
	if err != nil {
		return "", Summary{}, err
	}
	summary, err := answer.Generate(ctx, b.slots, b.take, func(d Delta) error { text += d.Text; return nil })
	return text, summary, err
}

func (b *bench) must(r Request) (string, Summary) {
	text, summary, err := b.say(b.t.Context(), r)
	if err != nil || text == "" {
		b.t.Errorf("got %q, %v", text, err)
	}
	return text, summary
}

var once = Request{Prompt: "Once upon a time", MaxTokens: 20}

func TestConversationsKeepTheirSlotsAndPromptsComeInSlices(t *testing.T) {
	b := newBench(t)
	steps := 0
	b.before = func() { steps++ }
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
		b.before = func() {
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
	b.before = func() {
		if steps++; steps == 3 {
			hangUp()
		}
	}
	if _, _, err := b.say(ctx, once); !errors.Is(err, context.Canceled) || steps != 3 || b.slots.slots[0].busy {
		t.Errorf("got %v after %d steps", err, steps)
	}
}

func TestALargeGrammarIsCompiledAgainOnceItsPromptIsRead(t *testing.T) {
	b := newBench(t)
	var names []any
	for i := range 5000 {
		names = append(names, fmt.Sprint("name", i))
	}
	request := Request{Prompt: "One day", MaxTokens: 20, Schema: ordered.Of("enum", names)}
	answer, err := b.model.Prepare(t.Context(), request)
	if err != nil || answer.reader.constraint != nil {
		t.Fatalf("a large grammar must not be kept in the queue: %v", err)
	}
	if text, summary := b.must(request); !strings.HasPrefix(text, `"name`) || summary.Finish != Stopped {
		t.Errorf("got %q, %+v", text, summary)
	}
}

func TestPreparingStopsWhenTheCallerLeaves(t *testing.T) {
	m := newBench(t).model
	ctx, hangUp := context.WithCancel(t.Context())
	hangUp()
	if _, err := m.Prepare(ctx, once); !errors.Is(err, context.Canceled) || errors.Is(err, engine.ErrInput) {
		t.Errorf("got %v", err)
	}
	if _, err := m.template.converse(ctx, &Request{Messages: hello}); !errors.Is(err, context.Canceled) {
		t.Errorf("in the template: got %v", err)
	}
}
