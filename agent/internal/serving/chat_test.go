package serving

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"edged/agent/governor"
	"edged/agent/internal/schedule"
	"edged/agent/internal/testmodel"
	"edged/agent/internal/worker"
	"edged/internal/testenv"
	"edged/task/chat"
	"edged/task/text/sample"
)

func (f *fixture) serveStories(settings ...string) {
	model, err := os.ReadFile(testenv.Shared(f.t, "models/stories260K.gguf"))
	dir := f.t.TempDir()
	testmodel.Write(f.t, dir+"/m.gguf", string(model))
	testmodel.Write(f.t, dir+"/model.toml", "name = 'm'\nversion = '1'\n"+strings.Join(settings, "\n")+"\n[[variant]]\nname = 'a'\nfile = 'm.gguf'\n[[variant]]\nname = 'b'\nfile = 'm.gguf'")
	if err == nil {
		err = f.Activate(f.t.Context(), Source{Dir: dir}, nil)
	}
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) pace(duty float64, variant int) {
	f.Steer(func([]governor.Load) governor.Decision {
		return governor.Decision{Duty: duty, Models: []governor.Choice{{Variant: variant}}}
	})
}

func TestHeatPacesTokensAndChangesVariantOnlyBetweenAnswers(t *testing.T) {
	f := newFixture(t)
	f.serveStories()
	request := chat.Request{Prompt: "Once upon a time", MaxTokens: 20}
	f.pace(1e-9, 0) // the first step leaves a debt of days
	tokens, began, ended := 0, make(chan struct{}), make(chan Origin)
	begin := sync.OnceFunc(func() { close(began) })
	lease, next := f.lease(), f.lease()
	defer lease.Done()
	defer next.Done()
	go func() {
		summary, origin, err := lease.Generate(t.Context(), request, func(Origin, chat.Delta) error { begin(); return nil })
		if tokens = summary.AnswerTokens; err != nil {
			t.Error(err)
			begin()
		}
		ended <- origin
	}()
	<-began
	brief, stop := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer stop()
	if lease.release.awaitAnswers(brief, 1); brief.Err() == nil {
		t.Error("the answer ran on, or would have been unloaded")
	}
	f.pace(1, 1)
	if origin := <-ended; origin.Variant != "a" || tokens != 20 {
		t.Errorf("got %d tokens from %+v", tokens, origin)
	}
	if _, origin, err := next.Generate(t.Context(), request, func(Origin, chat.Delta) error { return nil }); origin.Variant != "b" || err != nil {
		t.Errorf("got %+v, %v", origin, err)
	}
}

func TestAPinnedVariantIsNeverAnsweredByAnother(t *testing.T) {
	f := newFixture(t)
	f.serveStories()
	ask := func() (Origin, error) {
		lease := f.lease()
		defer lease.Done()
		lease.release.chats[1].Context = 4
		_, origin, err := lease.Generate(t.Context(), chat.Request{Prompt: "Once upon a time", MaxTokens: 1}, func(Origin, chat.Delta) error { return nil })
		return origin, err
	}
	f.pace(1, 1)
	if origin, err := ask(); origin.Variant != "a" || err != nil {
		t.Errorf("with no pin: got %+v, %v", origin, err)
	}
	if err := f.Pin("m", "b"); err != nil {
		t.Fatal(err)
	}
	if origin, err := ask(); !errors.Is(err, chat.ErrTooLong) {
		t.Errorf("got %+v, %v", origin, err)
	}
}

func TestPromptsAreSlicedToFitAnotherModelsBudget(t *testing.T) {
	f := newFixture(t)
	f.serve("version = '1'\nlatency_budget = '40ms'", testmodel.Binary("Add", 1))
	if got := f.promptSlice(); got != 10*time.Millisecond {
		t.Errorf("got %s", got)
	}
}

// counting notes the most steps that a run has had.
type counting struct {
	worker.Worker
	widest *int
}

func (w counting) Run(ctx context.Context, call worker.Call) (worker.Result, error) {
	*w.widest = max(*w.widest, len(call.Steps))
	return w.Worker.Run(ctx, call)
}

func TestAnswersAtOnceAreBatchedAndEqualThoseAlone(t *testing.T) {
	f, widest := newFixture(t), 0
	f.changed = func() {}
	f.start = func(ctx context.Context, spec worker.Spec) (worker.Worker, error) {
		w, err := worker.InProcess(ctx, spec)
		return counting{w, &widest}, err
	}
	f.serveStories()
	say := func(request chat.Request) (text string) {
		lease := f.lease()
		defer lease.Done()
		_, _, err := lease.Generate(t.Context(), request, func(_ Origin, d chat.Delta) error {
			text += d.Text
			return nil
		})
		if err != nil || text == "" {
			t.Errorf("got %q, %v", text, err)
		}
		return text
	}
	requests := []chat.Request{
		{Prompt: "Once upon a time", MaxTokens: 20},
		{Prompt: strings.Repeat("Tom had a red ball. ", 5), MaxTokens: 20},
		{Prompt: "One day", MaxTokens: 20, Sampling: sample.Settings{Temperature: 1, Seed: 7}},
		{Prompt: "One day", MaxTokens: 20, Sampling: sample.Settings{Temperature: 1, TopK: 9, Seed: 7}},
	}
	var alone []string
	for _, request := range requests {
		alone = append(alone, say(request))
	}
	var callers sync.WaitGroup
	// While this has the turn, the answers gather.
	_ = f.release("m").scheduler.Do(t.Context(), schedule.Job{}, func(schedule.Turn) {
		for i, request := range requests {
			callers.Go(func() {
				if got := say(request); got != alone[i] {
					t.Errorf("got %q, but alone %q", got, alone[i])
				}
			})
		}
		for arrived := -len(alone); arrived < len(requests); time.Sleep(time.Millisecond) {
			arrived += f.release("m").takeLoad("").Arrived
		}
	})
	callers.Wait()
	if widest != 2 {
		t.Errorf("%d answers shared a step", widest)
	}
}
