package ops

import (
	"math"
	"slices"

	"edged/engine/internal/tensor"
)

// The operators for whole attention layers are spelt out, as an exporter would, for the passes to recognise.
func init() {
	defineMany("Attention", 3, 7, standardAttention)
	define("RotaryEmbedding", 3, 4, func(c *call) value {
		cos, sin := c.Inputs[1], c.Inputs[2]
		if c.Input(3) != nil {
			cos = c.lookUp(cos, c.indices(3))
			sin = c.lookUp(sin, c.indices(3))
		}
		return c.rotateLayer(c.intAttr("num_heads", 0), cos, sin)
	})
}

// splitHeads turns [batch, tokens, heads × width] into [batch, heads, tokens, width], and leaves that form as it is.
func (c *call) splitHeads(x value, heads int) value {
	c.needRank(x, 3, 4)
	if len(x.Shape) == 4 {
		return x
	}
	c.need(heads > 0 && x.Shape[2]%heads == 0, "%v does not divide into %d heads", x.Shape, heads)
	return c.transpose(c.reshape(x, shape{x.Shape[0], x.Shape[1], heads, x.Shape[2] / heads}), 0, 2, 1, 3)
}

func (c *call) joinHeads(x value) value {
	return c.reshape(c.transpose(x, 0, 2, 1, 3), shape{x.Shape[0], x.Shape[2], x.Shape[1] * x.Shape[3]})
}

// afterPast puts the heads of new tokens after those of earlier ones, if there are any.
func (c *call) afterPast(past, x value) value {
	if past == nil {
		return x
	}
	c.needRank(past, 4, 4)
	return c.concat(2, past, x)
}

// counting returns 0, 1, 2 and so on as floats, along one of the four axes of a layer's scores.
func (c *call) counting(count, axis int) value {
	v := c.constant(tensor.Float32, resized(ones(4), axis, count))
	for i := range v.Floats() {
		v.Floats()[i] = float32(i)
	}
	return v
}

// perItem shapes a list with a number for each item of the batch, to broadcast over scores.
func (c *call) perItem(list value) value { return c.along(c.cast(list, tensor.Float32), 0, 4) }

// layer is the attention of queries to keys and values, each [batch, heads, tokens, width].
type layer struct {
	*call
	queries, keys, values value
	// bias is added to the scores. It may be nil.
	bias value
	// mayHideAll says that some query may see no key. Its result is then zeros.
	mayHideAll bool
}

func (l *layer) keyCount() int { return l.keys.Shape[2] }

func (l *layer) keyPositions() value { return l.counting(l.keyCount(), 3) }

// queryPositions counts on from a first position, which may differ between the items of the batch.
func (l *layer) queryPositions(first value) value {
	return l.binary(Add, l.counting(l.queries.Shape[2], 2), first)
}

func (l *layer) addBias(bias value) {
	if bias != nil {
		l.bias = l.plus(bias, l.bias)
	}
}

// penalise adds a penalty to the scores where visible does not hold.
func (l *layer) penalise(visible value, penalty float32) {
	t := l.queries.Type
	l.addBias(l.where(visible, l.scalar(t, 0), l.scalar(t, float64(penalty))))
}

// limit hides the keys that lie more than so many positions before or after a query. A negative number sets no limit.
func (l *layer) limit(positions value, before, after int) {
	if before >= 0 {
		l.penalise(l.binary(LessOrEqual, l.binary(Sub, positions, l.scalar(tensor.Float32, float64(before))), l.keyPositions()), -infinity)
	}
	if after >= 0 {
		l.penalise(l.binary(LessOrEqual, l.keyPositions(), l.binary(Add, positions, l.scalar(tensor.Float32, float64(after)))), -infinity)
	}
}

// shared repeats each head of keys or values for the neighbouring heads of queries that share it.
func (l *layer) shared(x value) value {
	heads, own := l.queries.Shape[1], x.Shape[1]
	if own == heads {
		return x
	}
	l.need(own > 0 && heads%own == 0, "%d heads of queries cannot share %d", heads, own)
	grouped := l.reshape(x, slices.Insert(slices.Clone(x.Shape), 2, 1))
	return l.reshape(l.expand(grouped, resized(grouped.Shape, 2, heads/own)), resized(x.Shape, 1, heads))
}

