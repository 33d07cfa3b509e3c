package plan

import (
	"fmt"
	"math"
	"slices"

	"edged/engine/internal/admit"
	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/passes"
	"edged/engine/internal/tensor"
)

// MaxIterations bounds those of all the loops in one request together.
const MaxIterations = 1_000_000

// loop is one run of a Loop node.
type loop struct {
	*call
	claim *admit.Claim
	// arguments are the body's. Those that are carried start as the caller's memory, and then lie in copies.
	arguments []tensor.Tensor
	copies    [][]byte
	stacks    []tensor.Tensor
}

func (c *call) loop(operands []tensor.Tensor) ([]tensor.Tensor, error) {
	trips := int64(math.MaxInt64)
	if c.Node.Inputs[ops.LoopCount] != nil {
		var err error
		trips, err = passes.TripCount(c.Node, operands[ops.LoopCount])
		if err != nil {
			return nil, graph.BadContent{Cause: err}
		}
	}
	if c.Node.Inputs[ops.LoopCondition] == nil {
		operands[ops.LoopCondition] = tensor.Of(tensor.Bool, nil, uint8(1))
	}
	operands[ops.LoopCount] = tensor.New(tensor.Int64, nil)
	own := len(c.Node.OwnInputs())
	carried := operands[ops.LoopCarried:own]
	l := loop{call: c, claim: c.guard.claim(), arguments: operands, copies: make([][]byte, own)}
	l.stacks = make([]tensor.Tensor, len(c.Node.Outputs)-len(carried))

	number := &operands[ops.LoopCount].Int64s()[0]
	for ; *number < trips; *number++ {
		holds, err := passes.Condition(c.Node, operands[ops.LoopCondition])
		if err != nil {
			return nil, graph.BadContent{Cause: err}
		}
		if !holds {
			break
		}
		if err := l.iterate(); err != nil {
			return nil, err
		}
	}
	if *number == 0 && len(l.stacks) > 0 {
		l.stackNothing()
	}
	return slices.Concat(carried, l.stacks), nil
}

func (l *loop) iterate() error {
	body := l.bodies[0]
	if l.guard != nil && l.guard.Stop.Load() {
		return graph.ErrStopped
	}
	body.family.iterations++
	if body.family.iterations > MaxIterations {
		return graph.BadContent{Cause: fmt.Errorf("%v has not ended within the limit of %d iterations in a request: ask for less at once", l.Node, MaxIterations)}
	}
	results, err := l.runBody(body, l.arguments)
	if err != nil {
		return err
	}
	// The body's memory may hold a result where its next run puts an input.
	for i := ops.LoopCondition; i < len(l.copies); i++ {
		result := results[i-ops.LoopCondition]
		l.copies[i], err = l.extend(l.copies[i][:0], result.Data)
		if err != nil {
			return err
		}
		l.arguments[i] = tensor.Tensor{Type: result.Type, Shape: result.Shape, Data: l.copies[i]}
	}
	for i, result := range results[len(results)-len(l.stacks):] {
		if err := l.push(&l.stacks[i], result); err != nil {
			return err
		}
	}
	return nil
}

func (l *loop) push(stack *tensor.Tensor, item tensor.Tensor) (err error) {
	if stack.Shape == nil {
		stack.Type = item.Type
		stack.Shape = append(tensor.Shape{0}, item.Shape...)
	}
	if stack.Type != item.Type || !stack.Shape[1:].Equal(item.Shape) {
		return graph.BadContent{Cause: fmt.Errorf("%v cannot stack %s%v on %s%v", l.Node, item.Type, item.Shape, stack.Type, stack.Shape[1:])}
	}
	stack.Shape[0]++
	if err := stack.Shape.Check(); err != nil {
		return graph.BadContent{Cause: fmt.Errorf("%v: %w", l.Node, err)}
	}
	l.guard.derive(stack.Shape.Count())
	stack.Data, err = l.extend(stack.Data, item.Data)
	return err
}

// extend is append, with the memory admitted first. What it outgrows stays claimed, since that is not collected at once.
func (l *loop) extend(data, more []byte) ([]byte, error) {
	if need := len(data) + len(more); need > cap(data) || data == nil {
		size := max(need, 2*cap(data))
		if err := l.claim.Take(size); err != nil {
			return nil, err
		}
		data = append(tensor.Alloc(size)[:0], data...)
	}
	return append(data, more...), nil
}

// stackNothing gives the stacks of a loop that never ran the type and shape that its body would have given them.
// Where only a run could tell, they are empty lists of the declared type.
func (l *loop) stackNothing() {
	body, rest, err := passes.ResolveWithin(l.Node.Bodies[0], passes.BodyShapes(l.Node, l.arguments), l.claim)
	for i := range l.stacks {
		item := tensor.Tensor{Type: l.StackTypes[i]}
		if err == nil && rest == nil {
			item = body.Outputs[len(body.Outputs)-len(l.stacks)+i].Tensor
		}
		l.stacks[i] = tensor.New(item.Type, append(tensor.Shape{0}, item.Shape...))
	}
}
