package compress

import (
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

type value = *graph.Value

// leastOpset is the first with a scale for each channel.
const leastOpset = 13

func constant(name string, t tensor.Tensor) value { return &graph.Value{Name: name, Tensor: t} }

func floats(name string, shape tensor.Shape, numbers ...float32) value {
	return constant(name, tensor.Of(tensor.Float32, shape, numbers...))
}

func integers(name string, numbers ...int) value {
	t := tensor.New(tensor.Int64, tensor.Shape{len(numbers)})
	for i, n := range numbers {
		t.Int64s()[i] = int64(n)
	}
	return constant(name, t)
}

func isFloats(v value) bool { return v != nil && v.IsConstant() && v.Type == tensor.Float32 }

// editor writes a graph's list of nodes anew.
type editor struct {
	opset int
	nodes []*graph.Node
}

// rebuild passes each node to visit, which may change it and add others before it. A node that it returns nil for is dropped.
func rebuild(g *graph.Graph, visit func(*editor, *graph.Node) *graph.Node) {
	e := &editor{}
	for _, n := range g.Nodes {
		e.opset = max(n.Opset, leastOpset)
		if n = visit(e, n); n != nil {
			e.nodes = append(e.nodes, n)
		}
	}
	g.Nodes = e.nodes
}

func (e *editor) add(op string, attrs graph.Attrs, inputs ...value) value {
	result := &graph.Value{Name: inputs[0].Name + "." + op}
	e.nodes = append(e.nodes, &graph.Node{Op: op, Opset: e.opset, Attrs: attrs, Inputs: inputs, Outputs: []value{result}})
	return result
}

// links says who makes and who reads each value. A graph's output has a nil reader.
type links struct {
	maker   map[value]*graph.Node
	readers map[value][]*graph.Node
}

func linksOf(g *graph.Graph) links {
	l := links{map[value]*graph.Node{}, map[value][]*graph.Node{}}
	for _, n := range g.Nodes {
		for _, v := range n.Inputs {
			if !slices.Contains(l.readers[v], n) {
				l.readers[v] = append(l.readers[v], n)
			}
		}
		for _, v := range n.Outputs {
			l.maker[v] = n
		}
	}
	for _, v := range g.Outputs {
		l.readers[v] = append(l.readers[v], nil)
	}
	return l
}

// onlyReader returns nil unless v goes to exactly one node.
func (l links) onlyReader(v value) *graph.Node {
	if len(l.readers[v]) != 1 {
		return nil
	}
	return l.readers[v][0]
}

// split sees a shape as three sizes: before an axis, along it, and after it.
func split(s tensor.Shape, axis int) (before, along, after int) {
	return s[:axis].Count(), s[axis], s[axis+1:].Count()
}

// take keeps some positions along one axis of a float constant.
func take(v value, axis int, kept []int) value {
	before, along, after := split(v.Shape, axis)
	shape := slices.Clone(v.Shape)
	shape[axis] = len(kept)
	numbers := make([]float32, 0, shape.Count())
	for i := range before {
		for _, at := range kept {
			numbers = append(numbers, v.Floats()[(i*along+at)*after:][:after]...)
		}
	}
	return floats(v.Name, shape, numbers...)
}
