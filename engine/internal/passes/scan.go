package passes

import (
	"fmt"
	"math"
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// scan writes a Scan as a Loop that captures the sequences, and picks an element of each.
func (r *resolver) scan(n *graph.Node) error {
	if r.anyUnknown(n.Inputs) {
		r.postpone(n)
		return nil
	}
	states := len(n.OwnInputs()) - graph.Attr(n, "num_scan_inputs", 0)
	sequences := n.OwnInputs()[states:]
	body := n.Bodies[0].Clone()
	number := &graph.Value{Name: n.Label()}
	condition := &graph.Value{Name: n.Label()}

	var picking writer
	length := -1
	for i, sequence := range sequences {
		rank := len(sequence.Shape)
		axis := listed(n, "scan_input_axes", i)
		if axis < -rank || axis >= rank || length >= 0 && sequence.Shape[(axis+rank)%rank] != length {
			return fmt.Errorf("%v cannot scan axis %d of %v beside its other inputs", n, axis, sequence.Shape)
		}
		length = sequence.Shape[(axis+rank)%rank]
		position := number
		if listed(n, "scan_input_directions", i) != 0 {
			position = picking.add(n, "Sub", nil, wholeNumber(length-1), number)
		}
		captured := &graph.Value{Name: sequence.Name}
		picking.add(n, "Gather", graph.Attrs{"axis": axis}, captured, position)
		picking[len(picking)-1].Outputs[0] = body.Inputs[states+i]
		body.Inputs[states+i] = captured
	}
	body.Nodes = append(picking, body.Nodes...)
	body.Inputs = append([]value{number, condition}, body.Inputs...)
	body.Outputs = append([]value{condition}, body.Outputs...)

	loop := &graph.Node{Name: n.Label(), Op: "Loop", Opset: n.Opset, Bodies: []*graph.Graph{body}, Captures: n.Captures + len(sequences)}
	loop.Inputs = append([]value{wholeNumber(length), nil}, n.Inputs...)
	loop.Outputs = slices.Clone(n.Outputs)
	steps := writer{loop}
	for i, output := range n.Outputs[states:] {
		stack := &graph.Value{Name: output.Name}
		loop.Outputs[states+i] = stack
		if listed(n, "scan_output_directions", i) != 0 {
			backwards := tensor.Of(tensor.Int64, tensor.Shape{1}, int64(-1))
			stack = steps.add(n, "Slice", graph.Attrs{"starts": []int{-1}, "ends": []int{math.MinInt}}, stack, nil, nil, nil, &graph.Value{Tensor: backwards})
		}
		steps = append(steps, &graph.Node{Name: n.Label(), Op: "MoveFirstAxis", Builtin: true,
			Attrs: graph.Attrs{"axis": listed(n, "scan_output_axes", i)}, Inputs: []value{stack}, Outputs: []value{output}})
	}
	return r.lowerAll(steps)
}

// listed returns an entry of a list of settings that are zero by default.
func listed(n *graph.Node, attribute string, i int) int {
	list := graph.Attr[[]int](n, attribute, nil)
	if i >= len(list) {
		return 0
	}
	return list[i]
}

func wholeNumber(number int) value {
	return &graph.Value{Tensor: tensor.Of(tensor.Int64, nil, int64(number))}
}
