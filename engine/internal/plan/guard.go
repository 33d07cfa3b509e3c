package plan

import (
	"sync/atomic"

	"edged/engine/internal/admit"
	"edged/engine/internal/graph"
)

// Guard holds a request to the memory that can be spared, and lets another goroutine watch and stop it.
// A Runner shares it with those that follow its work.
type Guard struct {
	// Spare says how many more bytes of host memory the process may take. If it is nil, all are admitted.
	Spare func() int
	// Stop ends the run with graph.ErrStopped, within a step on the CPU or a submission on the GPU.
	Stop atomic.Bool
	// Derived is the elements in the run's largest tensor whose shape the inputs' values decide.
	Derived atomic.Int64
	// Compiling is the nanoseconds that the run has spent on a plan for new input shapes.
	Compiling atomic.Int64
}

func (g *Guard) claim() *admit.Claim {
	if g == nil {
		return nil
	}
	return admit.NewClaim(g.Spare)
}

func (g *Guard) derive(elements int) {
	if g != nil && int64(elements) > g.Derived.Load() {
		g.Derived.Store(int64(elements))
	}
}

// watch lets the guard stop a plan's programs.
func (g *Guard) watch(p *plan) {
	for _, s := range p.stages {
		stoppable, ok := s.program.(interface{ StopOn(*atomic.Bool) })
		if ok && g != nil {
			stoppable.StopOn(&g.Stop)
		}
	}
}

// largestResult counts the elements of the largest tensor that a resolved graph computes or returns.
func largestResult(g *graph.Graph) (elements int) {
	for _, n := range g.Nodes {
		for _, v := range n.Outputs {
			elements = max(elements, v.Shape.Count())
		}
	}
	for _, v := range g.Outputs {
		elements = max(elements, v.Shape.Count())
	}
	return elements
}
