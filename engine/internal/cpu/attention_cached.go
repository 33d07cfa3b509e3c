package cpu

import (
	"math"

	"edged/engine/internal/kernel"
	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
	"edged/engine/internal/workers"
)

// cachedAttention is the kernel for attention over a KV cache, whose lines it reads as they are stored.
type cachedAttention struct {
	ops.Attention
	cache *ops.Cache
	each  workers.Task

	// Of the current run.
	scratch              *tokenScratch
	queries, places, out tensor.Tensor
}

func newCachedAttention(k ops.Attention, cache *ops.Cache) *cachedAttention {
	a := &cachedAttention{Attention: k, cache: cache}
	a.each = a.head
	return a
}

func (a *cachedAttention) Run(in, out []tensor.Tensor) {
	a.scratch = tokenScratches.Get().(*tokenScratch)
	a.queries = in[ops.AttentionQueries]
	a.places = in[ops.AttentionPlaces]
	a.out = out[0]
	workers.Do(a.queries.Shape.Count()/a.cache.Width, a.each)
	tokenScratches.Put(a.scratch)
	a.scratch = nil
}

// head does one head of one token. Neighbouring items use the same keys and values.
func (a *cachedAttention) head(worker, item int) {
	c, tokens := a.cache, a.queries.Shape[0]
	head, token := item/tokens, item%tokens
	sharedHead := head / (a.queries.Shape[1] / c.Width / c.Heads)
	place := ops.RowOf(a.places, token)
	y := ops.RowOf(a.out, token)[head*c.Width:][:c.Width]
	first, count := a.Span(place)
	if count == 0 {
		clear(y)
		return
	}
	slot := int(place[ops.PlaceSlot])
	scores := grown(&a.scratch.perWorker[worker], count)
	c.Lines(c.Line(slot, sharedHead, ops.Keys)+first).Score(scores, ops.RowOf(a.queries, token)[head*c.Width:][:c.Width])
	total := a.exponentiate(scores)
	c.Lines(c.Line(slot, sharedHead, ops.Values)+first).Blend(y, scores)
	for i := range y {
		y[i] *= 1 / total
	}
}

// exponentiate turns scores into a softmax's weights, and returns what they are to be divided by.
func (a *cachedAttention) exponentiate(scores []float32) (total float32) {
	const negligible = -60 // lower weights would be subnormal in the blend, and slow
	largest := float32(math.Inf(-1))
	for _, score := range scores {
		if score > largest {
			largest = score
		}
	}
	for i, score := range scores {
		scores[i] = (score - largest) * a.Scale
		if scores[i] < negligible {
			scores[i] = negligible
		}
	}
	mapInPlace(kernel.Best().Exp, scores)
	for _, weight := range scores {
		total += weight
	}
	return total
}
