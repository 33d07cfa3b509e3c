package dispatch

import (
	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
)

func init() {
	handle(rule[ops.QKV]{lower: (*builder).qkv, refuse: func(n *graph.Node, _ ops.QKV) string {
		return refuseOddRows(n.Inputs[ops.QKVProject+ops.ProjectInput])
	}})
	handle(rule[ops.Rotary]{lower: (*builder).rotary})
	handle(rule[ops.Store]{lower: (*builder).store})
}

func (b *builder) qkv(n *graph.Node, k ops.QKV) {
	heads := k.BindHeads(ops.Operands(n.Inputs))
	weights := k.Project.BindValues(n.Inputs[ops.QKVProject:])
	input := n.Inputs[ops.QKVProject+ops.ProjectInput]
	queries := b.tokenRows(false, n.Outputs[0].Shape...)
	b.views[n.Outputs[0]] = queries
	tokens := queries.shape[0]
	w := headWork{Heads: heads, queries: queries, cache: n.Inputs[ops.QKVCache], places: b.floatRows(n.Inputs[ops.QKVPlaces]).buffer}
	if positions := n.Inputs[ops.QKVPositions]; positions != n.Inputs[ops.QKVPlaces] || k.Rotary.Sections != [ops.MaxPositions]int{} {
		w.positions = b.floatRows(positions).buffer
	}
	// The projection can finish the work itself if that needs only the pair of rows that an invocation sums.
	byPairs := heads.QueryGain == nil && !heads.Rotary.Halves && !heads.Cache.Int8 && w.positions == nil
	if byPairs && !b.suitsMatrices(weights, tokens) {
		b.addProjection(projection{Projection: weights, x: b.floatRows(input), y: queries, other: w.places, heads: &w})
		return
	}
	b.addHeadWork(w, b.project(weights, input, nil, tokens, false))
}

// rotary treats every head as a query.
func (b *builder) rotary(n *graph.Node, k ops.Rotary) {
	frequencies := n.Inputs[ops.RotaryFrequencies].Floats()
	positions := b.floatRows(n.Inputs[ops.RotaryPositions]).buffer
	y := b.tokenRows(false, n.Outputs[0].Shape...)
	b.views[n.Outputs[0]] = y
	heads := ops.Heads{Rotary: k, Frequencies: frequencies, Cache: &ops.Cache{Width: 2 * len(frequencies)}}
	b.addHeadWork(headWork{Heads: heads, queries: y, places: positions, positions: positions}, b.floatRows(n.Inputs[ops.RotaryInput]))
}

func (b *builder) store(n *graph.Node, _ ops.Store) {
	keys, values := b.read(n.Inputs[ops.StoreKeys]), b.read(n.Inputs[ops.StoreValues])
	tokens, width := keys.shape[0], keys.shape[1]
	both := b.tokenRows(false, tokens, 2*width)
	b.copyTo(both.narrowed(1, 0, width), keys)
	b.copyTo(both.narrowed(1, width, width), values)
	cache := n.Inputs[ops.StoreCache]
	b.addHeadWork(headWork{
		Heads: ops.Heads{Cache: ops.CacheOf(cache.Tensor)},
		// With no queries the result is never written, so it can be the cache, for which readers must wait.
		queries: view{buffer: b.state(cache), shape: []int{tokens, 0}},
		cache:   cache,
		places:  b.floatRows(n.Inputs[ops.StorePlaces]).buffer,
	}, both)
}

// headWork is what shaders/remember.comp does to rows of queries, keys and values.
type headWork struct {
	ops.Heads
	queries   view  // the result
	cache     value // nil if there are only queries
	places    *Buffer
	positions *Buffer // nil if each row is rotated by its place
}

func (b *builder) addHeadWork(w headWork, x view) {
	c, tokens := w.Cache, x.shape[0]
	headsEach := workgroupSize / (c.Width / 4)
	buffers := []*Buffer{w.queries.buffer, x.buffer, w.places, b.list(w.Frequencies, w.QueryGain, w.KeyGain), w.positions, nil}
	if w.cache != nil {
		buffers[5] = b.state(w.cache)
	}
	settings := words(0, c.Width, int8Group(c), flag(w.Rotary.Halves), flag(w.QueryGain != nil), float(w.Norm.Epsilon))
	if w.positions != nil || w.Frequencies == nil {
		starts := w.Rotary.SectionStarts()
		settings = append(settings, words(flag(w.Frequencies != nil), flag(w.positions != nil), starts[0], starts[1], starts[2])...)
	}
	step := &Step{Sizes: cacheSizes(c, w.queries.shape[1], tokens), Buffers: buffers, Bytes: 2 * x.bytes()}
	b.addBest(step, tokens, Kernel{
		Shader:      "remember",
		Threads:     headsEach * c.Width / 4,
		SharedQuads: workgroupSize,
		Workgroups:  ceilDiv(x.shape.Count()/c.Width, headsEach),
		Settings:    settings,
	})
}
