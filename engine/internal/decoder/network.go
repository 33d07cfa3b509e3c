package decoder

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
	"edged/engine/internal/quant"
	"edged/engine/internal/tensor"
)

// shape is what one plan is compiled for.
type shape struct {
	rows        int  // tokens, padding included
	results     int  // how many of the last rows predict a token
	logits      bool // whether their logits come back, rather than the picks
	consecutive bool // see ops.Attend
	depth       int
}

// network is a graph under construction. Its methods are the terms in which
// an architecture is written, and each makes one kernel of as much as can be fused.
type network struct {
	*weights
	shape
	graph          graph.Graph
	tokens, places value
	caches         []*ops.Cache
}

type value = *graph.Value

// build makes the graph from tokens and places to logits or picks.
func (w *weights) build(s shape, caches []*ops.Cache) *graph.Graph {
	n := &network{weights: w, shape: s, caches: caches,
		tokens: &graph.Value{Name: "tokens", Tensor: tensor.Tensor{Type: tensor.Int32, Shape: tensor.Shape{s.rows}}},
		places: floats("places", s.rows, ops.PlaceColumns)}
	n.graph.Inputs = []value{n.tokens, n.places}
	architectures[w.architecture](n)
	return &n.graph
}

// caches describes each layer's, with no memory yet.
func (w *weights) caches(slots, context int, eightBit bool) []*ops.Cache {
	all := make([]*ops.Cache, w.layerCount)
	for i := range all {
		all[i] = &ops.Cache{Slots: slots, Context: context, Heads: w.cacheHeads, Width: w.headWidth, Int8: eightBit}
	}
	return all
}

func floats(name string, shape ...int) value {
	return &graph.Value{Name: name, Tensor: tensor.Tensor{Type: tensor.Float32, Shape: shape}}
}

func sqrt(n int) float32 { return float32(math.Sqrt(float64(n))) }

func (n *network) add(op string, kernel graph.Kernel, result value, inputs ...value) value {
	n.graph.Nodes = append(n.graph.Nodes, &graph.Node{Op: op, Kernel: kernel, Inputs: inputs, Outputs: []value{result}})
	return result
}

func (n *network) embed(scale float32) value {
	return n.add("Embed", ops.Embed{Table: n.matrix("token_embd.weight", n.vocabulary, n.width), Scale: scale},
		floats("token_embd", n.rows, n.width), n.tokens)
}

// predict ends the graph. A model with no matrix for its output uses that of its input.
func (n *network) predict(x value) {
	const tokensInPart = 1024
	name := "output.weight"
	if !n.has(name) {
		name = "token_embd.weight"
	}
	head := ops.Project{Norm: n.rms("output_norm", n.width), Matrices: []*quant.Matrix{n.matrix(name, n.vocabulary, n.width)}}
	y := n.add("Project", head, floats("output", n.results, n.vocabulary), x)
	if !n.logits {
		y = n.add("Pick", ops.Pick{}, floats("pick", n.results, (n.vocabulary+tokensInPart-1)/tokensInPart, 2), y, n.places)
	}
	n.graph.Outputs = []value{y}
}

func (n *network) rms(name string, width int) ops.RMS {
	return ops.RMS{Gain: n.vector(name+".weight", width), Epsilon: n.epsilon}
}

const pairNeighbours, pairHalves = false, true

// rotary also applies Llama 3's scaling, which GGUF stores as a divisor for each frequency.
func (n *network) rotary(base, stretch float32, halves bool) ops.Rotary {
	frequencies := make([]float32, n.headWidth/2)
	for i := range frequencies {
		frequencies[i] = float32(math.Pow(float64(base), -float64(i)/float64(len(frequencies)))) / stretch
	}
	if n.has("rope_freqs.weight") {
		for i, divisor := range n.vector("rope_freqs.weight", len(frequencies)) {
			frequencies[i] /= divisor
		}
	}
	return ops.Rotary{Frequencies: frequencies, Halves: halves}
}

// layer finds its tensors by their names within the block.
type layer struct {
	*network
	index  int
	prefix string
}

