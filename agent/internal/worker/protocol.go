package worker

import (
	"errors"
	"time"

	"edged/engine"
)

// The daemon sends a Spec and then requests, as gob on a socket pair. The worker
// answers each with heartbeats and one reply. Both ends are the same binary.
const (
	controlFD = 3
	memoryFD  = 4
	intakeFD  = 5

	heartbeatEvery = 250 * time.Millisecond
)

type request struct {
	ID         uint64 // of a run, from 1
	Variant    int
	Inputs     []region
	FewThreads bool
	Unload     bool          // the variants before this one, instead of running it
	TrimIdle   time.Duration // if set, the variants unused for that long are trimmed, and none runs
	Shrunk     bool          // the daemon has emptied the shared memory since the last run
}

type reply struct {
	Heartbeat bool
	Variants  []Variant
	Outputs   []region
	Ran       Placement
	Failure   *failure
	Size      int // as in Result, and in a heartbeat as far as it is known
	Compiling time.Duration
	MayTrim   bool // there may be memory for TrimIdle to free
}

// failure carries an error between processes, with what errors.Is must still find.
type failure struct {
	Text                            string
	Input, Unsupported, OutOfMemory bool
	Interrupted                     bool
	NoRoom                          *noRoom
}

func failed(err error) reply {
	f := &failure{
		Text:        err.Error(),
		Input:       errors.Is(err, engine.ErrInput),
		Unsupported: errors.Is(err, errors.ErrUnsupported),
		OutOfMemory: outOfMemory(err),
		Interrupted: errors.Is(err, engine.ErrInterrupted),
	}
	f.NoRoom, _ = errors.AsType[*noRoom](err)
	return reply{Failure: f}
}

func (f *failure) Error() string { return f.Text }

func (f *failure) Is(target error) bool {
	return f.Input && target == engine.ErrInput || f.Unsupported && target == errors.ErrUnsupported || f.OutOfMemory && target == engine.ErrOutOfMemory ||
		f.Interrupted && target == engine.ErrInterrupted
}

func (f *failure) Unwrap() error {
	if f.NoRoom == nil {
		return nil
	}
	return f.NoRoom
}
