package worker

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"edged/agent/internal/schedule"
	"edged/engine"
)

// ErrExcused is matched by a failure that is neither the caller's fault nor evidence against the release.
var ErrExcused = errors.New("no fault of the release")

// errNoResult goes with errLost when a run passes its deadline.
var errNoResult = errors.New("no result")

const (
	// A request of an untried size is given up once it has cost this many workers on one back end.
	maxOversizeLosses = 2
	// After this many such requests with no answer between them, their size is no longer an excuse.
	maxExcusedRequests = 3
)

// marked is an error that also matches some others, which its text does not mention.
type marked struct {
	error
	kinds []error
}

func mark(err error, kinds ...error) error { return marked{err, kinds} }

func (m marked) Unwrap() []error { return append([]error{m.error}, m.kinds...) }

func elementsIn(tensors []engine.Tensor) (elements int) {
	for _, t := range tensors {
		elements += len(t.Data) / max(t.Type.Size(), 1)
	}
	return elements
}

// owes reports whether a release must be able to answer a request of that size:
// it is ordinary for the model, or the release before it was answering such requests.
func (s *Supervisor) owes(j job, size int) bool {
	ordinary := s.entry(j).Ordinary
	return ordinary == 0 || size <= max(ordinary, s.UsualSize)
}

// tooLarge reports whether a healthy worker refused a request for its size.
func tooLarge(err error) bool {
	_, inTransit := errors.AsType[*schedule.NoRoom](err)
	return inTransit || errors.Is(err, errTooLong) || errors.Is(err, engine.ErrInput) && outOfMemory(err)
}

// refuseSize finds who is to blame for that. No variant is unloaded, but a lighter one may have room.
func (s *Supervisor) refuseSize(j job, size int, cause error) error {
	text := strings.TrimPrefix(cause.Error(), engine.ErrInput.Error()+": ")
	var kinds []error
	if outOfMemory(cause) {
		kinds = append(kinds, ErrNoMemory)
	}
	switch {
	case outOfMemory(cause) && size <= s.answered[j.Variant][j.Entry]:
		return Unavailable{Cause: mark(errors.New("memory is short for now: "+text), append(kinds, ErrExcused)...)}
	case s.owes(j, size):
		return Unavailable{Cause: mark(errors.New(text), kinds...)}
	case errors.Is(cause, engine.ErrInput):
		return mark(cause, kinds...)
	}
	return mark(fmt.Errorf("%w: this request is too large: %s; ask for less at once", engine.ErrInput, text), kinds...)
}

// excuses reports whether the size of a request may be why its worker failed.
func (s *Supervisor) excuses(j job, size int) bool {
	return !s.owes(j, size) && size > s.answered[j.Variant][j.Entry] && s.excusedRequests < maxExcusedRequests
}

// replaceExcused replaces the worker that such a request has cost, and returns an error if it is to get no other.
func (s *Supervisor) replaceExcused(ctx context.Context, j job, losses int, cause error) error {
	hung := errors.Is(cause, errNoResult)
	cpuUntried := s.spec.Backend == Auto && s.entry(j).Backend == Vulkan && !errors.Is(cause, errStopped)
	if losses == maxOversizeLosses && cpuUntried && errors.Is(cause, errLost) && !hung {
		s.leaveGPU(cause)
	}
	s.replace(ctx, mark(cause, ErrExcused))
	if !hung && (losses < maxOversizeLosses || losses == maxOversizeLosses && cpuUntried) {
		return nil
	}
	s.excusedRequests++
	return fmt.Errorf("%w: this request, of %d elements, is larger than any that the model has answered, and its worker did not survive it: %s; ask for less at once",
		engine.ErrInput, elementsIn(j.tensors()), cause.Error())
}
