package worker

import (
	"errors"
	"syscall"
	"time"

	"edged/agent/internal/schedule"
	"edged/engine"
	"edged/task/chat"
)

// The daemon sends a Spec and then requests, as gob on a socket pair. The worker
// answers each with heartbeats and one reply. While it loads, it may wait for one empty request, as leave to time a model. Both ends are the same binary.
const (
	controlFD = 3
	memoryFD  = 4
	intakeFD  = 5

	heartbeatEvery = 250 * time.Millisecond
)

type request struct {
	ID             uint64 // of a run, from 1
	Variant, Entry int
	Inputs         []region // or the tokens of each step
	Steps          []chat.Step
	Slice          time.Duration
	Carry          bool
	FewThreads     bool
	Unload         bool          // the variants before this one, instead of running it
	TrimIdle       time.Duration // if set, the variants unused for that long are trimmed, and none runs
	Tune           time.Duration // if set, as in Worker.Tune, and none runs
	Shrunk         bool          // the daemon has emptied the shared memory since the last run
}

type reply struct {
	Heartbeat bool
	Event     event // in a heartbeat
	Variants  []Variant
	Outputs   []region // or the logits of each outcome
	Outcomes  []chat.Outcome
	Ran       Placement
	Failure   *failure
	Size      int           // as in Result, and in a heartbeat as far as it is known
	Compiling time.Duration // as in Result, and in a heartbeat how much of the call the driver has spent compiling
	Stalled   time.Duration // in a heartbeat, how long it has compiled without finishing a kernel
	// StillCompiling says, after loading, that a compile which outlasted the timing's limit goes on.
	StillCompiling bool
	MayTrim        bool // there may be memory for TrimIdle to free
	MayTune        bool // as Worker.Tune returns
}

// event is a step in the timing of a model.
type event int

const (
	timingBegins event = iota + 1
	wantsQuiet
	quietEnds
)

// failure carries an error between processes, with what errors.Is must still find.
type failure struct {
	Text                            string
	Input, Unsupported, OutOfMemory bool
	Interrupted, NoDevice           bool
	NoRoom                          *schedule.NoRoom
}

func failed(err error) reply {
	f := &failure{
		Text:        err.Error(),
		Input:       errors.Is(err, engine.ErrInput),
		Unsupported: errors.Is(err, errors.ErrUnsupported),
		OutOfMemory: outOfMemory(err),
		NoDevice:    errors.Is(err, syscall.ENODEV),
		Interrupted: errors.Is(err, engine.ErrInterrupted),
	}
	f.NoRoom, _ = errors.AsType[*schedule.NoRoom](err)
	return reply{Failure: f}
}

func (f *failure) Error() string { return f.Text }

func (f *failure) Is(target error) bool {
	return f.Input && target == engine.ErrInput || f.Unsupported && target == errors.ErrUnsupported || f.OutOfMemory && target == engine.ErrOutOfMemory ||
		f.Interrupted && target == engine.ErrInterrupted
}

func (f *failure) Unwrap() error {
	if f.NoDevice {
		return syscall.ENODEV
	}
	if f.NoRoom == nil {
		return nil
	}
	return f.NoRoom
}
