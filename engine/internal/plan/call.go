package plan

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"edged/engine/internal/admit"
	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/passes"
	"edged/engine/internal/tensor"
)

// call runs a passes.Call. Each body has a Runner, which keeps its plans from one iteration and request to the next.
type call struct {
	passes.Call
	guard  *Guard
	bodies []*Runner
	// ran is the body that the latest request ran, if any.
	ran *Runner
	// outOfRange holds for the rest of a request once an iteration has left the accelerator's range.
	outOfRange bool
}

// run returns results that are valid until the next.
func (c *call) run(outputs []tensor.Tensor) ([]tensor.Tensor, error) {
	c.ran = nil
	c.outOfRange = false
	operands := c.Operands(outputs)
	switch c.Node.Op {
	case "If":
		return c.branch(operands)
	case "Loop":
		return c.loop(operands)
	}
	return c.evaluate(operands)
}

func (c *call) branch(operands []tensor.Tensor) ([]tensor.Tensor, error) {
	holds, err := passes.Condition(c.Node, operands[0])
	if err != nil {
		return nil, graph.BadContent{Cause: err}
	}
	if holds {
		return c.runBody(c.bodies[0], operands[1:])
	}
	return c.runBody(c.bodies[1], operands[1:])
}

func (c *call) runBody(body *Runner, inputs []tensor.Tensor) ([]tensor.Tensor, error) {
	c.ran = body
	outputs, err := body.Run(inputs)
	c.outOfRange = c.outOfRange || body.OutOfRange()
	return outputs, err
}

// evaluate computes a node that has no body, as if its inputs were constants.
func (c *call) evaluate(operands []tensor.Tensor) ([]tensor.Tensor, error) {
	n := *c.Node
	n.Inputs = slices.Clone(n.Inputs)
	for i, at := range c.Arguments {
		if at >= 0 {
			n.Inputs[i] = &graph.Value{Name: n.Inputs[i].Name, Tensor: operands[i]}
			if n.Inputs[i].Data == nil { // it has no elements
				n.Inputs[i].Data = tensor.Alloc(0)
			}
		}
	}
	results, err := (&ops.Builder{Budget: math.MaxInt, Claim: c.guard.claim()}).Lower(&n)
	if err != nil && !errors.Is(err, admit.ErrTooLarge) {
		err = graph.BadContent{Cause: fmt.Errorf("the model cannot take these inputs: %w", err)}
	}
	return ops.Operands(results), err
}

// follow makes the runners for what comes after a plan's own stages.
func (r *Runner) follow(p *plan, rest *passes.Rest) {
	follower := func(source *graph.Graph, call, body int) *Runner {
		return &Runner{Source: source, Accelerator: r.Accelerator, MayUseCPU: r.MayUseCPU, Guard: r.Guard,
			family: r.family, place: r.family.within(r.place, call, body),
			postponed:  r.postponed + len(source.Nodes),
			isFollower: true, isDerived: r.isDerived, inBody: r.inBody, isTail: r.isTail || len(p.stages) > 0}
	}
	p.rest = follower(rest.Source, len(rest.Calls), 0)
	p.rest.awaited = rest.Awaited
	p.rest.isDerived = r.isDerived || slices.Contains(rest.Awaited, true)
	for i, planned := range rest.Calls {
		c := &call{Call: planned, guard: r.Guard}
		repeats := planned.Node.Op == "Loop"
		for j, source := range planned.Node.Bodies {
			body := follower(source, i, j)
			body.inBody = r.inBody || repeats
			body.isDerived = r.isDerived || repeats
			body.isTail = body.isTail || repeats
			c.bodies = append(c.bodies, body)
		}
		p.rest.isDerived = p.rest.isDerived || repeats
		p.calls = append(p.calls, c)
	}
}

// runRest takes the outputs of a plan's own stages.
func (p *plan) runRest(inputs []tensor.Tensor) ([]tensor.Tensor, error) {
	values := slices.Clone(p.outputs)
	for output, input := range p.forwarded {
		values[output] = inputs[input]
	}
	for _, c := range p.calls {
		results, err := c.run(values)
		if err != nil {
			return nil, err
		}
		values = append(values, results...)
	}
	return p.rest.Run(values)
}

// followers lists the runners that a plan owns.
func (p *plan) followers() (runners []*Runner) {
	for _, c := range p.calls {
		runners = append(runners, c.bodies...)
	}
	if p.rest != nil {
		runners = append(runners, p.rest)
	}
	return runners
}

// active lists those followers that the latest request ran.
func (p *plan) active() (runners []*Runner) {
	for _, c := range p.calls {
		if c.ran != nil {
			runners = append(runners, c.ran)
		}
	}
	if p.rest != nil {
		runners = append(runners, p.rest)
	}
	return runners
}
