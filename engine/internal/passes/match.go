package passes

import (
	"edged/engine/internal/derived"
	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

type value = *graph.Value

// web lets a rule look back from a node at what makes its inputs. A rule changes only that
// node, so any other reader of what it skips over still finds it there.
type web struct {
	derived *derived.Store
	nodes   []*graph.Node
	// functions holds what each spelling that has been probed computes, or zero for no known function.
	functions map[string]ops.ActivationKind
	makers    map[value]*graph.Node
}

func everyNode(rule func(*web, *graph.Node)) func(*graph.Graph) {
	return func(g *graph.Graph) {
		w := &web{derived: g.Derived, nodes: make([]*graph.Node, 0, len(g.Nodes)), makers: make(map[value]*graph.Node, len(g.Nodes))}
		for _, n := range g.Nodes {
			rule(w, n)
			w.add(n)
		}
		g.Nodes = w.nodes
	}
}

func (w *web) add(n *graph.Node) {
	w.nodes = append(w.nodes, n)
	for _, v := range n.Outputs {
		w.makers[v] = n
	}
}

// emit adds a node ahead of the one that the rule is looking at.
func (w *web) emit(like *graph.Node, kernel graph.Kernel, shape tensor.Shape, inputs ...value) value {
	y := &graph.Value{Name: like.Name, Tensor: tensor.Tensor{Type: tensor.Float32, Shape: shape}}
	w.add(&graph.Node{Name: like.Name, Op: like.Op, Kernel: kernel, Inputs: inputs, Outputs: []value{y}})
	return y
}

func (w *web) reshape(like *graph.Node, x value, shape tensor.Shape) value {
	if x.Shape.Equal(shape) {
		return x
	} else if x.IsConstant() {
		return constant(x.Name, shape, x.Floats())
	}
	return w.emit(like, ops.View{}, shape, x)
}

// madeBy returns the kernel that makes v, and its inputs, if it is a K.
func madeBy[K graph.Kernel](w *web, v value) (kernel K, inputs []value) {
	if n := w.makers[v]; n != nil {
		if kernel, ok := n.Kernel.(K); ok {
			return kernel, n.Inputs
		}
	}
	return kernel, nil
}

// operands returns the inputs of the elementwise operation that makes v, if it is op.
func (w *web) operands(v value, op ops.Operation) []value {
	if k, inputs := madeBy[ops.Elementwise](w, v); k.Op == op && len(k.Then) == 0 {
		return inputs
	}
	return nil
}

// step returns the function that makes v and its argument, or nil if v is made otherwise.
func (w *web) step(v value, kind ops.ActivationKind) (ops.Activation, value) {
	if k, inputs := madeBy[ops.Elementwise](w, v); k.Op == ops.Copy && len(k.Then) == 1 && k.Then[0].Kind == kind {
		return k.Then[0], inputs[0]
	}
	return ops.Activation{}, nil
}

func constant(name string, shape tensor.Shape, values []float32) value {
	return &graph.Value{Name: name, Tensor: tensor.Of(tensor.Float32, shape, values...)}
}
