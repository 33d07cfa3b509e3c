package passes

import (
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
)

// rotatedHeads is how queries or keys are made: rotary(norm of each head(projection)), where the norm is optional.
type rotatedHeads struct {
	rotation, projection *graph.Node
	norm                 ops.Norm
	gain                 value
}

func (f fuser) rotatedHeads(v value) (h rotatedHeads, found bool) {
	_, h.rotation = soleMaker[ops.Rotary](f, v)
	if h.rotation == nil {
		return h, false
	}
	x := h.rotation.Inputs[ops.RotaryInput]
	headWidth := 2 * h.rotation.Inputs[ops.RotaryFrequencies].Shape.Count()
	norm, heads, gain := f.rmsNorm(f.beforeView(x))
	if heads != nil && f.uses[x] == 1 && gain.Shape.Count() == headWidth {
		h.norm = norm
		h.gain = gain
		x = f.beforeView(heads)
	}
	_, h.projection = f.plainProjection(x)
	return h, h.projection != nil && x.Shape.Equal(v.Shape)
}

func (f fuser) beforeView(v value) value {
	if _, view := soleMaker[ops.View](f, v); view != nil {
		return view.Inputs[0]
	}
	return v
}

func (h rotatedHeads) treatedAs(other rotatedHeads) bool {
	return h.rotation.Kernel == other.rotation.Kernel && slices.Equal(h.rotation.Inputs[1:], other.rotation.Inputs[1:]) &&
		h.norm == other.norm && (h.gain == nil) == (other.gain == nil)
}

// prepareHeads works back from cached attention, and puts one QKV in place of all that makes its queries and fills its cache.
func (f fuser) prepareHeads(n *graph.Node, attention ops.Attention) {
	if !attention.Cached {
		return
	}
	_, store := soleMaker[ops.Store](f, n.Inputs[ops.AttentionCache])
	if store == nil {
		return
	}
	queries, foundQueries := f.rotatedHeads(n.Inputs[ops.AttentionQueries])
	keys, foundKeys := f.rotatedHeads(store.Inputs[ops.StoreKeys])
	project, values := f.plainProjection(store.Inputs[ops.StoreValues])
	if !foundQueries || !foundKeys || values == nil || !queries.treatedAs(keys) {
		return
	}
	cache, frequencies := store.Inputs[ops.StoreCache], queries.rotation.Inputs[ops.RotaryFrequencies]
	if !readAlike(values, queries.projection) || !readAlike(values, keys.projection) || 2*frequencies.Shape.Count() != ops.CacheOf(cache.Tensor).Width {
		return
	}

	inputs := []value{
		ops.QKVCache:       cache,
		ops.QKVPlaces:      store.Inputs[ops.StorePlaces],
		ops.QKVPositions:   queries.rotation.Inputs[ops.RotaryPositions],
		ops.QKVFrequencies: frequencies,
		ops.QKVQueryGain:   queries.gain,
		ops.QKVKeyGain:     keys.gain,
	}
	f.nodes = slices.DeleteFunc(f.nodes, func(n *graph.Node) bool { return n == store || n == queries.rotation })
	f.add(&graph.Node{
		Name:    store.Label(),
		Op:      "QKV",
		Kernel:  ops.QKV{Project: project, HeadNorm: queries.norm, Rotary: queries.rotation.Kernel.(ops.Rotary)},
		Inputs:  append(inputs, sideBySide(queries.projection, keys.projection, values)...),
		Outputs: []value{n.Inputs[ops.AttentionQueries], n.Inputs[ops.AttentionCache]},
	})
}
