package onnx

import (
	"fmt"
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

// bodyAttributes names the attributes that hold each operator's bodies, in the order of graph.Node.Bodies.
var bodyAttributes = map[string][]string{"If": {"then_branch", "else_branch"}, "Loop": {"body"}, "Scan": {"body"}}

// encodedBody is an attribute that holds a graph, until its node has been read.
type encodedBody []byte

// scope is the graph that is being read, and the values that it can name.
type scope struct {
	graph  graph.Graph
	values map[string]*graph.Value
	// outer is the scope around a body, and nil for the model's own graph.
	outer *scope
	depth int
	// captured lists the outer values that a body reads, and ports has the value that stands for each within it.
	captured []*graph.Value
	ports    map[*graph.Value]*graph.Value
}

// find returns nil for a name that is not defined.
func (s *scope) find(name string) *graph.Value {
	if v := s.values[name]; v != nil || s.outer == nil {
		return v
	}
	if v := s.outer.find(name); v != nil {
		return s.capture(v)
	}
	return nil
}

func (s *scope) capture(outer *graph.Value) *graph.Value {
	if s.ports[outer] == nil {
		s.ports[outer] = &graph.Value{Name: outer.Name}
		s.captured = append(s.captured, outer)
	}
	return s.ports[outer]
}

// hoist returns what stands for a weight in this scope. A body's weights become inputs of the outermost
// node around it, so that whatever counts or rewrites a graph's weights finds them all there.
func (s *scope) hoist(weight *graph.Value) *graph.Value {
	if s.outer == nil {
		return weight
	}
	return s.capture(s.outer.hoist(weight))
}

// readBodies moves a node's bodies out of its attributes, and adds what they capture to its inputs.
func (r *reader) readBodies(n *graph.Node) error {
	around := r.scope
	defer func() { r.scope = around }()
	var scopes []*scope
	for _, name := range bodyAttributes[n.Op] {
		encoded, ok := n.Attrs[name].(encodedBody)
		if !ok {
			return fmt.Errorf("%v has no %s", n, name)
		}
		if around.depth == graph.MaxNesting {
			return fmt.Errorf("its If, Loop and Scan nodes nest beyond the limit of %d", graph.MaxNesting)
		}
		delete(n.Attrs, name)
		r.scope = &scope{values: map[string]*graph.Value{}, ports: map[*graph.Value]*graph.Value{}, outer: around, depth: around.depth + 1}
		if err := r.readGraph(encoded); err != nil {
			return err
		}
		if n.Op == "Loop" {
			takeScalarCount(&r.graph, n)
		}
		scopes = append(scopes, r.scope)
	}
	for name, attribute := range n.Attrs {
		if _, isBody := attribute.(encodedBody); isBody {
			n.Attrs[name] = nil // no supported operator takes it, and it lies in the file's mapping
		}
	}

	for _, s := range scopes {
		for _, v := range s.captured {
			scopes[0].capture(v)
		}
	}
	for _, s := range scopes {
		for _, v := range scopes[0].captured {
			s.graph.Inputs = append(s.graph.Inputs, s.capture(v))
		}
		n.Bodies = append(n.Bodies, &s.graph)
	}
	if scopes != nil {
		n.Captures = len(scopes[0].captured)
		n.Inputs = append(n.Inputs, scopes[0].captured...)
	}
	return nil
}

// takeScalarCount has a loop's body that declares its iteration's number as a list of one make that list itself.
func takeScalarCount(body *graph.Graph, loop *graph.Node) {
	if len(body.Inputs) == 0 || len(body.Inputs[0].Shape) != 1 {
		return
	}
	list := body.Inputs[0]
	scalar := &graph.Value{Name: list.Name, Tensor: tensor.Tensor{Type: list.Type, Shape: tensor.Shape{}}}
	shape := &graph.Value{Name: list.Name, Tensor: tensor.Of(tensor.Int64, tensor.Shape{1}, int64(1))}
	body.Inputs[0] = scalar
	body.Nodes = slices.Insert(body.Nodes, 0, &graph.Node{Op: "Reshape", Opset: loop.Opset, Inputs: []*graph.Value{scalar, shape}, Outputs: []*graph.Value{list}})
}

// encodeBody writes a body as an attribute's graph, in which what it captures goes by its outer name.
func (w *writer) encodeBody(n *graph.Node, source *graph.Graph) (message, error) {
	body := source.Clone()
	own := len(body.Inputs) - n.Captures
	for i, port := range body.Inputs[own:] {
		w.names[port] = w.name(n.Inputs[len(n.OwnInputs())+i])
	}
	// ONNX wants each output made by a node of the body, and only once.
	for i, v := range body.Outputs {
		if v.IsConstant() || slices.Contains(body.Inputs, v) || slices.Contains(body.Outputs[:i], v) {
			copied := &graph.Value{Name: v.Name}
			copied.Type = v.Type
			body.Nodes = append(body.Nodes, &graph.Node{Op: "Identity", Opset: n.Opset, Inputs: []*graph.Value{v}, Outputs: []*graph.Value{copied}})
			body.Outputs[i] = copied
		}
	}
	body.Inputs = body.Inputs[:own]
	encoded, err := w.encodeGraph(body, Envelope{})
	for _, v := range body.Reads() {
		if v.IsConstant() {
			encoded = encoded.bytes(5, append(tensorHead(w.name(v), v.Tensor), v.Data...))
		}
	}
	return encoded, err
}
