package engine

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"edged/engine/internal/admit"
	"edged/engine/internal/graph"
	"edged/engine/internal/plan"
	"edged/engine/internal/tensor"
)

// ErrInterrupted is matched by the error of a Run that Interrupt ended.
var ErrInterrupted = graph.ErrStopped

// slightlyDerived is the most elements that a tensor shaped by the inputs' values has without adding to a request's size.
const slightlyDerived = 1 << 20

// limits is what a Model knows of the request in progress.
type limits struct {
	guard    plan.Guard
	ordinary int
	elements atomic.Int64 // in the inputs
}

// LimitMemory has every later plan admitted before it is made. spare returns the bytes of host memory that the
// process may still take, given whether the request is of no more than OrdinarySize. A request that does not fit fails with an
// error that matches ErrOutOfMemory, and ErrInput too if it is larger than that. The model must then be closed to free its memory.
func (m *Model) LimitMemory(spare func(ordinary bool) int64) {
	m.guard.Spare = func() int { return int(spare(!m.oversize())) }
}

// OrdinarySize is the Size of a request that any use of the model must allow for: its fixed sizes,
// and for open ones a batch of one, an image of 224 by 224, or 32 tokens.
func (m *Model) OrdinarySize() int { return m.ordinary }

// Size counts the elements in the inputs of the current or latest Run. Where their values make the
// model compute a large tensor, as with Expand or Range, it adds that. Any goroutine may call it.
func (m *Model) Size() int {
	size := m.elements.Load()
	if derived := m.guard.Derived.Load(); derived > slightlyDerived {
		size += derived
	}
	return int(size)
}

// Compiling is how much of the latest Run went on preparing for input shapes that were new.
func (m *Model) Compiling() time.Duration { return m.guard.Compiling }

// Interrupt asks the Run in progress to stop, which it does between pieces of its work. Any goroutine may call it.
func (m *Model) Interrupt() { m.guard.Stop.Store(true) }

// Trim frees the large plans, and with them the latest outputs. It keeps the latest plan if that was for a request
// of ordinary size or, unless all is set, if its shapes have come before. It reports whether there is more that it could free.
func (m *Model) Trim(all bool) (more bool) {
	oversize := m.oversize()
	return m.runner.Trim(func(recurs bool) bool { return !oversize || recurs && !all }) && oversize
}

func (m *Model) oversize() bool { return m.Size() > m.ordinary }

func (l *limits) begin(inputs []tensor.Tensor) {
	l.guard.Stop.Store(false)
	l.guard.Derived.Store(0)
	l.guard.Compiling = 0
	l.elements.Store(int64(elementsIn(inputs)))
}

func elementsIn(tensors []tensor.Tensor) (elements int) {
	for _, t := range tensors {
		if t.Shape.Check() == nil {
			elements += t.Shape.Count()
		}
	}
	return elements
}

// noRoom matches ErrOutOfMemory, whichever memory was lacking.
type noRoom struct{ error }

func (noRoom) Is(target error) bool { return target == ErrOutOfMemory }

// blame says whose fault a failed run is.
func (m *Model) blame(err error, inputs []Tensor) error {
	if _, isCallers := errors.AsType[graph.BadContent](err); isCallers {
		return fmt.Errorf("%w: %w", ErrInput, err)
	}
	if !errors.Is(err, admit.ErrTooLarge) && !errors.Is(err, ErrOutOfMemory) {
		return err
	}
	var shapes []tensor.Shape
	for _, t := range inputs {
		shapes = append(shapes, t.Shape)
	}
	if m.oversize() {
		return fmt.Errorf("%w: this request, of shapes %v, is too large: %w; ask for less at once", ErrInput, shapes, noRoom{err})
	}
	return fmt.Errorf("the model has no room for inputs of shapes %v: %w", shapes, noRoom{err})
}
