package enginetest

import (
	"testing"

	"edged/engine/internal/graph"
	"edged/engine/internal/plan"
)

// strict fails a test if the accelerator leaves the CPU a node that it must take.
type strict struct {
	plan.Accelerator
	t    *testing.T
	must func(*graph.Node) bool
}

func (s strict) Refuses(n *graph.Node) string {
	reason := s.Accelerator.Refuses(n)
	if reason != "" && s.must(n) {
		s.t.Errorf("%v runs on the CPU: %s", n, reason)
	}
	return reason
}

// EveryNode keeps a test of a shader from passing on the CPU.
func EveryNode(t *testing.T, accelerator plan.Accelerator) plan.Accelerator {
	return strict{accelerator, t, func(*graph.Node) bool { return true }}
}

func everyHeavyNode(t *testing.T, accelerator plan.Accelerator) plan.Accelerator {
	if accelerator == nil {
		return nil
	}
	return strict{accelerator, t, plan.IsHeavy}
}
