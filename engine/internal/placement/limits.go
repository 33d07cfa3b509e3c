package placement

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"edged/engine/internal/admit"
	"edged/engine/internal/gpu/vk"
	"edged/engine/internal/graph"
	"edged/engine/internal/plan"
	"edged/engine/internal/tensor"
)

// slightlyDerived is the most elements that a tensor shaped by the inputs' values has without adding to a request's size.
const slightlyDerived = 1 << 20

// limits is what a Model knows of the request in progress.
type limits struct {
	guard    plan.Guard
	ordinary int
	elements atomic.Int64 // in the inputs
}

// LimitMemory has every later plan admitted before it is made.
func (m *Model) LimitMemory(spare func(ordinary bool) int64) {
	m.guard.Spare = func() int { return int(spare(!m.oversize())) }
}

// OrdinarySize is the Size of a request of the likely shapes.
func (m *Model) OrdinarySize() int { return m.ordinary }

// Size counts the elements in the latest inputs, and in a large tensor whose shape their values decide.
func (m *Model) Size() int {
	size := m.elements.Load()
	if derived := m.guard.Derived.Load(); derived > slightlyDerived {
		size += derived
	}
	return int(size)
}

// Compiling is how much of the latest Run went on preparing for input shapes that were new.
func (m *Model) Compiling() time.Duration { return time.Duration(m.guard.Compiling.Load()) }

// Interrupt asks the Run in progress to stop.
func (m *Model) Interrupt() { m.guard.Stop.Store(true) }

// Trim frees the large plans, and reports whether there is more that it could free.
func (m *Model) Trim(all bool) (more bool) {
	oversize := m.oversize()
	return m.runner.Trim(func(recurs bool) bool { return !oversize || recurs && !all }) && oversize
}

func (m *Model) oversize() bool { return m.Size() > m.ordinary }

func (l *limits) begin(inputs []tensor.Tensor) {
	l.guard.Stop.Store(false)
	l.guard.Derived.Store(0)
	l.guard.Compiling.Store(0)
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

// noRoom matches vk.ErrOutOfMemory, whichever memory was lacking.
type noRoom struct{ error }

func (noRoom) Is(target error) bool { return target == vk.ErrOutOfMemory }

// blame says whose fault a failed run is.
func (m *Model) blame(err error, inputs []tensor.Tensor) error {
	if _, isCallers := errors.AsType[graph.BadContent](err); isCallers {
		return fmt.Errorf("%w: %w", graph.ErrInput, err)
	}
	if !errors.Is(err, admit.ErrTooLarge) && !errors.Is(err, vk.ErrOutOfMemory) {
		return err
	}
	var shapes []tensor.Shape
	for _, t := range inputs {
		shapes = append(shapes, t.Shape)
	}
	if m.oversize() {
		return fmt.Errorf("%w: this request, of shapes %v, is too large: %w; ask for less at once", graph.ErrInput, shapes, noRoom{err})
	}
	return fmt.Errorf("the model has no room for inputs of shapes %v: %w", shapes, noRoom{err})
}
