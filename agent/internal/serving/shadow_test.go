package serving

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"edged/agent/internal/testmodel"
)

// keepCalling sends a new number each millisecond, and requires the answers of a model that doubles it.
func (f *fixture) keepCalling() (stop func()) {
	ctx, cancel := context.WithCancel(f.t.Context())
	var calling sync.WaitGroup
	calling.Go(func() {
		for x := float32(1); ctx.Err() == nil; x++ {
			f.expect(f.lease(), testmodel.Vector(x), "1a", 2*x)
			time.Sleep(time.Millisecond)
		}
	})
	for f.Models()[0].Requests < 20 {
		time.Sleep(time.Millisecond)
	}
	return func() {
		cancel()
		calling.Wait()
	}
}

func (f *fixture) shadowOf(model string) Shadow {
	return Shadow{Source: f.source("version = '2'", model), Begins: func() {},
		Temperature: func() (_, _ float64, known bool) { return 0, 0, false },
		Overdue:     func(elapsed time.Duration, _ bool) bool { return elapsed > time.Minute }}
}

func TestShadowRunsJudgeTensorsAndLeaveCallersTheirAnswers(t *testing.T) {
	for want, model := range map[string]string{
		"it gave empty answers":          testmodel.Binary("Sub", 1),
		"it repeated its last answer":    testmodel.Binary("Div", 1),
		"it refuses its callers' inputs": testmodel.Binary("Add", 2),
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.serve("version = '1'", doubles)
			defer f.keepCalling()()
			verdict, _, err := f.RunShadow(t.Context(), f.shadowOf(model))
			if err != nil || !strings.Contains(verdict.Harm, want) {
				t.Errorf("got %+v, %v", verdict, err)
			}
		})
	}
}

func TestShadowRunsKeepWithinTheBudgets(t *testing.T) {
	f := newFixture(t)
	var short, hot atomic.Bool
	f.Memory = func() (available, total uint64, _ error) {
		if short.Load() {
			return 1 << 20, 1 << 30, nil
		}
		return 1 << 30, 1 << 30, nil
	}
	f.serve("version = '1'", doubles)
	s := f.shadowOf(square)
	s.Temperature = func() (celsius, limitC float64, known bool) { return 77, 80, hot.Load() }
	check := func(what string, onBegin func(), want error) {
		t.Helper()
		began := false
		s.Begins = func() {
			began = true
			if onBegin != nil {
				onBegin()
			}
		}
		verdict, _, err := f.RunShadow(t.Context(), s)
		if !errors.Is(err, want) || verdict.Settled() || began != (onBegin != nil) {
			t.Errorf("%s: it began: %v, and ended with %+v, %v", what, began, verdict, err)
		}
	}
	check("no callers", nil, errNoCallers)

	defer f.keepCalling()()
	check("memory runs short", func() { short.Store(true) }, syscall.ENOMEM)
	check("memory is short", nil, syscall.ENOMEM)
	short.Store(false)
	check("the board heats", func() { hot.Store(true) }, errNoHeadroom)
	check("the board is hot", nil, errNoHeadroom)
}
