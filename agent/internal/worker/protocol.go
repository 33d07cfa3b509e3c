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
	Variant    int
	Inputs     []region
	FewThreads bool
	Unload     bool // the variants before this one, instead of running it
}

type reply struct {
	Heartbeat bool
	Variants  []Variant
	Outputs   []region
	Ran       Placement
	Failure   *failure
}

// failure carries an error between processes, with what errors.Is must still find.
type failure struct {
	Text                            string
	Input, Unsupported, OutOfMemory bool
}

func failed(err error) reply {
	return reply{Failure: &failure{err.Error(), errors.Is(err, engine.ErrInput), errors.Is(err, errors.ErrUnsupported), outOfMemory(err)}}
}

func (f *failure) Error() string { return f.Text }

func (f *failure) Is(target error) bool {
	return f.Input && target == engine.ErrInput || f.Unsupported && target == errors.ErrUnsupported || f.OutOfMemory && target == engine.ErrOutOfMemory
}
