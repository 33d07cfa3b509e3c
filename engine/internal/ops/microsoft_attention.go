package ops

import (
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

func init() {
	defineMany("com.microsoft.Attention", 2, 7, projectedAttention)
	defineMany("com.microsoft.MultiHeadAttention", 1, 10, multiHeadAttention)
	defineMany("com.microsoft.GroupQueryAttention", 1, 17, groupQueryAttention, groupTotalLength)
	define("com.microsoft.RotaryEmbedding", 4, 4, fusedRotary)
}

// refuseInputs names the first of some optional inputs that the node has.
func (c *call) refuseInputs(first int, names ...string) {
	for i, name := range names {
		c.support(c.Input(first+i) == nil, "with %s", name)
	}
}

// maskKeys takes ONNX Runtime's forms: each item's length, perhaps followed by each one's start, or a flag for each key.
// It also applies the attribute "unidirectional", to queries that follow so many earlier tokens.
func (l *layer) maskKeys(mask value, earlier int) {
	if l.flag("unidirectional") {
		l.limit(l.queryPositions(l.scalar(tensor.Float32, float64(earlier))), -1, 0)
	}
	if mask == nil {
		return
	}
	batch := l.queries.Shape[0]
	var visible value
	switch s := mask.Shape; {
	case s.Equal(shape{batch}):
		visible = l.binary(Less, l.keyPositions(), l.perItem(mask))
	case s.Equal(shape{2 * batch}):
		visible = l.binary(Min, l.binary(Less, l.keyPositions(), l.perItem(l.narrow(mask, 0, 0, batch))),
			l.binary(LessOrEqual, l.perItem(l.narrow(mask, 0, batch, batch)), l.keyPositions()))
	default:
		l.support(len(s) == 2 || len(s) == 3, "with a mask of the form %v", s)
		flags := l.reshape(l.cast(mask, tensor.Float32), slices.Concat(s[:1], ones(4-len(s)), s[1:]))
		visible = l.binary(Less, l.scalar(tensor.Float32, 0), flags)
	}
	l.penalise(visible, l.floatAttr("mask_filter_value", -10000))
}

func projectedAttention(c *call) values {
	const bias, mask, past, scoreBias = 2, 3, 4, 5
	c.support(!c.flag("do_rotary"), "with do_rotary")
	c.support(!c.flag("past_present_share_buffer"), "with past_present_share_buffer")
	c.needRank(c.Inputs[0], 3, 3)
	c.needRank(c.Inputs[1], 2, 2)
	projected := c.plus(c.matMul(c.Inputs[0], c.Inputs[1]), c.Input(bias))
	c.needRank(projected, 3, 3)
	widths := graph.Attr(c.Node, "qkv_hidden_sizes", slices.Repeat([]int{projected.Shape[2] / 3}, 3))
	c.need(len(widths) == 3, "its qkv_hidden_sizes are not three")
	var parts values
	start := 0
	for _, width := range widths {
		parts = append(parts, c.splitHeads(c.narrow(projected, 2, start, width), c.intAttr("num_heads", 0)))
		start += width
	}
	l := layer{call: c, queries: parts[0], keys: parts[1], values: parts[2], bias: c.Input(scoreBias)}
	if both := c.Input(past); both != nil {
		c.needRank(both, 5, 5)
		l.keys = c.afterPast(c.reshape(c.narrow(both, 0, 0, 1), both.Shape[1:]), l.keys)
		l.values = c.afterPast(c.reshape(c.narrow(both, 0, 1, 1), both.Shape[1:]), l.values)
	}
	l.maskKeys(c.Input(mask), l.keyCount()-l.queries.Shape[2])
	y, _ := l.attend()
	if len(c.Outputs) == 1 {
		return values{c.joinHeads(y)}
	}
	half := append(shape{1}, l.keys.Shape...)
	return values{c.joinHeads(y), c.concat(0, c.reshape(l.keys, half), c.reshape(l.values, half))}
}

func multiHeadAttention(c *call) values {
	const bias, mask, scoreBias, pastKeys, pastValues = 3, 4, 5, 6, 7
	c.refuseInputs(8, "past_sequence_length", "cache_indirection")
	c.support(c.Input(1) != nil && c.Input(2) != nil, "with keys and values packed in one input")
	var parts values
	start := 0
	for _, x := range c.Inputs[:3] {
		if c.Input(bias) != nil && len(x.Shape) == 3 { // what is in heads already has had its bias
			c.needRank(c.Inputs[bias], 1, 1)
			x = c.binary(Add, x, c.narrow(c.Inputs[bias], 0, start, x.Shape[2]))
			start += x.Shape[2]
		}
		parts = append(parts, c.splitHeads(x, c.intAttr("num_heads", 0)))
	}
	l := layer{
		call:    c,
		queries: parts[0],
		keys:    c.afterPast(c.Input(pastKeys), parts[1]),
		values:  c.afterPast(c.Input(pastValues), parts[2]),
		bias:    c.Input(scoreBias),
	}
	l.maskKeys(c.Input(mask), l.keyCount()-parts[1].Shape[2])
	y, _ := l.attend()
	return values{c.joinHeads(y), l.keys, l.values}
}

// The inputs of a GroupQueryAttention, after its queries, keys and values.
const (
	groupPastKeys = iota + 3
	groupPastValues
	groupLastPositions // of each item of the batch
	groupTotalLength   // of the longest
	groupCosines
	groupSines
	groupPositions
	groupScoreBias
	groupUnsupported
)

func groupQueryAttention(c *call) values {
	c.refuseInputs(groupUnsupported, "head_sink", "k_scale", "v_scale", "q_norm_weight", "k_norm_weight", "query_seqlens")
	c.support(c.intAttr("smooth_softmax", 0) <= 0, "with smooth_softmax")
	c.support(!c.flag("sliding_window_cache"), "with sliding_window_cache")
	c.support(c.intAttr("causal", 1) != 0, "that is not causal")
	queries, keys, fresh := c.groupedHeads()
	l := layer{call: c, queries: queries, bias: c.Input(groupScoreBias)}
	c.present(groupTotalLength)
	total := int(c.number(groupTotalLength, 0))
	count := queries.Shape[2]
	c.need(total >= count, "its total length is %d, with %d new tokens", total, count)

	earlier := c.scalar(tensor.Float32, 0)
	if total > count { // otherwise these are prompts, padded at their ends
		earlier = c.binary(Sub, c.perItem(c.present(groupLastPositions)), c.scalar(tensor.Float32, float64(count-1)))
	}
	positions := l.queryPositions(earlier)
	if c.flag("do_rotary") {
		indices := c.cast(c.reshape(positions, shape{positions.Shape[0], count}), tensor.Int64)
		if c.Input(groupPositions) != nil {
			indices = c.indices(groupPositions)
		}
		cos := c.lookUp(c.present(groupCosines), indices)
		sin := c.lookUp(c.present(groupSines), indices)
		pairs := c.Inputs[groupCosines].Shape[1]
		l.queries = c.rotate(queries, pairs, cos, sin, c.flag("rotary_interleaved"))
		keys = c.rotate(keys, pairs, cos, sin, c.flag("rotary_interleaved"))
	}
	l.keys = c.writeAfter(c.Input(groupPastKeys), keys, earlier, total)
	l.values = c.writeAfter(c.Input(groupPastValues), fresh, earlier, total)
	l.limit(positions, max(c.intAttr("local_window_size", -1), 0)-1, 0)
	y, _ := l.attend()
	return values{c.joinHeads(y), l.keys, l.values}
}

// groupedHeads takes the queries, keys and values from three inputs, or from the first alone.
func (c *call) groupedHeads() (queries, keys, fresh value) {
	heads, shared := c.intAttr("num_heads", 0), c.intAttr("kv_num_heads", 0)
	if c.Input(1) != nil {
		return c.splitHeads(c.Inputs[0], heads), c.splitHeads(c.Inputs[1], shared), c.splitHeads(c.present(2), shared)
	}
	all := c.splitHeads(c.Inputs[0], heads+2*shared)
	return c.narrow(all, 1, 0, heads), c.narrow(all, 1, heads, shared), c.narrow(all, 1, heads+shared, shared)
}

// writeAfter returns a cache of at least total tokens. Each item has as many of past's as earlier says, then x's, then zeros.
func (c *call) writeAfter(past, x, earlier value, total int) value {
	count := x.Shape[2]
	rows := c.concat(2, c.afterPast(past, x), c.expand(c.scalar(x.Type, 0), resized(x.Shape, 2, 1)))
	room := rows.Shape[2] - count - 1
	total = max(total, room)
	whole := func(number int) value { return c.integers(nil, number) }
	counting := func(count, axis int) value { return c.cast(c.counting(count, axis), tensor.Int64) }

	position := counting(total, 2)
	beyond := c.binary(Sub, position, c.cast(earlier, tensor.Int64))
	source := c.where(c.binary(Less, beyond, whole(0)), position, c.binary(Add, c.binary(Min, beyond, whole(count)), whole(room)))
	head := c.binary(Add, c.binary(Mul, counting(x.Shape[0], 0), whole(x.Shape[1])), counting(x.Shape[1], 1))
	source = c.binary(Add, source, c.binary(Mul, head, whole(rows.Shape[2])))
	return c.reshape(c.lookUp(c.flatten(rows, 3), source), resized(x.Shape, 2, total))
}

func fusedRotary(c *call) value {
	x, positions, cos, sin := c.Inputs[0], c.indices(1), c.Inputs[2], c.Inputs[3]
	c.support(!c.flag("is_packed_batching"), "with is_packed_batching")
	c.needRank(x, 3, 4)
	c.needRank(cos, 2, 2)
	if len(positions.Shape) < 2 { // it holds only the first
		tokens := x.Shape[len(x.Shape)-2]
		positions = c.binary(Add, c.cast(c.reshape(c.counting(tokens, 0), shape{1, tokens}), tensor.Int64), c.reshape(positions, nil))
	}
	heads := c.intAttr("num_heads", 0)
	if heads == 0 {
		heads = x.Shape[2] / max(2*cos.Shape[1], 1)
	}
	return c.rotateLayer(heads, c.lookUp(cos, positions), c.lookUp(sin, positions))
}
