// Package sequence keeps a recurrent model's state between one caller's requests.
//
// The state lies in the daemon and goes to the worker with each request, so a worker can die or be replaced at no loss.
package sequence

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"edged/engine"
)

// The device's limits. One process may take a quarter of each.
const (
	MaxSequences = 1024
	MaxBytes     = 64 << 20
	processShare = 4
	// maxRemembered of the latest losses keep their causes.
	maxRemembered = 1024
)

var (
	// ErrLost is matched when a request goes on with a sequence whose state the device does not hold.
	ErrLost = errors.New("the sequence is lost")
	// ErrFull is matched when there is no room for one more sequence's state.
	ErrFull = errors.New("too many sequences")
)

// Caller is who owns a sequence. Process is zero where the kernel does not say.
type Caller struct{ User, Process int }

// Request is one request's place in a sequence.
type Request struct {
	Caller
	Model, ID  string
	Start, End bool
}

// State is what a sequence holds between requests.
type State struct {
	Tensors []engine.Tensor // which nobody changes
	// Release and Variant made the tensors, which mean nothing to another.
	Release string
	Variant int
	Idle    time.Duration // after which it is dropped
}

func (s *State) bytes() (size int) {
	for _, t := range s.Tensors {
		size += len(t.Data)
	}
	return size
}

type key struct {
	user      int
	model, id string
}

type sequence struct {
	key
	process int
	turn    chan struct{} // holds a token while a request has its turn

	// The rest are under Table.mu.
	requests int    // that have or await their turn
	state    *State // nil before the first answer, and once it has ended or is lost
	staged   *State // that of an answer on its way
	loss     string // why it is lost, if it is
	used     time.Time
	timer    *time.Timer
}

// Table holds a device's sequences. The zero value is ready.
type Table struct {
	mu sync.Mutex
	// Processes of one user may choose the same ID, and each then has a sequence of its own.
	byKey map[key][]*sequence
	lost  []*sequence // oldest first
}

// Begin waits until the earlier requests of the sequence are over. The caller must close the step.
func (t *Table) Begin(ctx context.Context, r Request) (*Step, error) {
	s := t.join(r)
	select {
	case s.turn <- struct{}{}:
	case <-ctx.Done():
		t.leave(s)
		return nil, context.Cause(ctx)
	}
	t.mu.Lock()
	step := &Step{table: t, sequence: s, request: r}
	if !r.Start {
		step.From = s.state
	}
	loss := s.loss
	t.mu.Unlock()
	if r.Start || step.From != nil {
		return step, nil
	}
	step.Close()
	if loss == "" {
		loss = "this process has not started it, or it has ended, or edged has restarted"
	}
	return nil, lostError(r, loss)
}

func lostError(r Request, cause string) error {
	return fmt.Errorf("%w: %s holds no state for sequence_id %s, since %s: begin again with sequence_start", ErrLost, r.Model, r.ID, cause)
}

// join finds the process's own sequence, or else one whose process has exited, as each curl of a script does.
func (t *Table) join(r Request) *sequence {
	t.mu.Lock()
	defer t.mu.Unlock()
	k := key{r.User, r.Model, r.ID}
	namesakes := t.byKey[k]
	at := slices.IndexFunc(namesakes, func(s *sequence) bool { return s.process == r.Process })
	if at < 0 {
		at = slices.IndexFunc(namesakes, func(s *sequence) bool { return hasExited(s.process) })
	}
	if at < 0 {
		if t.byKey == nil {
			t.byKey = map[key][]*sequence{}
		}
		at = len(namesakes)
		t.byKey[k] = append(namesakes, &sequence{key: k, turn: make(chan struct{}, 1)})
	}
	s := t.byKey[k][at]
	s.process = r.Process
	s.requests++
	return s
}

func hasExited(process int) bool { return process > 0 && errors.Is(unix.Kill(process, 0), unix.ESRCH) }

func (t *Table) leave(s *sequence) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s.requests--
	s.used = time.Now()
	switch {
	case s.state == nil:
		t.forgetIfSpent(s)
	case s.timer == nil:
		s.timer = time.AfterFunc(s.state.Idle, func() { t.expire(s) })
	default:
		s.timer.Reset(s.state.Idle)
	}
}

func (t *Table) expire(s *sequence) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s.requests == 0 && s.state != nil && time.Since(s.used) >= s.state.Idle {
		t.lose(s, fmt.Sprintf("it was idle for longer than the release's sequence_idle of %s", s.state.Idle))
	}
}

// lose needs the lock.
func (t *Table) lose(s *sequence, cause string) {
	s.state = nil
	s.loss = cause
	t.lost = append(t.lost, s)
	if len(t.lost) > maxRemembered {
		oldest := t.lost[0]
		t.lost = slices.Delete(t.lost, 0, 1)
		oldest.loss = ""
		t.forgetIfSpent(oldest)
	}
}

// forgetIfSpent needs the lock.
func (t *Table) forgetIfSpent(s *sequence) {
	if s.requests > 0 || s.state != nil || s.loss != "" {
		return
	}
	if s.timer != nil {
		s.timer.Stop()
	}
	t.byKey[s.key] = slices.DeleteFunc(t.byKey[s.key], func(other *sequence) bool { return other == s })
	if len(t.byKey[s.key]) == 0 {
		delete(t.byKey, s.key)
	}
}

// admit makes sure that the device and the process have room for s to hold so many bytes. It needs the lock.
func (t *Table) admit(s *sequence, bytes int) error {
	type usage struct{ count, bytes int }
	device := usage{1, bytes}
	process := device
	for _, namesakes := range t.byKey {
		for _, other := range namesakes {
			held := other.staged
			if held == nil {
				held = other.state
			}
			if other == s || held == nil {
				continue
			}
			device = usage{device.count + 1, device.bytes + held.bytes()}
			if other.user == s.user && other.process == s.process {
				process = usage{process.count + 1, process.bytes + held.bytes()}
			}
		}
	}
	const remedy = "end those that are over with sequence_end, or wait for them to expire"
	if process.count > MaxSequences/processShare || process.bytes > MaxBytes/processShare {
		return fmt.Errorf("%w: one process may hold %d, with %d MiB of state in all: %s", ErrFull, MaxSequences/processShare, MaxBytes/processShare>>20, remedy)
	}
	if device.count > MaxSequences || device.bytes > MaxBytes {
		return fmt.Errorf("%w: the device holds %d, with %d MiB of state in all: %s", ErrFull, MaxSequences, MaxBytes>>20, remedy)
	}
	return nil
}