// attend also returns the scores at each stage: scaled, capped, biased, and as weights.
func (l *layer) attend() (result value, stages values) {
	l.need(l.queries.Type.IsFloat(), "its queries are %s, but must be floats", l.queries.Type)
	scale := float64(l.floatAttr("scale", 0))
	if scale == 0 {
		scale = 1 / math.Sqrt(float64(l.queries.Shape[3]))
	}
	product := l.matMul(l.queries, l.transpose(l.shared(l.keys), 0, 1, 3, 2))
	scaled := l.binary(Mul, product, l.scalar(product.Type, scale))
	capped := scaled
	if most := l.floatAttr("softcap", 0); most > 0 {
		capped = l.times(l.apply(l.binary(Div, scaled, l.scalar(scaled.Type, float64(most))), Activation{Kind: Tanh}), most)
	}
	biased := l.plus(capped, l.bias)
	l.need(biased.Shape.Equal(scaled.Shape), "its masks, of %v, do not fit scores of %v", biased.Shape, scaled.Shape)
	weights := l.softmax(biased, Softmax{Axis: 3})
	if l.mayHideAll {
		weights = l.where(l.binary(NotEqual, weights, weights), l.scalar(weights.Type, 0), weights)
	}
	return l.matMul(weights, l.cast(l.shared(l.values), weights.Type)), values{scaled, capped, biased, weights}
}

func standardAttention(c *call) values {
	const mask, pastKeys, pastValues, lengths = 3, 4, 5, 6
	keys := c.splitHeads(c.Inputs[1], c.intAttr("kv_num_heads", 0))
	l := layer{
		call:    c,
		queries: c.splitHeads(c.Inputs[0], c.intAttr("q_num_heads", 0)),
		keys:    c.afterPast(c.Input(pastKeys), keys),
		values:  c.afterPast(c.Input(pastValues), c.splitHeads(c.Inputs[2], c.intAttr("kv_num_heads", 0))),
	}
	if given := c.Input(mask); given != nil {
		c.needRank(given, 1, 4)
		if given.Type == tensor.Bool {
			l.penalise(given, -infinity)
		} else {
			l.addBias(c.cast(given, l.queries.Type))
		}
		last := len(given.Shape) - 1
		if missing := l.keyCount() - given.Shape[last]; missing > 0 {
			l.bias = c.concat(last, l.bias, c.expand(c.scalar(l.bias.Type, math.Inf(-1)), resized(given.Shape, last, missing)))
		}
	}
	first := c.scalar(tensor.Float32, float64(l.keyCount()-keys.Shape[2]))
	if given := c.Input(lengths); given != nil {
		l.penalise(c.binary(Less, l.keyPositions(), c.perItem(given)), -infinity)
		first = c.binary(Sub, c.perItem(given), c.scalar(tensor.Float32, float64(l.queries.Shape[2])))
	}
	before, after := c.intAttr("left_window_size", -1), c.intAttr("right_window_size", -1)
	if c.flag("is_causal") {
		after = 0
	}
	l.limit(l.queryPositions(first), before, after)
	l.mayHideAll = c.Input(mask) != nil || c.Input(lengths) != nil || before >= 0

	y, stages := l.attend()
	if len(c.Inputs[0].Shape) == 3 {
		y = c.joinHeads(y)
	}
	stage := c.intAttr("qk_matmul_output_mode", 0)
	c.need(stage >= 0 && stage < len(stages), "there is no qk_matmul_output_mode %d", stage)
	return values{y, l.keys, l.values, stages[stage]}
}

// rotateLayer rotates the first input, which keeps its form.
func (c *call) rotateLayer(heads int, cos, sin value) value {
	x := c.Inputs[0]
	y := c.splitHeads(x, heads)
	width := c.intAttr("rotary_embedding_dim", 0)
	if width == 0 {
		width = y.Shape[3]
	}
	y = c.rotate(y, width/2, cos, sin, c.flag("interleaved"))
	if len(x.Shape) == 3 {
		return c.joinHeads(y)
	}
	return y
}

// rotate turns that many pairs at the start of each head, by cosines and sines that are [batch, tokens, pairs or more].
func (c *call) rotate(x value, pairs int, cos, sin value, interleaved bool) value {
	c.need(pairs > 0 && pairs <= x.Shape[3]/2, "heads %d wide do not have %d pairs to turn", x.Shape[3], pairs)
	grouped, pairAxis := slices.Concat(x.Shape[:3], shape{2, pairs}), 3
	if interleaved {
		grouped, pairAxis = slices.Concat(x.Shape[:3], shape{pairs, 2}), 4
	}
	factor := func(table value) value {
		c.needRank(table, 3, 3)
		s := slices.Concat(shape{table.Shape[0], 1, table.Shape[1]}, resized(grouped, pairAxis, 1)[3:])
		return c.reshape(c.narrow(table, 2, 0, pairs), s)
	}
	cos = factor(cos)
	sin = factor(sin)
	turning := c.reshape(c.narrow(x, 3, 0, 2*pairs), grouped)
	a := c.narrow(turning, pairAxis, 0, 1)
	b := c.narrow(turning, pairAxis, 1, 1)
	turned := c.concat(pairAxis,
		c.binary(Sub, c.binary(Mul, a, cos), c.binary(Mul, b, sin)),
		c.binary(Add, c.binary(Mul, a, sin), c.binary(Mul, b, cos)))
	return c.concat(3, c.reshape(turned, resized(x.Shape, 3, 2*pairs)), c.narrow(x, 3, 2*pairs, x.Shape[3]-2*pairs))
}
