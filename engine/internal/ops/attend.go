package ops

import (
	"math"
	"slices"

	"edged/engine/internal/tensor"
)

// Rotary turns each pair of a head's elements by its frequency times the position.
type Rotary struct {
	Frequencies []float32
	// Halves pairs each element of the first half with one of the second. Otherwise neighbours pair up.
	Halves bool
}

// Turns fills out with the cosine and sine for each pair.
func (r Rotary) Turns(out []float32, position int) {
	for i, frequency := range r.Frequencies {
		sin, cos := math.Sincos(float64(float32(position) * frequency))
		out[2*i], out[2*i+1] = float32(cos), float32(sin)
	}
}

func (r Rotary) rotate(head, turns []float32) {
	for i := range r.Frequencies {
		a, b := 2*i, 2*i+1
		if r.Halves {
			a, b = i, i+len(r.Frequencies)
		}
		cos, sin := turns[2*i], turns[2*i+1]
		head[a], head[b] = head[a]*cos-head[b]*sin, head[a]*sin+head[b]*cos
	}
}

// QKV projects its first input to queries, keys and values, normalises and rotates each head of the
// first two, and stores the last two in the cache at the places that are its second input. It gives the queries.
type QKV struct {
	Project            Project
	QueryNorm, KeyNorm RMS // both or neither
	Rotary             Rotary
	Cache              *Cache
}

// Run implements graph.Kernel.
func (k QKV) Run(in, out []tensor.Tensor) {
	all := tensor.New(tensor.Float32, shape{out[0].Shape[0], k.Project.Width()})
	k.Project.Run(in[:1], []tensor.Tensor{all})
	turns := make([]float32, k.Cache.Width)
	for i := range all.Shape[0] {
		k.Finish(RowOf(out[0], i), RowOf(all, i), RowOf(in[1], i), turns)
	}
}

// Finish does what follows the projection, for one token. It writes over projected, and turns, which is one head wide.
func (k QKV) Finish(queries, projected, place, turns []float32) {
	c, position, slot := k.Cache, int(place[PlacePosition]), int(place[PlaceSlot])
	if position < 0 {
		return
	}
	k.Rotary.Turns(turns, position)
	for at := 0; at < len(queries); at += c.Width {
		k.QueryNorm.Apply(queries[at:][:c.Width], projected[at:][:c.Width])
		k.Rotary.rotate(queries[at:], turns)
	}
	for head := range c.Heads {
		key := projected[len(queries)+head*c.Width:][:c.Width]
		k.KeyNorm.Apply(key, key)
		k.Rotary.rotate(key, turns)
		c.Store(c.Line(slot, head, Keys)+position, key)
		c.Store(c.Line(slot, head, Values)+position, projected[len(queries)+(c.Heads+head)*c.Width:][:c.Width])
	}
}

// Attend lets each query of its first input attend to the cache, up to the place that its second gives.
// Neighbouring heads share a head of the cache.
type Attend struct {
	Cache  *Cache
	Scale  float32
	Window int // how many positions a query sees, its own included

	// What a plan may assume.
	Depth       int  // every position is below this
	Consecutive bool // the rows are padding and then successive positions of one slot
}

// Span returns the first position that a query sees, and how many.
func (a Attend) Span(place []float32) (first, count int) {
	end := int(place[PlacePosition]) + 1
	first = max(end-a.Window, 0)
	return first, max(end-first, 0)
}

// Run implements graph.Kernel.
func (a Attend) Run(in, out []tensor.Tensor) {
	c, line := a.Cache, make([]float32, a.Cache.Width)
	heads := in[0].Shape[1] / c.Width
	clear(out[0].Data)
	for item := range in[0].Shape[0] * heads {
		place, shared := RowOf(in[1], item/heads), item%heads/(heads/c.Heads)
		query, y := in[0].Floats()[item*c.Width:], out[0].Floats()[item*c.Width:]
		first, count := a.Span(place)
		if count == 0 {
			continue
		}
		scores := make([]float64, count)
		for i := range scores {
			c.Load(line, c.Line(int(place[PlaceSlot]), shared, Keys)+first+i)
			scores[i] = float64(a.Scale * innerProduct(line, query))
		}
		largest, total := slices.Max(scores), 0.0
		for i := range scores {
			scores[i] = math.Exp(scores[i] - largest)
			total += scores[i]
		}
		for i, score := range scores {
			c.Load(line, c.Line(int(place[PlaceSlot]), shared, Values)+first+i)
			for j, v := range line {
				y[j] += float32(score/total) * v
			}
		}
	}
}
