package health

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"edged/client"
	"edged/internal/protocol/problem"
)

func wantCodes(t *testing.T, list []problem.Problem, want string) {
	t.Helper()
	var codes []string
	for _, p := range list {
		codes = append(codes, p.Code)
	}
	if got := strings.Join(codes, " "); got != want {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestAProblemKeepsItsStartAndIsLoggedOnlyWhenItIsNews(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		list := NewList(slog.New(slog.NewTextHandler(&log, nil)))
		began := time.Now()
		for _, text := range []string{"line 1", "line 1", "line 2"} {
			list.Set(problem.Config, "f", errors.New(text))
			time.Sleep(time.Minute)
		}
		got := list.Due()[0]
		if !got.Since.Equal(began) || got.Text != "line 2" || strings.Count(log.String(), "problem=config") != 2 {
			t.Errorf("got %+v, and the log\n%s", got, &log)
		}

		list.Set(problem.Config, "f", nil)
		wantCodes(t, list.All(), "")
		list.Set(problem.Config, "f", errors.New("line 2"))
		if again := list.Due()[0]; !again.Since.Equal(time.Now()) {
			t.Errorf("a problem that came back began at %s", again.Since)
		}
	})
}

func TestWhatComesAndGoesShowsOnlyOnceItLasts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		list := NewList(slog.New(slog.DiscardHandler))
		list.Set(problem.Port, "", errors.New("taken"))
		steppedDown := []problem.Problem{problem.New(problem.Fallback, "m", "m stepped down")}
		for range 10 {
			list.Observe(steppedDown)
			time.Sleep(4 * time.Second)
			wantCodes(t, list.Due(), "port")
			wantCodes(t, list.All(), "fallback port")
			list.Observe(nil)
		}
		for range 2 {
			list.Observe(steppedDown)
			time.Sleep(4 * time.Second)
		}
		wantCodes(t, list.Due(), "fallback port")
		list.Observe(nil)
		wantCodes(t, list.All(), "port")
	})
}

func TestAModelsStateNamesItsProblem(t *testing.T) {
	wantCodes(t, OfModels([]client.Model{
		{Name: "well", Ready: true, Variant: "a", Pinned: "a"},
		{Name: "down", Problem: "no worker is running"},
		{Name: "moved", Ready: true, Problem: "on the CPU"},
		{Name: "astray", Ready: true, Variant: "b", Pinned: "a"},
	}), "worker backend pin")
}
