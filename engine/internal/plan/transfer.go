package plan

import (
	"edged/engine/internal/tensor"
	"edged/engine/internal/workers"
)

// One core cannot fill the bus to a GPU, so a large copy is shared by a few.
const (
	leastSharedCopy = 1 << 20
	copyParts       = 6
)

// transfer fills memory from the request's input of that number, or if it is negative from other memory.
type transfer struct {
	to, from tensor.Tensor
	input    int
	copyPart workers.Task
}

func newTransfer(to, from tensor.Tensor, input int) *transfer {
	const page = 4096
	t, size := &transfer{to: to, from: from, input: input}, (len(to.Data)/copyParts/page+1)*page
	t.copyPart = func(_, part int) {
		copy(t.to.Data[part*size:min((part+1)*size, len(t.to.Data))], t.from.Data[part*size:])
	}
	return t
}

func (t *transfer) run(inputs []tensor.Tensor) {
	if t.input >= 0 {
		t.from = inputs[t.input]
		defer func() { t.from.Data = nil }()
	}
	if t.from.Type == t.to.Type && len(t.to.Data) >= leastSharedCopy {
		workers.Do(copyParts, t.copyPart)
	} else {
		tensor.Convert(t.to, t.from)
	}
}
