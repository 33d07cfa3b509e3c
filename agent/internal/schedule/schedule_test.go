package schedule

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"edged/agent/governor"
)

func newScheduler() *Scheduler { return New(NewDevice(100), Config{Variants: 2, Preparing: 2}) }

func runFor(ctx context.Context, s *Scheduler, job Job, took time.Duration) (timing Timing, _ error) {
	err := s.Do(ctx, job, func(turn Turn) {
		timing = turn.Measure(func() { time.Sleep(took) })
	})
	return timing, err
}

func expectAtRest(t *testing.T, gates map[*gate]int) {
	t.Helper()
	for g, places := range gates {
		if g.free != places || len(g.queue.waiting) > 0 || g.timer != nil {
			t.Errorf("%d of %d places are free, %d jobs wait, and the timer is %v", g.free, places, len(g.queue.waiting), g.timer)
		}
	}
}

func TestAnUncontendedJobAllocatesNothing(t *testing.T) {
	s := newScheduler()
	ctx := t.Context()
	demand := Demand{Ladder: governor.Ladder{time.Millisecond}}
	runs := 0
	allocations := testing.AllocsPerRun(100, func() {
		if s.Enter() != nil || s.Prepare(ctx, Job{}) != nil {
			return
		}
		p := s.Admit(demand)
		_ = s.Do(ctx, Job{}, func(turn Turn) { turn.Measure(func() { runs++ }) })
		s.Finish(p)
		s.Prepared()
		s.Leave()
	})
	if allocations != 0 || runs != 101 {
		t.Errorf("%g allocations for each of %d runs", allocations, runs)
	}
}

func TestAFullReleaseRefusesAtOnce(t *testing.T) {
	s := newScheduler()
	for range MaxRequests {
		if err := s.Enter(); err != nil {
			t.Fatal(err)
		}
	}
	if err := s.Enter(); !errors.Is(err, ErrFull) {
		t.Errorf("got %v", err)
	}
	s.Leave()
	if err := s.Enter(); err != nil {
		t.Errorf("after one has left: %v", err)
	}
}

func TestNoTurnIsSharedOrLostWhileCallersComeAndGo(t *testing.T) {
	outcomes := map[error]int{}
	for seed := range uint64(50) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 4))
			s := newScheduler()
			var inside atomic.Int32
			var mu sync.Mutex
			var callers sync.WaitGroup
			for frame := range uint64(100) {
				time.Sleep(time.Duration(random.IntN(8)) * time.Millisecond)
				s.device.Steer(governor.Decision{Duty: []float64{0.3, 1, 1}[random.IntN(3)]})
				job := randomJob(random, time.Now())
				job.Stream = []string{"", "", "camera"}[random.IntN(3)]
				job.Frame = frame
				patience := time.Duration(1+random.IntN(100)) * time.Millisecond
				callers.Go(func() {
					ctx, stop := context.WithTimeout(t.Context(), patience)
					defer stop()
					began := time.Now()
					ran := false
					err := s.Do(ctx, job, func(turn Turn) {
						ran = true
						if inside.Add(1) > 1 {
							t.Errorf("seed %d: two jobs have the turn", seed)
						}
						turn.Measure(func() { time.Sleep(6 * time.Millisecond) })
						inside.Add(-1)
					})
					if ran != (err == nil) || !ran && time.Since(began) > patience {
						t.Errorf("seed %d: ran %t after %s of %s, with %v", seed, ran, time.Since(began), patience, err)
					}
					mu.Lock()
					defer mu.Unlock()
					outcomes[err]++
				})
			}
			callers.Wait()
			expectAtRest(t, map[*gate]int{s.worker: 1})
		})
	}
	if len(outcomes) != 3 || outcomes[nil] == 0 || outcomes[ErrSuperseded] == 0 || outcomes[context.DeadlineExceeded] == 0 {
		t.Errorf("the outcomes were %v", outcomes)
	}
}

