package schedule

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// gatherPatience is how long a batch waits for the members of its last run to bring their next steps, as while
// an answer applies its grammar. One that takes longer sits out the next runs.
const gatherPatience = 20 * time.Millisecond

var (
	// errRan is the verdict on a step that ran with another's, and has its result.
	errRan = errors.New("the step has run")
	// errAgain is the verdict on a step whose run was given up for another member's sake.
	errAgain = errors.New("the step must be taken again")
)

// Batch runs the steps of several members as one, as a language model writes a token of each of its answers at once.
// Members come and go between runs. A run is one job in the scheduler's queue, at the place of its most urgent step.
type Batch[In, Out any] struct {
	scheduler *Scheduler
	run       func(context.Context, Turn, []In) ([]Out, error)
	seats     *gate
	round     round

	mu      sync.Mutex
	joined  uint64
	members int           // those that wait for a seat too
	idle    chan struct{} // nil without members
}

// round is what the queue knows of a batch. It is under the lock of the scheduler's worker gate.
type round struct {
	awaited []*seat // took part in the last run, and have yet to bring a step or leave
	until   time.Time
}

// seat is what the queue knows of a member. A nil one stands for a job that is in no batch.
type seat struct {
	round  *round
	member any
}

func (s *seat) arrive() {
	if s != nil {
		s.round.awaited = slices.DeleteFunc(s.round.awaited, func(other *seat) bool { return other == s })
	}
}

// gatheringFor is how much longer the seat's batch waits for its other members.
func (s *seat) gatheringFor(now time.Time) time.Duration {
	if s == nil || len(s.round.awaited) == 0 {
		return 0
	}
	return max(s.round.until.Sub(now), 0)
}

// NewBatch makes a batch of at most that many members. run gets their steps, the oldest member's first, and returns one result for each.
func NewBatch[In, Out any](s *Scheduler, members int, run func(context.Context, Turn, []In) ([]Out, error)) *Batch[In, Out] {
	return &Batch[In, Out]{scheduler: s, run: run, seats: newGate(members, s.budget, nil)}
}

// Member is one request's part in a Batch. It is for one goroutine.
type Member[In, Out any] struct {
	batch     *Batch[In, Out]
	job       Job
	seat      seat
	seniority uint64

	// The step in progress, which the member that runs it reads and answers.
	ctx context.Context
	in  In
	out Out
}

// Join waits for a seat. Unless it fails, the caller must Leave. job describes each of the member's steps.
func (b *Batch[In, Out]) Join(ctx context.Context, job Job) (*Member[In, Out], error) {
	m := &Member[In, Out]{batch: b, job: job, seniority: b.count()}
	m.seat = seat{round: &b.round, member: m}
	_, err := b.seats.enter(ctx, job, nil)
	if err != nil {
		b.discount()
		return nil, err
	}
	return m, nil
}

// Leave gives the seat to the next in line.
func (m *Member[In, Out]) Leave() {
	m.batch.scheduler.worker.change(m.seat.arrive)
	m.batch.seats.leave()
	m.batch.discount()
}

func (b *Batch[In, Out]) count() (seniority uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.members == 0 {
		b.idle = make(chan struct{})
	}
	b.members++
	b.joined++
	return b.joined
}

func (b *Batch[In, Out]) discount() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.members--
	if b.members == 0 {
		close(b.idle)
		b.idle = nil
	}
}

// AwaitIdle returns once the batch has no members, or ctx ends.
func (b *Batch[In, Out]) AwaitIdle(ctx context.Context) {
	b.mu.Lock()
	idle := b.idle
	b.mu.Unlock()
	if idle == nil {
		return
	}
	select {
	case <-idle:
	case <-ctx.Done():
	}
}

// Step runs one step, with those of the other members that wait. A run that fails does so for all of them.
func (m *Member[In, Out]) Step(ctx context.Context, in In) (out Out, err error) {
	m.ctx = ctx
	m.in = in
	for {
		var others []*entry
		others, err = m.batch.scheduler.worker.enter(ctx, m.job, &m.seat)
		if err == nil {
			err = m.lead(others)
		}
		switch {
		case errors.Is(err, errRan):
			return m.out, nil
		case !errors.Is(err, errAgain):
			return out, err
		}
	}
}

// lead has the turn. It runs its own step and the others', and returns the verdict that they all get.
func (m *Member[In, Out]) lead(others []*entry) (outcome error) {
	b := m.batch
	members := []*Member[In, Out]{m}
	for _, e := range others {
		members = append(members, e.seat.member.(*Member[In, Out]))
	}
	slices.SortFunc(members, func(a, b *Member[In, Out]) int { return cmp.Compare(a.seniority, b.seniority) })

	// The HTTP server outlives a panic, which must not keep the turn or the others.
	outcome = errAgain
	defer func() {
		b.endRun(members)
		for _, e := range others {
			e.verdict <- verdict{err: outcome}
		}
	}()
	return b.runSteps(Turn{b.scheduler, m.job.Variant}, members)
}

// endRun gives the turn back, and has the next run wait for these members.
func (b *Batch[In, Out]) endRun(members []*Member[In, Out]) {
	turn := b.scheduler.worker
	turn.change(func() {
		turn.free++
		b.round.until = time.Now().Add(gatherPatience)
		b.round.awaited = b.round.awaited[:0]
		for _, member := range members {
			b.round.awaited = append(b.round.awaited, &member.seat)
		}
	})
}

func (b *Batch[In, Out]) runSteps(turn Turn, members []*Member[In, Out]) error {
	// A run that waits, as for a new worker, must not keep a member whose caller has left.
	ctx := members[0].ctx
	if len(members) > 1 {
		var stop context.CancelFunc
		ctx, stop = context.WithCancel(context.Background())
		defer stop()
		for _, m := range members {
			unwatch := context.AfterFunc(m.ctx, stop)
			defer unwatch()
		}
	}
	steps := make([]In, len(members))
	for i, m := range members {
		steps[i] = m.in
	}
	results, err := b.run(ctx, turn, steps)
	if err != nil && ctx.Err() != nil {
		return errAgain
	}
	if err != nil {
		return err
	}
	for i, m := range members {
		m.out = results[i]
	}
	return errRan
}
