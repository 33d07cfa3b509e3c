package plan

import (
	"sync/atomic"

	"edged/engine/internal/tensor"
	"edged/engine/internal/workers"
)

// One core cannot fill the bus to a GPU, so a large copy is shared by a few.
// They take it in small pieces, so that one that wakes late holds nothing up.
const (
	leastSharedCopy = 1 << 20
	copiers         = 6
	copyPieces      = 48
)

// transfer fills memory from the request's input of that number, or if it is negative from other memory.
type transfer struct {
	to, from tensor.Tensor
	input    int
	copied   atomic.Int64 // bytes that some thread has taken on
	copyRest workers.Task
}

func newTransfer(to, from tensor.Tensor, input int) *transfer {
	const page = 4096
	t, size := &transfer{to: to, from: from, input: input}, int64(len(to.Data)/copyPieces/page+1)*page
	t.copyRest = func(_, _ int) {
		for at, end := t.copied.Add(size)-size, int64(len(t.to.Data)); at < end; at = t.copied.Add(size) - size {
			copy(t.to.Data[at:min(at+size, end)], t.from.Data[at:])
		}
	}
	return t
}

func (t *transfer) run(inputs []tensor.Tensor) {
	if t.input >= 0 {
		t.from = inputs[t.input]
		defer func() { t.from.Data = nil }()
	}
	if t.from.Type == t.to.Type && len(t.to.Data) >= leastSharedCopy {
		t.copied.Store(0)
		workers.Do(copiers, t.copyRest)
	} else {
		tensor.Convert(t.to, t.from)
	}
}
