package worker

import (
	"context"
	"encoding/gob"
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"edged/agent/internal/testmodel"
	"edged/engine"
)

// brokenGPU claims Vulkan and fails every run, which no real driver does on demand.
type brokenGPU struct{ Worker }

func (brokenGPU) Variants() []Variant {
	return []Variant{{Entries: []Entry{{Placement: Placement{Backend: Vulkan}}}}}
}

func (brokenGPU) Run(context.Context, Call) (Result, error) {
	return Result{}, errors.New("device lost")
}

func (brokenGPU) Tune(context.Context, time.Duration) (bool, error) { return false, nil }

func TestOnlyAutoFallsToTheCPU(t *testing.T) {
	for _, c := range []struct {
		backend     string
		failsToLoad bool
		answers     bool
	}{{Auto, false, true}, {Auto, true, true}, {Vulkan, false, false}} {
		start := func(ctx context.Context, spec Spec) (Worker, error) {
			w, err := InProcess(ctx, Spec{Dir: spec.Dir, Variants: spec.Variants, Backend: CPU})
			switch {
			case spec.Backend == CPU:
				return w, err
			case c.failsToLoad:
				return nil, errors.New("device lost")
			}
			return brokenGPU{w}, err
		}
		s, err := supervise(t, start, Spec{Variants: ladderOf(modelFile(t, testmodel.Binary("Add", 1))), Backend: c.backend}, quiet)
		if err != nil {
			t.Fatal(err)
		}
		result, err := s.ask(t.Context(), 0, []engine.Tensor{testmodel.Vector(1)}, false)
		if c.answers && (result.Backend != CPU || !strings.Contains(s.State().Problem, "device lost")) {
			t.Errorf("%+v: got %v on %q, with the state %+v", c, err, result.Backend, s.State())
		}
		if !c.answers && (!errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), "device lost")) {
			t.Errorf("%+v: got %v", c, err)
		}
		s.Close()
	}
}

func TestARequestOutlastsWorkersLostWhileLoading(t *testing.T) {
	starts := 0
	start := func(ctx context.Context, spec Spec) (Worker, error) {
		w, err := InProcess(ctx, spec)
		switch starts++; {
		case starts == 1:
			return brokenGPU{w}, err
		case starts <= 2+maxFailures:
			return nil, errLost
		}
		return w, err
	}
	s, err := supervise(t, start, Spec{Variants: ladderOf(modelFile(t, testmodel.Binary("Add", 1))), Backend: CPU}, quiet)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	expectAnswer(t, s, 0, 1, 3)
}

func TestHeartbeatsDoNotExcuseAHungRun(t *testing.T) {
	ours, theirs := net.Pipe()
	defer ours.Close()
	go func() {
		if gob.NewDecoder(theirs).Decode(&request{}) == nil {
			out := &replier{out: gob.NewEncoder(theirs)}
			go out.beat(t.Context())
			_ = out.answer(func() reply { <-t.Context().Done(); return reply{} })
		}
	}()
	p := &process{control: ours, in: gob.NewDecoder(ours), out: gob.NewEncoder(ours)}
	if _, err := p.call(t.Context(), request{}, time.Minute, time.Millisecond); !errors.Is(err, errLost) ||
		!strings.Contains(err.Error(), "no result") {
		t.Errorf("got %v", err)
	}
}