func (n *network) layers() iter.Seq[layer] {
	return func(yield func(layer) bool) {
		for i := 0; i < n.layerCount && n.err == nil && yield(layer{n, i, fmt.Sprintf("blk.%d.", i)}); i++ {
		}
	}
}

// normed is a value that whatever reads it will normalise.
type normed struct {
	value
	ops.RMS
}

func (l layer) norm(x value, name string) normed { return normed{x, l.rms(l.prefix+name, l.width)} }

// part names a matrix and its rows.
type part struct {
	name string
	rows int
}

// linear sets matrices side by side, with whichever biases the file has.
func (l layer) linear(x normed, parts ...part) ops.Project {
	p := ops.Project{Norm: x.RMS}
	for _, each := range parts {
		before, m := p.Rows(), l.matrix(l.prefix+each.name+".weight", each.rows, x.Shape[1])
		p.Matrices = append(p.Matrices, m)
		if name := l.prefix + each.name + ".bias"; l.has(name) && l.err == nil {
			p.Bias = slices.Concat(p.Bias, make([]float32, before-len(p.Bias)), l.vector(name, m.Rows))
		}
	}
	if p.Bias != nil && l.err == nil {
		p.Bias = append(p.Bias, make([]float32, p.Rows()-len(p.Bias))...)
	}
	return p
}

func (l layer) apply(name string, p ops.Project, inputs ...value) value {
	return l.add("Project", p, floats(l.prefix+name, l.rows, p.Width()), inputs...)
}

// project gives matrix·x.
func (l layer) project(x value, name string) value {
	return l.apply(name, l.linear(normed{value: x}, part{name, l.width}), x)
}

// addProjected gives to + matrix·x.
func (l layer) addProjected(to, x value, name string) value {
	return l.apply(name, l.linear(normed{value: x}, part{name, l.width}), x, to)
}

// addNormed gives to + norm(x).
func (l layer) addNormed(to, x value, name string) value {
	return l.add("AddNormed", ops.AddNormed{RMS: l.rms(l.prefix+name, l.width)}, floats(l.prefix+name, l.rows, l.width), x, to)
}

// gated gives gate(ffn_gate·x) * ffn_up·x.
func (l layer) gated(x normed, gate ops.Gate) value {
	hidden := l.matrix(l.prefix+"ffn_up.weight", 0, l.width).Rows
	gating, up := part{"ffn_gate", hidden}, part{"ffn_up", hidden}
	p, inputs := l.linear(x, gating, up), []value{x.value}
	if p.Matrices[0].Format != p.Matrices[1].Format {
		p, inputs = l.linear(x, gating), append(inputs, l.apply(up.name, l.linear(x, up), x.value))
	}
	p.Gate = gate
	return l.apply(gating.name, p, inputs...)
}

// attention is what differs between layers and architectures.
type attention struct {
	rotary    ops.Rotary
	normHeads bool
	window    int     // zero for the whole context
	scale     float32 // zero for 1/√width
}

// attend gives softmax(scale * q·keys)·values, after adding x's own keys and values to the cache.
func (l layer) attend(x normed, a attention) value {
	cache, width, shared := l.caches[l.index], l.heads*l.headWidth, l.cacheHeads*l.headWidth
	qkv := ops.QKV{Project: l.linear(x, part{"attn_q", width}, part{"attn_k", shared}, part{"attn_v", shared}), Rotary: a.rotary, Cache: cache}
	if a.normHeads {
		qkv.QueryNorm, qkv.KeyNorm = l.rms(l.prefix+"attn_q_norm", l.headWidth), l.rms(l.prefix+"attn_k_norm", l.headWidth)
	}
	queries := l.add("QKV", qkv, floats(l.prefix+"attn_qkv", l.rows, width), x.value, l.places)
	attend := ops.Attend{Cache: cache, Scale: cmp.Or(a.scale, 1/sqrt(l.headWidth)), Window: cmp.Or(a.window, cache.Context),
		Depth: l.depth, Consecutive: l.consecutive}
	return l.add("Attend", attend, floats(l.prefix+"attn", l.rows, width), queries, l.places)
}
