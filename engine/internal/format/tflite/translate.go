package tflite

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// scope is one call of a subgraph.
type scope struct {
	*model
	*builder
	variables *variables
	subgraph  table
	depth     int
	declared  map[int]*declared
	operands  map[int]operand
}

func newBuilder() *builder { return &builder{transposes: map[transposeKey]value{}} }

func (m *model) newScope(subgraph int, b *builder, v *variables, depth int) *scope {
	support(depth <= MaxDepth, "TFLite subgraphs nested more than %d deep", MaxDepth)
	return &scope{model: m, builder: b, variables: v, subgraph: m.root.item(modelSubgraphs, subgraph, "subgraph"), depth: depth,
		declared: map[int]*declared{}, operands: map[int]operand{}}
}

// translate returns the graph of the file's first subgraph, or nil if the model's list of what edged lacks is not empty.
func translate(m *model) *graph.Graph {
	s := m.newScope(0, newBuilder(), &variables{}, 0)
	g := &graph.Graph{}
	for _, index := range s.subgraph.ints(subgraphInputs) {
		d := s.tensor(index)
		s.label = d.name
		port := portOf(d)
		g.Inputs = append(g.Inputs, port)
		s.operands[index] = s.fromFile(port, d)
	}
	s.run()
	if len(m.lacking) > 0 {
		return nil
	}
	for _, index := range s.subgraph.ints(subgraphOutputs) {
		g.Outputs = append(g.Outputs, s.output(index))
	}
	need(len(g.Outputs) > 0, "it has no outputs")
	nameApart(g.Inputs, "input")
	nameApart(g.Outputs, "output")
	s.variables.expose(g, s.builder)
	g.Nodes = s.nodes
	need(g.CheckOrder() == nil, "it reads a variable as a tensor")
	return g
}

func portOf(d *declared) value {
	support(d.typ.Size() > 0, "TFLite's %s tensors", d.typ)
	port := &graph.Value{Name: d.name, Tensor: tensor.Tensor{Type: d.typ, Shape: d.openShape()}}
	port.Scale = d.grid().scale
	port.Zero = int(d.grid().zero)
	return port
}

// nameApart numbers the ports that have no name of their own, as in a file that was stripped of its strings.
func nameApart(ports []value, kind string) {
	uses := map[string]int{}
	for _, port := range ports {
		uses[port.Name]++
	}
	for i, port := range ports {
		if port.Name == "" || uses[port.Name] > 1 {
			port.Name = fmt.Sprintf("%s_%d", kind, i)
		}
	}
}

func (s *scope) output(index int) value {
	d := s.tensor(index)
	s.label = d.name
	y := s.plain(s.integersOf(s.operand(index)))
	port := portOf(d)
	if len(port.Shape) != y.rank() { // files declare no shapes for the results of custom operators
		port.Shape = slices.Repeat(tensor.Shape{tensor.Open}, y.rank())
	}
	s.emitMany("Cast", 0, attrs{"to": d.typ.ONNX()}, y.value).Outputs = []value{port}
	return port
}

func (s *scope) tensor(index int) *declared {
	if s.declared[index] == nil {
		s.declared[index] = declare(s.subgraph.item(subgraphTensors, index, "tensor"))
	}
	return s.declared[index]
}

// operand returns a tensor that an earlier operator made, or that the file holds.
func (s *scope) operand(index int) operand {
	if x, made := s.operands[index]; made {
		return x
	}
	d := s.tensor(index)
	content, isConstant := s.content(d)
	need(isConstant, "nothing makes the tensor %.80q", d.name)
	s.operands[index] = s.fromFile(&graph.Value{Name: d.name, Tensor: content}, d)
	return s.operands[index]
}

func (s *scope) run() {
	for i := range s.subgraph.count(subgraphOperators) {
		s.operators++
		support(s.operators <= MaxOperators, "more than %d TFLite operators", MaxOperators)
		operator := s.subgraph.item(subgraphOperators, i, "operator")
		name := s.operatorName(operator.int32(operatorCode))
		lower := lowerings[name]
		if lower == nil {
			s.lacking.Add(fmt.Sprintf("TFLite operator %.80q", name))
		}
		// Once something is lacking, tensors are missing, and only the rest of the list can be made.
		if len(s.lacking) == 0 {
			s.lowerOrNote(name, operator, lower)
		}
	}
}

func (s *scope) lowerOrNote(name string, operator table, lower lowering) {
	err := func() (err error) {
		defer catch(&err)
		s.lower(name, operator, lower)
		return nil
	}()
	if err != nil && !errors.Is(err, errors.ErrUnsupported) {
		panic(refusal{err})
	}
	_ = s.lacking.Collect(err) // it returns only errors of other kinds
}

func (s *scope) lower(name string, operator table, lower lowering) {
	c := &call{scope: s, name: name, operator: operator, options: operator.child(operatorOptions),
		inputs: operator.ints(operatorInputs), outputs: operator.ints(operatorOutputs)}
	if len(c.outputs) > 0 {
		s.label = c.result().name
	}
	results := lower(c)
	if len(s.lacking) > 0 {
		return
	}
	need(len(results) == len(c.outputs), "%s has %d outputs, but makes %d", name, len(c.outputs), len(results))
	for i, index := range c.outputs {
		s.operands[index] = s.settle(results[i], s.tensor(index))
	}
}

// lowering writes one of TFLite's operators in ONNX's, and returns its results.
type lowering func(*call) []operand

var lowerings = map[string]lowering{}

// define registers an operator with one result.
func define(name string, lower func(*call) operand) {
	lowerings[name] = func(c *call) []operand { return []operand{lower(c)} }
}

// Operators lists those that the reader takes, in order.
func Operators() []string { return slices.Sorted(maps.Keys(lowerings)) }
