package serving

import (
	"context"
	"errors"
	"os"
	"sync"
	"testing"
	"time"

	"edged/agent/governor"
	"edged/agent/internal/testmodel"
	"edged/internal/testenv"
	"edged/task/chat"
)

func (f *fixture) serveStories() {
	model, err := os.ReadFile(testenv.Shared(f.t, "models/stories260K.gguf"))
	dir := f.t.TempDir()
	testmodel.Write(f.t, dir+"/m.gguf", string(model))
	testmodel.Write(f.t, dir+"/model.toml", "name = 'm'\nversion = '1'\n[[variant]]\nname = 'a'\nfile = 'm.gguf'\n[[variant]]\nname = 'b'\nfile = 'm.gguf'")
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
		lease.release.speakers[1].Context = 4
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
