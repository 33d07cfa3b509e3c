package worker

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"edged/engine"
)

// stopPatience is how long an overdue run has to show, by stopping when asked, that it is not hung.
const stopPatience = 5 * time.Second

// errTooLong ends a run that was making progress, but was so large that it passed its deadline.
var errTooLong = errors.New("it ran too long")

// running is the daemon's view of the run in progress.
type running struct {
	id       uint64
	caller   context.Context
	ordinary int // as in Entry
	size     int // as far as it is known yet
	lastSize int // of the entry's previous run
	overdue  bool
}

// heed decides, at a heartbeat, whether a run goes on. Its age leaves out compiling. An error means that the worker is hung.
func (p *process) heed(beat reply, age, deadline time.Duration) error {
	if beat.Compiling > 0 { // it has a new plan, and some drivers finish compiling only as a kernel first runs
		deadline = max(deadline, newShapeDeadline)
	}
	if run := p.running; run != nil {
		run.size = max(run.size, beat.Size)
		if run.size > run.lastSize { // the same shapes, with values that ask for more
			deadline = max(deadline, newShapeDeadline)
		}
		if age > deadline && run.ordinary > 0 && run.size > run.ordinary {
			run.overdue = true
			deadline += stopPatience
		}
		// A short run is left to finish, so that it is timed.
		if run.overdue || run.caller.Err() != nil && age+beat.Compiling >= heartbeatEvery {
			p.memory.askToStop(run.id)
		}
	}
	if age > deadline {
		return fmt.Errorf("%w (%w within %s)", errLost, errNoResult, deadline.Round(time.Second))
	}
	return nil
}

// whyStopped tells a run that was stopped for its length from one whose caller left.
func (run *running) whyStopped(err error, age time.Duration) error {
	if run.overdue && errors.Is(err, engine.ErrInterrupted) {
		return fmt.Errorf("%w, and was stopped after %s", errTooLong, age.Round(time.Second))
	}
	return err
}

// askToStop names a request in the header, since a worker that computes does not read its socket.
func (s *shared) askToStop(id uint64) {
	_, _ = s.file.WriteAt(binary.NativeEndian.AppendUint64(nil, id), 0) // otherwise the run goes on to its end
}

func (s *shared) askedToStop(id uint64) bool {
	var header [8]byte
	_, err := s.file.ReadAt(header[:], 0)
	return err == nil && binary.NativeEndian.Uint64(header[:]) == id
}

// overseer returns what a worker does at each heartbeat of a request. A step of a language model
// is never interrupted: it is short, and serves several callers.
func overseer(models *local, memory *shared, r request) func() (size int) {
	if r.ID == 0 {
		return nil
	}
	graph := models.variants[r.Variant][r.Entry].graph
	if graph == nil {
		return nil
	}
	return func() int {
		if memory.askedToStop(r.ID) {
			graph.Interrupt()
		}
		return graph.Size()
	}
}
