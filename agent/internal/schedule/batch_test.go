package schedule

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

const stepTime = 10 * time.Millisecond

// doubler is a batch that doubles numbers, and notes the steps of each run.
type doubler struct {
	*Batch[int, int]
	runs   [][]int
	before func(context.Context) error
}

func newDoubler(s *Scheduler, members int) *doubler {
	d := &doubler{before: func(context.Context) error { return nil }}
	d.Batch = NewBatch(s, members, func(ctx context.Context, turn Turn, steps []int) (results []int, _ error) {
		err := d.before(ctx)
		if err != nil {
			return nil, err
		}
		d.runs = append(d.runs, steps)
		turn.Measure(func() { time.Sleep(stepTime) })
		for _, n := range steps {
			results = append(results, 2*n)
		}
		return results, nil
	})
	return d
}

// count takes that many steps with the same number, and thinks after each.
func (d *doubler) count(ctx context.Context, n, steps int, think time.Duration) error {
	m, err := d.Join(ctx, Job{})
	if err != nil {
		return err
	}
	defer m.Leave()
	for range steps {
		got, err := m.Step(ctx, n)
		if err != nil {
			return err
		}
		if got != 2*n {
			return errors.New("got another member's result")
		}
		time.Sleep(think)
	}
	return nil
}

// start returns once the member waits or runs.
func (d *doubler) start(ctx context.Context, n, steps int, think time.Duration) <-chan error {
	outcome := make(chan error, 1)
	go func() { outcome <- d.count(ctx, n, steps, think) }()
	synctest.Wait()
	return outcome
}

func TestMembersJoinBetweenRunsAndWaitForASeatInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDoubler(newScheduler(), 2)
		d.start(t.Context(), 1, 3, 2*time.Millisecond)
		d.start(t.Context(), 2, 3, time.Millisecond)
		d.start(t.Context(), 3, 1, 5*time.Millisecond)
		d.start(t.Context(), 4, 1, 0)
		d.AwaitIdle(t.Context())
		order := slices.Concat(d.runs...)
		if !slices.EqualFunc(d.runs[:3], [][]int{{1}, {1, 2}, {1, 2}}, slices.Equal) || !slices.Equal(order[5:], []int{2, 3, 4}) {
			t.Errorf("the runs were %v", d.runs)
		}
	})
}

func TestASlowMemberDelaysTheOthersOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDoubler(newScheduler(), 2)
		began := time.Now()
		slow := d.start(t.Context(), 1, 2, time.Hour)
		err := d.count(t.Context(), 2, 10, 0)
		if took := time.Since(began); err != nil || took != 11*stepTime+gatherPatience {
			t.Errorf("ten steps took %s, with %v", took, err)
		}
		if err := <-slow; err != nil {
			t.Error(err)
		}
	})
}

func TestAHangUpDuringAnOutageEndsOnlyItsOwnStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for leaver := range 2 {
			d := newDoubler(newScheduler(), 2)
			var outcomes [2]<-chan error
			ctx, hangUp := context.WithCancel(t.Context())
			contexts := []context.Context{t.Context(), t.Context()}
			contexts[leaver] = ctx
			workerIsBack := time.After(time.Minute)
			d.before = func(ctx context.Context) error {
				select {
				case <-ctx.Done():
					return ctx.Err()
				case <-workerIsBack:
					return nil
				}
			}
			_ = d.scheduler.Do(t.Context(), Job{}, func(Turn) {
				for i := range outcomes {
					outcomes[i] = d.start(contexts[i], i+1, 1, 0)
				}
			})
			synctest.Wait()
			began := time.Now()
			hangUp()
			if err := <-outcomes[leaver]; !errors.Is(err, context.Canceled) || time.Since(began) > 0 {
				t.Errorf("member %d left after %s, with %v", leaver, time.Since(began), err)
			}
			if err := <-outcomes[1-leaver]; err != nil {
				t.Errorf("the other got %v", err)
			}
		}
	})
}

func TestEveryMemberGetsItsOwnResultsOrAReason(t *testing.T) {
	errLost := errors.New("lost")
	outcomes := map[error]int{}
	widest := 0
	for seed := range uint64(50) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 5))
			s := newScheduler()
			batches := []*doubler{newDoubler(s, 3), newDoubler(s, 3)}
			attempts := 0
			batches[0].before = func(context.Context) error {
				attempts++
				if attempts%15 == 0 {
					return errLost
				}
				return nil
			}
			var mu sync.Mutex
			var callers sync.WaitGroup
			for n := range 40 {
				time.Sleep(time.Duration(random.IntN(30)) * time.Millisecond)
				steps, think := 1+random.IntN(8), time.Duration(random.IntN(25))*time.Millisecond
				ctx, stop := context.WithTimeout(t.Context(), time.Duration(random.IntN(600))*time.Millisecond)
				callers.Go(func() {
					defer stop()
					err := batches[n%2].count(ctx, n, steps, think)
					mu.Lock()
					defer mu.Unlock()
					outcomes[err]++
				})
			}
			callers.Wait()
			for i, d := range batches {
				for _, run := range d.runs {
					widest = max(widest, len(run))
					if slices.ContainsFunc(run, func(n int) bool { return n%2 != i }) {
						t.Errorf("seed %d: batch %d ran %v", seed, i, run)
					}
				}
				expectAtRest(t, map[*gate]int{s.worker: 1, d.seats: 3})
			}
		})
	}
	if widest != 3 || len(outcomes) != 3 || outcomes[nil] == 0 || outcomes[errLost] == 0 || outcomes[context.DeadlineExceeded] == 0 {
		t.Errorf("the widest run had %d steps, and the outcomes were %v", widest, outcomes)
	}
}
