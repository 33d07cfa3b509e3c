package passes

import (
	"fmt"
	"maps"
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

// A loop with a known end is unrolled within these bounds. Beyond them, planning every copy would cost more than it saves.
const (
	mostUnrolledIterations = 32
	mostUnrolledNodes      = 2048 // of all a graph's loops together
)

// control inlines a node's bodies where constants decide what runs, and otherwise leaves the node for the plan to call.
func (r *resolver) control(n *graph.Node) error {
	if n.Op == "Scan" {
		return r.scan(n)
	}
	inline := r.inlineBranch
	if n.Op == "Loop" {
		n = numberDraws(n)
		inline = r.unroll
	}
	outputs, err := inline(n)
	if outputs == nil {
		r.call(n)
	}
	for i, v := range outputs {
		r.lowered[n.Outputs[i]] = v
	}
	return err
}

// Condition reads the condition of an If or a Loop.
func Condition(n *graph.Node, t tensor.Tensor) (bool, error) {
	if t.Type != tensor.Bool || t.Shape.Count() != 1 {
		return false, fmt.Errorf("the condition of %v is %s%v, but must be one bool", n, t.Type, t.Shape)
	}
	return t.Data[0] != 0, nil
}

// TripCount reads the most iterations that a Loop asks for.
func TripCount(n *graph.Node, t tensor.Tensor) (int64, error) {
	if t.Type != tensor.Int64 || t.Shape.Count() != 1 {
		return 0, fmt.Errorf("the trip count of %v is %s%v, but must be one int64", n, t.Type, t.Shape)
	}
	return t.Int64s()[0], nil
}

func (r *resolver) inlineBranch(n *graph.Node) ([]value, error) {
	if !n.Inputs[0].IsConstant() {
		return nil, nil
	}
	holds, err := Condition(n, n.Inputs[0].Tensor)
	if err != nil {
		return nil, err
	}
	if holds {
		return r.inline(n.Bodies[0], n.Inputs[1:])
	}
	return r.inline(n.Bodies[1], n.Inputs[1:])
}

// instance returns a copy of a body to rewrite. Its ports take their types and shapes from what it is given.
func instance(body *graph.Graph) *graph.Graph {
	g := body.Clone()
	for _, v := range slices.Concat(g.Inputs, g.Outputs) {
		if !v.IsConstant() {
			v.Tensor = tensor.Tensor{}
		}
	}
	dropDeadNodes(g)
	widenHalves(g)
	return g
}

func (r *resolver) inline(body *graph.Graph, arguments []value) ([]value, error) {
	g := instance(body)
	for i, v := range g.Inputs {
		r.lowered[v] = arguments[i]
	}
	if err := r.lowerAll(g.Nodes); err != nil {
		return nil, err
	}
	return r.replaced(g.Outputs), nil
}

// unroll returns nil, and leaves no trace, if the loop must run as one.
func (r *resolver) unroll(n *graph.Node) ([]value, error) {
	count := n.Inputs[ops.LoopCount]
	if count == nil || !count.IsConstant() {
		return nil, nil
	}
	trips, err := TripCount(n, count.Tensor)
	if err != nil || trips < 1 || trips > mostUnrolledIterations {
		return nil, err
	}
	r.unrolled += int(trips) * (1 + len(n.Bodies[0].AllNodes()))
	if r.unrolled > mostUnrolledNodes {
		return nil, nil
	}
	before := *r
	r.awaited = maps.Clone(r.awaited)
	outputs, err := r.iterate(n, trips)
	if outputs == nil {
		r.Nodes = before.Nodes
		r.postponed = before.postponed
		r.calls = before.calls
		r.awaited = before.awaited
	}
	return outputs, err
}

func (r *resolver) iterate(n *graph.Node, trips int64) ([]value, error) {
	arguments := slices.Clone(n.Inputs)
	if arguments[ops.LoopCondition] == nil {
		arguments[ops.LoopCondition] = &graph.Value{Tensor: tensor.Of(tensor.Bool, nil, uint8(1))}
	}
	carried := arguments[ops.LoopCarried:len(n.OwnInputs())]
	stacks := make([][]value, len(n.Outputs)-len(carried))
	var stacking writer
	for i := range trips {
		condition := arguments[ops.LoopCondition]
		if !condition.IsConstant() {
			return nil, nil
		}
		holds, err := Condition(n, condition.Tensor)
		if err != nil || !holds && i == 0 {
			return nil, err
		}
		if !holds {
			break
		}
		arguments[ops.LoopCount] = &graph.Value{Tensor: tensor.Of(tensor.Int64, nil, i)}
		results, err := r.inline(n.Bodies[0], arguments)
		if err != nil {
			return nil, err
		}
		arguments[ops.LoopCondition] = results[0]
		copy(carried, results[1:])
		for j, v := range results[1+len(carried):] {
			stacks[j] = append(stacks[j], stacking.add(n, "Unsqueeze", graph.Attrs{"axes": []int{0}}, v))
		}
	}
	outputs := slices.Clone(carried)
	for _, parts := range stacks {
		outputs = append(outputs, stacking.add(n, "Concat", nil, parts...))
	}
	if err := r.lowerAll(stacking); err != nil {
		return nil, err
	}
	return r.replaced(outputs), nil
}

// writer lists operators that are yet to be lowered.
type writer []*graph.Node

func (w *writer) add(like *graph.Node, op string, attrs graph.Attrs, inputs ...value) value {
	result := &graph.Value{Name: like.Label()}
	*w = append(*w, &graph.Node{Name: like.Label(), Op: op, Opset: 11, Attrs: attrs, Inputs: inputs, Outputs: []value{result}})
	return result
}

// numberDraws gives the random operators in a loop the iteration's number, so that each iteration draws its own noise.
func numberDraws(loop *graph.Node) *graph.Node {
	if !slices.ContainsFunc(loop.Bodies[0].AllNodes(), ops.IsRandom) {
		return loop
	}
	numbered := *loop
	body := loop.Bodies[0].Clone()
	passToDraws(body, body.Inputs[ops.LoopCount])
	numbered.Bodies = []*graph.Graph{body}
	return &numbered
}

func passToDraws(g *graph.Graph, number value) {
	for _, n := range g.Nodes {
		if ops.IsRandom(n) && !slices.Contains(n.Inputs, number) || n.Bodies != nil {
			n.Inputs = append(n.Inputs, number)
		}
		if n.Bodies == nil {
			continue
		}
		n.Captures++
		n.Bodies = slices.Clone(n.Bodies)
		for i, body := range n.Bodies {
			captured := &graph.Value{Name: number.Name}
			body = body.Clone()
			body.Inputs = append(body.Inputs, captured)
			passToDraws(body, captured)
			n.Bodies[i] = body
		}
	}
}
