package engine

import (
	"time"

	"edged/engine/internal/graph"
)

// ErrInterrupted is matched by the error of a Run that Interrupt ended.
var ErrInterrupted = graph.ErrStopped

// LimitMemory has every later plan admitted before it is made. spare returns the bytes of host memory that the
// process may still take, given whether the request is of no more than OrdinarySize. A request that does not fit fails with an
// error that matches ErrOutOfMemory, and ErrInput too if it is larger than that. The model must then be closed to free its memory.
func (m *Model) LimitMemory(spare func(ordinary bool) int64) { m.placed.LimitMemory(spare) }

// OrdinarySize is the Size of a request that any use of the model must allow for: its fixed sizes,
// and for open ones a batch of one, an image of 224 by 224, or 32 tokens.
func (m *Model) OrdinarySize() int { return m.placed.OrdinarySize() }

// Size counts the elements in the inputs of the current or latest Run. Where their values make the
// model compute a large tensor, as with Expand or Range, it adds that. Any goroutine may call it.
func (m *Model) Size() int { return m.placed.Size() }

// Compiling is how much of the latest Run went on preparing for input shapes that were new.
func (m *Model) Compiling() time.Duration { return m.placed.Compiling() }

// Interrupt asks the Run in progress to stop, which it does between pieces of its work. Any goroutine may call it.
func (m *Model) Interrupt() { m.placed.Interrupt() }

// Trim frees the large plans, and with them the latest outputs. It keeps the latest plan if that was for a request
// of ordinary size or, unless all is set, if its shapes have come before. It reports whether there is more that it could free.
func (m *Model) Trim(all bool) (more bool) { return m.placed.Trim(all) }
