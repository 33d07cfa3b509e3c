// Package schedule decides when a release's work is done: what is admitted, in which order
// it runs, what runs together, and how long it rests for the governor. It knows nothing of
// models or workers. All work is done in the goroutine that brought it, since waking
// another would delay every request.
package schedule

import (
	"context"
	"errors"
	"sync"
	"time"
)

// MaxRequests bounds a release's requests in progress. Each has at most one job waiting, so it bounds the queues too.
const MaxRequests = 128

var (
	// ErrFull refuses a request beyond MaxRequests.
	ErrFull = errors.New("too many requests")
	// ErrSuperseded ends a job that was still waiting when a later frame of its stream arrived.
	ErrSuperseded = errors.New("a newer frame of the stream took its place")
)

// Priority says which of two waiting jobs goes first: always the higher. The zero value is a request's.
type Priority int

const (
	// Idle is for work that may never be done, such as tuning. It waits for as long as the governor paces.
	Idle Priority = iota - 1
	// Request is for work that a caller waits for.
	Request
	// Upkeep is for brief work that keeps the worker able to answer.
	Upkeep
)

// Job describes one piece of work.
type Job struct {
	Priority Priority
	// Deadline, if set, moves the job ahead of others of its priority that can afford to wait.
	// It does not end the wait: the job's context does.
	Deadline time.Time
	// Variant is the one that the job's runs are counted against.
	Variant int
	// Unpaced is for work that runs no model, and so need not rest for the governor.
	Unpaced bool
	// Stream, if set, names a source of which only the highest Frame is worth waiting for.
	Stream string
	Frame  uint64
}

// Config describes a release to its Scheduler.
type Config struct {
	Variants int
	// Budget is the release's latency budget, or zero.
	Budget time.Duration
	// Preparing is how many requests may be between Prepare and its end at once.
	Preparing int
}

// Scheduler orders the work of one release.
type Scheduler struct {
	device *Device
	budget time.Duration

	places    chan struct{}
	preparing *gate
	worker    *gate // has one place: the turn
	clock     clock

	mu           sync.Mutex
	backlog      time.Duration // of running that the admitted requests are expected to need
	refusedSince time.Time     // when deadlines began to be refused, with none admitted since
}

// New returns the scheduler for one of a device's releases. It needs no closing.
func New(device *Device, config Config) *Scheduler {
	s := &Scheduler{
		device:    device,
		budget:    config.Budget,
		places:    make(chan struct{}, MaxRequests),
		preparing: newGate(config.Preparing, config.Budget, nil),
		worker:    newGate(1, config.Budget, &device.pacer),
	}
	s.clock.busy = make([]time.Duration, config.Variants)
	return s
}

// Enter takes a place for one request, or returns ErrFull at once. Leave gives it back.
func (s *Scheduler) Enter() error {
	select {
	case s.places <- struct{}{}:
		return nil
	default:
		return ErrFull
	}
}

// Leave ends what Enter began.
func (s *Scheduler) Leave() { <-s.places }

// Prepare waits until the request may take memory for its input, as for a decoded image or a
// tokenized prompt. Unless it fails, the caller must call Prepared once that memory is free.
func (s *Scheduler) Prepare(ctx context.Context, job Job) error {
	_, err := s.preparing.enter(ctx, job, nil)
	return err
}

// Prepared ends what Prepare began.
func (s *Scheduler) Prepared() { s.preparing.leave() }

// Do waits for the job's turn, and then calls work, which has the worker to itself.
// If ctx ends first, or the job is superseded, work is never called.
func (s *Scheduler) Do(ctx context.Context, job Job, work func(Turn)) error {
	_, err := s.worker.enter(ctx, job, nil)
	if err != nil {
		return err
	}
	defer s.worker.leave()
	work(Turn{s, job.Variant})
	return nil
}

// Aside is for work on a worker that does not serve yet, such as its self-tests. It needs no turn, and so holds up
// no request, but it heats the board as a run does. Unless the job is Unpaced, it first rests for the governor.
func (s *Scheduler) Aside(ctx context.Context, job Job, work func()) error {
	own := newGate(1, 0, &s.device.pacer)
	_, err := own.enter(ctx, job, nil)
	if err != nil {
		return err
	}
	s.device.measure(work)
	return nil
}
