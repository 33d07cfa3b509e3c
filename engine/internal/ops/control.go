package ops

import (
	"fmt"
	"slices"

	"edged/engine/internal/graph"
)

// The inputs of a Loop, and of its body. The body's outputs lack the first, and end in what is to be stacked.
const (
	LoopCount     = iota // the most iterations, or nil; for the body, the iteration's number
	LoopCondition        // nil for true
	LoopCarried          // and those that follow, up to the captures
)

// These have no kernel. The passes inline their bodies, or else a plan runs them.
var bodyCounts = map[string]int{"If": 2, "Loop": 1, "Scan": 1}

func init() {
	// A Scan's stacks need this, and their rank may be known only after it has run.
	defineBuiltin("MoveFirstAxis", 1, func(c *call) value {
		axis := c.axisAttr(0)
		return c.transpose(c.Inputs[0], slices.Insert(span(1, len(c.Inputs[0].Shape)), axis, 0)...)
	})
	for name := range bodyCounts {
		defineMany(name, 1, many, func(c *call) values {
			c.support(false, "outside a graph")
			return nil
		})
	}
}

// checkBodies refuses a node whose bodies do not fit it.
func checkBodies(n *graph.Node) error {
	if len(n.Bodies) != bodyCounts[n.Op] {
		return fmt.Errorf("%v has %d bodies, but needs %d", n, len(n.Bodies), bodyCounts[n.Op])
	}
	own := len(n.OwnInputs())
	optional := 0
	takes := len(n.Inputs)
	gives := len(n.Outputs)
	var fits bool
	switch n.Op {
	case "If":
		takes = n.Captures
		fits = own == 1
	case "Loop":
		optional = LoopCarried
		gives++
		fits = own >= LoopCarried && own-LoopCarried <= len(n.Outputs)
	case "Scan":
		if n.Opset < 9 {
			return graph.Unsupportedf("Scan from before opset 9")
		}
		scanned := graph.Attr(n, "num_scan_inputs", 0)
		fits = scanned >= 1 && scanned <= own && own-scanned <= len(n.Outputs)
	}
	if !fits || slices.Contains(n.Inputs[optional:], nil) {
		return fmt.Errorf("%v has the wrong number of inputs", n)
	}
	for _, body := range n.Bodies {
		if len(body.Inputs) != takes || len(body.Outputs) != gives {
			return fmt.Errorf("a body of %v has %d inputs and %d outputs, but needs %d and %d",
				n, len(body.Inputs)-n.Captures, len(body.Outputs), takes-n.Captures, gives)
		}
	}
	return nil
}
