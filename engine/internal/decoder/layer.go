package decoder

import (
	"cmp"
	"fmt"
	"iter"
	"math"

	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
)

// layer finds its tensors by their names within the block.
type layer struct {
	*network
	index  int
	prefix string
}

func (n *network) layers() iter.Seq[layer] {
	return func(yield func(layer) bool) {
		for i := range n.layerCount {
			if n.err != nil || !yield(layer{n, i, fmt.Sprintf("blk.%d.", i)}) {
				return
			}
		}
	}
}

func (l layer) norm(x value, name string) value { return l.rmsNorm(x, l.prefix+name) }

// normHeads normalises each head on its own.
func (l layer) normHeads(x value, name string) value {
	heads := l.reshape(x, -1, int64(l.headWidth))
	return l.reshape(l.norm(heads, name), -1, int64(widthOf(x)))
}

// linear gives matrix·x, plus the bias if the file has one. A width of zero stands for any.
func (l layer) linear(x value, name string, width int) value {
	name = l.prefix + name
	matrix := l.blocks(name+".weight", width, widthOf(x))
	var bias value
	if l.has(name + ".bias") {
		bias = constant(name+".bias", l.vector(name+".bias", matrix.Shape[0]))
	}
	return l.dense(name, x, matrix, bias)
}

// feedForward gives ffn_down·(activate(ffn_gate·x) * ffn_up·x).
func (l layer) feedForward(x value, activate func(value) value) value {
	up := l.linear(x, "ffn_up", 0)
	gate := activate(l.linear(x, "ffn_gate", widthOf(up)))
	return l.linear(l.mul(gate, up), "ffn_down", l.width)
}

func (l layer) queriesKeysValues(x value) (queries, keys, values value) {
	queries = l.linear(x, "attn_q", l.heads*l.headWidth)
	keys = l.linear(x, "attn_k", l.cacheHeads*l.headWidth)
	values = l.linear(x, "attn_v", l.cacheHeads*l.headWidth)
	return queries, keys, values
}

// rotary is one way to rotate heads.
type rotary struct {
	frequencies value
	attrs       graph.Attrs
}

// The ways to pair a head's elements: see ops.Rotary.
const pairNeighbours, pairHalves = 0, 1

// rotary also applies Llama 3's scaling, which GGUF stores as a divisor for each frequency.
func (n *network) rotary(base, stretch float32, pairing int) rotary {
	frequencies := make([]float32, n.headWidth/2)
	for i := range frequencies {
		frequencies[i] = float32(math.Pow(float64(base), -float64(i)/float64(len(frequencies)))) / stretch
	}
	if n.has("rope_freqs.weight") {
		for i, divisor := range n.vector("rope_freqs.weight", len(frequencies)) {
			frequencies[i] /= divisor
		}
	}
	r := rotary{constant("frequencies", frequencies), graph.Attrs{"halves": pairing}}
	if n.positioned { // otherwise a row has one position, and every section goes by it
		r.attrs["sections"] = n.ropeSections
	}
	return r
}

func (l layer) rotate(x value, r rotary) value {
	return l.builtin(x.Name, "Rotary", r.attrs, x, l.positions, r.frequencies)
}

// attention is what differs between layers and families.
type attention struct {
	window int     // zero for the whole context
	scale  float32 // zero for 1/√width
}

// attend adds the keys and values to the layer's cache, and gives softmax(scale * queries·keys)·values over that.
func (l layer) attend(queries, keys, values value, a attention) value {
	cache := l.builtin(l.prefix+"attn_qkv", "Store", nil, l.caches[l.index], l.places, keys, values)
	cache.State = l.caches[l.index].State
	attrs := graph.Attrs{"scale": cmp.Or(a.scale, 1/sqrt(l.headWidth)), "window": a.window, "depth": l.depth}
	if l.consecutive {
		attrs["consecutive"] = 1
	}
	return l.builtin(l.prefix+"attn", "Attention", attrs, queries, cache, l.places)
}

// newCaches makes each layer's KV cache, with no memory yet.
func (w *weights) newCaches(slots, context int, eightBit bool) []value {
	layout := ops.Cache{Slots: slots, Context: context, Heads: w.cacheHeads, Width: w.headWidth, Int8: eightBit}
	caches := make([]value, w.layerCount)
	for i := range caches {
		caches[i] = layout.NewState(fmt.Sprintf("blk.%d.cache", i))
	}
	return caches
}
