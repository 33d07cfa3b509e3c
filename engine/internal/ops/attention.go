package ops

import (
	"cmp"
	"math"
	"slices"

	"edged/engine/internal/tensor"
)

// The operator is the cached form. A file spells the other out, and the passes recognise it.
func init() {
	defineBuiltin("Attention", 3, func(c *call) value {
		queries := c.Inputs[AttentionQueries]
		cache := c.needCache(c.Inputs[AttentionCache], c.Inputs[AttentionPlaces], queries)
		c.need(queries.Shape[1]%(cache.Heads*cache.Width) == 0, "%v cannot share %d heads of keys", queries.Shape, cache.Heads)
		attention := Attention{
			Scale:       c.floatAttr("scale", 1),
			Cached:      true,
			Window:      cmp.Or(c.intAttr("window", 0), cache.Context),
			Depth:       c.intAttr("depth", cache.Context),
			Consecutive: c.flag("consecutive"),
		}
		return c.emit(attention, tensor.Float32, queries.Shape, c.Inputs...)
	})
}

// The inputs of an Attention. All but the mask, which may be left out, have the same leading axes.
const (
	AttentionQueries = iota // [..., queries, depth]
	AttentionKeys           // [..., depth, keys]
	AttentionValues         // [..., keys, width]
	AttentionMask           // broadcasts to [..., queries, keys]
)

// The inputs of a Cached one. Its queries and its result are [rows, heads × width], and neighbouring heads share a head of the cache.
const (
	AttentionCache = iota + 1
	AttentionPlaces
)

// Attention computes softmax(Scale * queries·keys + mask)·values.
type Attention struct {
	Scale   float32
	ZeroNaN bool // a query whose every key is masked with -infinity gets zeros

	// Cached takes the keys and values from a KV cache, in which each query sees its own sequence up to its own place.
	// The fields that follow are for that form.
	Cached bool
	Window int // how many positions a query sees, its own included
	// What a back end may assume.
	Depth       int  // every position is below this
	Consecutive bool // the rows are padding and then successive positions of one slot
}

// Span returns the first position of the cache that a query sees, and how many.
func (a Attention) Span(place []float32) (first, count int) {
	end := int(place[PlacePosition]) + 1
	first = max(end-a.Window, 0)
	return first, max(end-first, 0)
}

// visible is what one query attends to.
type visible struct {
	count      int
	key, value func(i int) []float32 // valid until the next call of either
	mask       []float32             // nil for none
	maskStep   int
}

// attend defines both forms, for one query.
func (a Attention) attend(y, query []float32, seen visible) {
	clear(y)
	if seen.count == 0 {
		return
	}
	scores := make([]float64, seen.count)
	for i := range scores {
		score := a.Scale * innerProduct(query, seen.key(i))
		if seen.mask != nil {
			score += seen.mask[i*seen.maskStep]
		}
		scores[i] = float64(score)
	}
	largest, total := slices.Max(scores), 0.0
	for i := range scores {
		scores[i] = math.Exp(scores[i] - largest)
		total += scores[i]
	}
	if a.ZeroNaN && math.IsNaN(total) {
		return
	}
	for i, score := range scores {
		weight := float32(score / total)
		for j, v := range seen.value(i) {
			y[j] += weight * v
		}
	}
}

// Run implements graph.Kernel.
func (a Attention) Run(in, out []tensor.Tensor) {
	if a.Cached {
		a.overCache(in, out[0])
	} else {
		a.overInputs(in, out[0])
	}
}

func (a Attention) overCache(in []tensor.Tensor, out tensor.Tensor) {
	queries, cache := in[AttentionQueries], CacheOf(in[AttentionCache])
	width := cache.Width
	heads := queries.Shape[1] / width
	line := make([]float32, width)
	var firstKey, firstValue int
	seen := visible{
		key:   func(i int) []float32 { return cache.Load(line, firstKey+i) },
		value: func(i int) []float32 { return cache.Load(line, firstValue+i) },
	}
	for item := range queries.Shape[0] * heads {
		place := RowOf(in[AttentionPlaces], item/heads)
		slot, shared := int(place[PlaceSlot]), item%heads/(heads/cache.Heads)
		first, count := a.Span(place)
		firstKey = cache.Line(slot, shared, Keys) + first
		firstValue = cache.Line(slot, shared, Values) + first
		seen.count = count
		a.attend(out.Floats()[item*width:][:width], queries.Floats()[item*width:][:width], seen)
	}
}

func (a Attention) overInputs(in []tensor.Tensor, out tensor.Tensor) {
	batch, queries, depth := in[AttentionQueries].Shape.Matrices()
	_, count, width := in[AttentionValues].Shape.Matrices()
	mask := optional(in, AttentionMask)
	maskStrides := make([]int, len(batch)+2)
	if mask != nil {
		maskStrides = broadcastStrides(in[AttentionMask].Shape, len(batch)+2)
	}
	keys := make([]float32, count*depth) // of one matrix, a key to a row
	each(batch, maskStrides, maskStrides, func(matrix, maskAt, _ int) {
		for i, v := range in[AttentionKeys].Floats()[matrix*len(keys):][:len(keys)] {
			keys[i%count*depth+i/count] = v
		}
		values := in[AttentionValues].Floats()[matrix*count*width:]
		split(queries, func(first, end int) {
			seen := visible{
				count:    count,
				key:      func(i int) []float32 { return keys[i*depth:][:depth] },
				value:    func(i int) []float32 { return values[i*width:][:width] },
				maskStep: maskStrides[len(batch)+1],
			}
			for query := first; query < end; query++ {
				if mask != nil {
					seen.mask = mask[maskAt+query*maskStrides[len(batch)]:]
				}
				row := matrix*queries + query
				a.attend(out.Floats()[row*width:][:width], in[AttentionQueries].Floats()[row*depth:][:depth], seen)
			}
		})
	})
}