func TestPacingKeepsRunsToTheDuty(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduler()
		restAfter := func(took time.Duration) time.Duration {
			_, _ = runFor(t.Context(), s, Job{Unpaced: true}, took)
			began := time.Now()
			_, _ = runFor(t.Context(), s, Job{}, 0)
			return time.Since(began).Round(time.Millisecond)
		}
		_, _ = runFor(t.Context(), s, Job{}, time.Second)
		s.device.Steer(governor.Decision{Duty: 0.25})
		for took, want := range map[time.Duration]time.Duration{0: 0, 500 * time.Millisecond: 1500 * time.Millisecond, time.Hour: longestRest} {
			if got := restAfter(took); got != want {
				t.Errorf("after a run of %s, rested %s, want %s", took, got, want)
			}
		}
		time.AfterFunc(time.Minute+time.Second, func() { s.device.Steer(governor.Decision{Duty: 1}) })
		if got := restAfter(time.Minute); got > time.Second+paceSlice {
			t.Errorf("rested %s, though the pacing ended after 1s", got)
		}
	})
}

func TestWorkAsideIsPacedButHoldsUpNoRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduler()
		s.device.Steer(governor.Decision{Duty: 0.5})
		began := time.Now()
		go func() { _ = s.Aside(t.Context(), Job{}, func() { time.Sleep(time.Second) }) }()
		synctest.Wait()
		_, err := runFor(t.Context(), s, Job{}, 0)
		if err != nil || time.Since(began) > 0 {
			t.Errorf("a request waited %s, and got %v", time.Since(began), err)
		}
		time.Sleep(time.Second)
		synctest.Wait()
		err = s.Aside(t.Context(), Job{}, func() {})
		if err != nil || time.Since(began).Round(time.Millisecond) != 2*time.Second {
			t.Errorf("the next began after %s, with %v", time.Since(began), err)
		}
	})
}

func TestARunIsCountedForItsVariantAndSharedWithOtherReleases(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduler()
		other := New(s.device, Config{Variants: 1})
		go func() { _, _ = runFor(t.Context(), other, Job{}, 2*time.Second) }()
		timing, err := runFor(t.Context(), s, Job{Variant: 1}, 3*time.Second)
		if err != nil || timing != (Timing{Took: 3 * time.Second, Alone: 2 * time.Second}) {
			t.Errorf("got %+v, %v", timing, err)
		}
		if busy := s.TakeBusy(); !slices.Equal(busy, []time.Duration{0, 3 * time.Second}) || s.TakeBusy()[1] != 0 {
			t.Errorf("the governor was shown %v", busy)
		}
	})
}

func TestPreparingIsBoundedAndGoesByDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduler()
		prepared := make(chan int, 4)
		for i, deadline := range []time.Time{{}, {}, {}, time.Now().Add(time.Millisecond)} {
			go func() {
				if s.Prepare(t.Context(), Job{Deadline: deadline}) == nil {
					prepared <- i
				}
			}()
			synctest.Wait()
		}
		if len(prepared) != 2 {
			t.Fatalf("%d prepare at once", len(prepared))
		}
		s.Prepared()
		if order := []int{<-prepared, <-prepared, <-prepared}; !slices.Equal(order, []int{0, 1, 3}) {
			t.Errorf("prepared in the order %v", order)
		}
	})
}

func TestAFloodOfImagesDelaysNoOtherRelease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		flooded := newScheduler()
		other := New(flooded.device, Config{})
		admit := func(s *Scheduler) error {
			ctx, stop := context.WithTimeout(t.Context(), time.Second)
			defer stop()
			_, err := s.AdmitPixels(ctx, 40)
			return err
		}
		first, second, others := admit(flooded), admit(flooded), admit(other)
		if first != nil || !errors.Is(second, context.DeadlineExceeded) || others != nil {
			t.Errorf("got %v, %v and %v", first, second, others)
		}
	})
}
