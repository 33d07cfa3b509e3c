package decoder

import (
	"math"

	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

// shape is what one plan is compiled for.
type shape struct {
	rows        int  // padding included
	results     int  // how many of the last rows predict a token
	logits      bool // whether their logits come back, rather than the picks
	embedded    bool // the rows are embeddings, rather than tokens
	positioned  bool // the rows bring their own positions
	consecutive bool // see ops.Attention
	depth       int
}

// network is a graph under construction. Its methods and a layer's are the terms in which a
// family is written. They emit ordinary operators, and leave it to the passes to fuse them.
type network struct {
	*weights
	shape
	graph                    graph.Graph
	input, places, positions value
	caches                   []value
}

type value = *graph.Value

// opset is the version of ONNX whose operators a network uses.
const opset = 23

// inputs describes those of a shape's graph, in order: its rows, their places, and perhaps their positions.
func (w *weights) inputs(s shape) []value {
	rows := &graph.Value{Name: "tokens", Tensor: tensor.Tensor{Type: tensor.Int32, Shape: tensor.Shape{s.rows}}}
	if s.embedded {
		rows = floats("embeddings", s.rows, w.width)
	}
	inputs := []value{rows, floats("places", s.rows, ops.PlaceColumns)}
	if s.positioned {
		inputs = append(inputs, floats("positions", s.rows, ops.MaxPositions))
	}
	return inputs
}

// build makes the graph from a shape's inputs to logits or picks.
func (w *weights) build(s shape, caches []value) *graph.Graph {
	inputs := w.inputs(s)
	// A place starts with a position, so the places serve as positions where the rows bring none.
	n := &network{weights: w, shape: s, caches: caches, input: inputs[0], places: inputs[1], positions: inputs[len(inputs)-1]}
	n.graph.Inputs = inputs
	families[w.architecture](n)
	return &n.graph
}

func floats(name string, shape ...int) value {
	return &graph.Value{Name: name, Tensor: tensor.Tensor{Type: tensor.Float32, Shape: shape}}
}

func constant(name string, content []float32) value {
	return &graph.Value{Name: name, Tensor: tensor.Of(tensor.Float32, tensor.Shape{len(content)}, content...)}
}

func integers(content ...int64) value {
	return &graph.Value{Tensor: tensor.Of(tensor.Int64, tensor.Shape{len(content)}, content...)}
}

func sqrt(n int) float32 { return float32(math.Sqrt(float64(n))) }

// op adds an ONNX operator. Its result is taken to be as wide as its first input; the passes infer the true shape.
func (n *network) op(name, op string, attrs graph.Attrs, inputs ...value) value {
	result := floats(name, n.rows, widthOf(inputs[0]))
	n.graph.Nodes = append(n.graph.Nodes, &graph.Node{Op: op, Opset: opset, Attrs: attrs, Inputs: inputs, Outputs: []value{result}})
	return result
}

// builtin is op for one of the engine's own operators.
func (n *network) builtin(name, op string, attrs graph.Attrs, inputs ...value) value {
	result := n.op(name, op, attrs, inputs...)
	n.graph.Nodes[len(n.graph.Nodes)-1].Builtin = true
	return result
}

func widthOf(x value) int { return x.Shape[len(x.Shape)-1] }

func (n *network) add(a, b value) value { return n.op(b.Name, "Add", nil, a, b) }
func (n *network) mul(a, b value) value { return n.op(a.Name, "Mul", nil, a, b) }

func (n *network) silu(x value) value { return n.mul(x, n.op(x.Name, "Sigmoid", nil, x)) }

func (n *network) geluTanh(x value) value {
	return n.op(x.Name, "Gelu", graph.Attrs{"approximate": "tanh"}, x)
}

func (n *network) reshape(x value, sizes ...int64) value {
	y := n.op(x.Name, "Reshape", nil, x, integers(sizes...))
	y.Shape[1] = int(sizes[len(sizes)-1])
	return y
}

// rmsNorm normalises x's last axis, with the gain that the file has under that name.
func (n *network) rmsNorm(x value, name string) value {
	gain := constant(name, n.vector(name+".weight", widthOf(x)))
	return n.op(name, "RMSNormalization", graph.Attrs{"epsilon": n.epsilon}, x, gain)
}

// dense gives matrix·x, plus a bias unless that is nil.
func (n *network) dense(name string, x, matrix, bias value) value {
	y := n.op(name, "Gemm", graph.Attrs{"transB": 1}, x, matrix, bias)
	y.Shape[1] = matrix.Shape[0]
	return y
}

func (n *network) blocks(name string, rows, columns int) value {
	return graph.InBlocks(name, n.matrix(name, rows, columns))
}

// embed starts the graph. Tokens are looked up and scaled, and embeddings are taken as they come.
func (n *network) embed(scale float32) value {
	table := n.blocks("token_embd.weight", n.vocabulary, n.width)
	if n.embedded {
		return n.input
	}
	return n.mul(n.op("token_embd", "Gather", nil, table, n.input), constant("scale", []float32{scale}))
}

// predict ends the graph. A model with no matrix for its output uses that of its input.
func (n *network) predict(x value) {
	name := "output.weight"
	if !n.has(name) {
		name = "token_embd.weight"
	}
	last := n.op("last", "Slice", nil, x, integers(int64(n.rows-n.results)), integers(int64(n.rows)))
	y := n.dense("output", n.rmsNorm(last, "output_norm"), n.blocks(name, n.vocabulary, n.width), nil)
	if !n.logits {
		y = n.builtin("pick", "Pick", nil, y, n.places)
	}
	n.graph.Outputs = []value{y}
}
