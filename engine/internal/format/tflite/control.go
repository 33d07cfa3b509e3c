package tflite

import (
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

func init() {
	lowerings["IF"] = branch
	lowerings["WHILE"] = loop
	// A composite names a function that a delegate may know, and has a subgraph that spells it out.
	lowerings["STABLEHLO_COMPOSITE"] = func(c *call) []operand {
		const decomposition = 1
		return c.inline(c.operator.child(operatorLaterOptions).int32(decomposition), c.builder, c.variables, c.all())
	}
}

// inline adds a subgraph's nodes to b, and returns its results. Those are nil if something is lacking.
func (c *call) inline(subgraph int, b *builder, v *variables, arguments []operand) (results []operand) {
	s := c.newScope(subgraph, b, v, c.depth+1)
	inputs := s.subgraph.ints(subgraphInputs)
	need(len(inputs) == len(arguments), "%s has %d arguments for a subgraph that takes %d", c.name, len(arguments), len(inputs))
	for i, index := range inputs {
		s.operands[index] = arguments[i]
	}
	s.run()
	if len(c.lacking) > 0 {
		return nil
	}
	for _, index := range s.subgraph.ints(subgraphOutputs) {
		results = append(results, s.operand(index))
	}
	return results
}

// body is a graph that a node runs.
type body struct {
	*builder
	graph     graph.Graph
	variables variables
	arguments []operand
}

// newBody has so many inputs of its own, and then one for each of the operands.
func (c *call) newBody(own int, operands []operand) *body {
	b := &body{builder: newBuilder()}
	b.label = c.label
	for range own + len(operands) {
		b.graph.Inputs = append(b.graph.Inputs, &graph.Value{Name: c.label})
	}
	for i, x := range operands {
		support(x.typ != "", "TFLite variables within IF or WHILE")
		b.arguments = append(b.arguments, x.moved(b.graph.Inputs[own+i]).ranked(x.rank()))
	}
	return b
}

func (b *body) end(results []operand) *graph.Graph {
	support(len(b.variables.all) == 0, "TFLite variables within IF or WHILE")
	b.graph.Outputs = b.plainValues(results)
	b.graph.Nodes = b.nodes
	return &b.graph
}

func (b *builder) plainValues(operands []operand) (values []value) {
	for _, x := range operands {
		values = append(values, b.plain(x).value)
	}
	return values
}

// addControl adds a node whose bodies give results like those given. The bodies' weights become its
// last inputs, since whatever counts a graph's weights looks for them there.
func (c *call) addControl(n *graph.Node, like []operand) (results []operand) {
	const leastWeightBytes = 1 << 10
	for _, g := range n.Bodies {
		need(g.CheckOrder() == nil, "a subgraph of %s reads a variable as a tensor", c.name)
		for _, v := range g.Reads() {
			if len(v.Data) < leastWeightBytes {
				continue
			}
			n.Inputs = append(n.Inputs, &graph.Value{Name: v.Name, Tensor: v.Tensor})
			n.Captures++
			v.Tensor = tensor.Tensor{}
			for _, each := range n.Bodies {
				port := &graph.Value{Name: v.Name}
				if each == g {
					port = v
				}
				each.Inputs = append(each.Inputs, port)
			}
		}
	}
	for _, x := range like {
		n.Outputs = append(n.Outputs, &graph.Value{Name: c.label})
		results = append(results, x.moved(n.Outputs[len(results)]).ranked(x.rank()))
	}
	c.nodes = append(c.nodes, n)
	return results
}

// branch has the subgraphs for true and for false as its two options.
func branch(c *call) []operand {
	arguments := c.all()[1:]
	var bodies [2]*graph.Graph
	var results []operand
	for side := range bodies {
		b := c.newBody(0, arguments)
		results = c.inline(c.options.int32(side), b.builder, &b.variables, b.arguments)
		bodies[side] = b.end(results)
	}
	return c.addControl(graph.If(c.label, c.in(0).value, c.plainValues(arguments), nil, bodies[0], bodies[1]), results)
}

// loop asks its condition before the first iteration, and again at the end of each.
func loop(c *call) []operand {
	const condition, iteration = 0, 1
	carried := c.all()
	b := c.newBody(2, carried)
	first := c.inline(c.options.int32(condition), c.builder, &b.variables, carried)
	next := c.inline(c.options.int32(iteration), b.builder, &b.variables, b.arguments)
	if len(c.lacking) > 0 {
		return nil
	}
	again := c.inline(c.options.int32(condition), b.builder, &b.variables, next)
	need(len(first) == 1, "%s has %d conditions", c.name, len(first))
	n := &graph.Node{Name: c.label, Op: "Loop", Opset: opset, Bodies: []*graph.Graph{b.end(slices.Concat(again, next))},
		Inputs: slices.Concat([]value{nil, first[0].value}, c.plainValues(carried))}
	return c.addControl(n, next)
}
