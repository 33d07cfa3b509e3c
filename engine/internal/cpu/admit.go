package cpu

import (
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
)

// refusal unwinds a builder whose claim was refused. Lowering has no other way to fail.
type refusal struct{ error }

// take admits memory that the program is about to allocate.
func (b *builder) take(bytes int) { must(b.claim.Take(bytes)) }

func must(err error) {
	if err != nil {
		panic(refusal{err})
	}
}

func catchRefusal(err *error) {
	switch thrown := recover().(type) {
	case nil:
	case refusal:
		*err = thrown.error
	default:
		panic(thrown)
	}
}

// noteTemporaries allows for what a node's reference allocates each time that it runs.
func (b *builder) noteTemporaries(n *graph.Node) {
	bytes := ops.Temporaries(n.Kernel, slices.Concat(n.Inputs, n.Outputs))
	b.temporaryBytes = max(b.temporaryBytes, bytes)
}
