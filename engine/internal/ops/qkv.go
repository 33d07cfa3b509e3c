package ops

import "edged/engine/internal/tensor"

// The inputs of a QKV.
const (
	QKVCache       = iota
	QKVPlaces      // as a Store's
	QKVPositions   // as a Rotary's
	QKVFrequencies // as a Rotary's
	QKVQueryGain   // one head wide; heads are not normalised if this and the next are left out
	QKVKeyGain
	QKVProject // and all that follow are the inputs of the Project
)

// QKV is all that comes before attention: it projects its input to queries, keys and values, normalises and rotates
// each head of the first two, and stores the last two. It gives the queries and the cache. Only the passes make one.
type QKV struct {
	Project  Project
	HeadNorm Norm
	Rotary   Rotary
}

// Heads is the part of a QKV that follows its projection, with its weights and its cache.
type Heads struct {
	Norm                            Norm
	Rotary                          Rotary
	Cache                           *Cache
	Frequencies, QueryGain, KeyGain []float32
}

// BindHeads takes the weights and the cache from a kernel's operands.
func (k QKV) BindHeads(in []tensor.Tensor) Heads {
	return Heads{
		Norm:        k.HeadNorm,
		Rotary:      k.Rotary,
		Cache:       CacheOf(in[QKVCache]),
		Frequencies: in[QKVFrequencies].Floats(),
		QueryGain:   in[QKVQueryGain].Floats(),
		KeyGain:     in[QKVKeyGain].Floats(),
	}
}

// Run implements graph.Kernel.
func (k QKV) Run(in, out []tensor.Tensor) {
	projection, heads := k.Project.Bind(in[QKVProject:]), k.BindHeads(in)
	projected := tensor.New(tensor.Float32, shape{out[0].Shape[0], projection.Width()})
	projection.apply(projected, in[QKVProject+ProjectInput], tensor.Tensor{})
	turns := make([]float32, heads.Cache.Width)
	for i := range projected.Shape[0] {
		heads.Finish(RowOf(out[0], i), RowOf(projected, i), RowOf(in[QKVPlaces], i), RowOf(in[QKVPositions], i), turns)
	}
}

// Finish takes one row. It writes over projected, and over turns, which is one head wide.
func (h *Heads) Finish(queries, projected, place, positions, turns []float32) {
	if place[PlacePosition] < 0 {
		return
	}
	width := h.Cache.Width
	keysAndValues := projected[len(queries):]
	keys, values := keysAndValues[:len(keysAndValues)/2], keysAndValues[len(keysAndValues)/2:]
	copy(queries, projected)
	h.Rotary.fillTurns(turns, h.Frequencies, positions)
	normaliseAndRotate := func(heads, gain []float32) {
		for ; len(heads) > 0; heads = heads[width:] {
			if gain != nil {
				h.Norm.Row(heads[:width], heads[:width], gain)
			}
			h.Rotary.rotate(heads, turns)
		}
	}
	normaliseAndRotate(queries, h.QueryGain)
	normaliseAndRotate(keys, h.KeyGain)
	h.Cache.storeRow(place, keys, values)
}
