package ops

import (
	"math"

	"github.com/x448/float16"

	"edged/engine/internal/graph"
	"edged/engine/internal/quant"
	"edged/engine/internal/tensor"
)

func init() {
	defineBuiltin("Store", 4, func(c *call) value {
		before, keys, values := c.Inputs[StoreCache], c.Inputs[StoreKeys], c.Inputs[StoreValues]
		cache := c.needCache(before, c.Inputs[StorePlaces], keys)
		c.needFloat32(values)
		c.need(keys.Shape[1] == cache.Heads*cache.Width && values.Shape.Equal(keys.Shape),
			"keys %v and values %v do not fit the cache %v", keys.Shape, values.Shape, before.Shape)
		// A cache is exempt from the limit on a tensor's elements, which emit would apply.
		after := new(*before)
		c.Nodes = append(c.Nodes, &graph.Node{Name: c.Label(), Op: c.Op, Kernel: Store{}, Inputs: c.Inputs, Outputs: []value{after}})
		return after
	})
}

// needCache refuses all but a KV cache, rows of heads that fit it, and a place for each row.
func (c *call) needCache(v, places, rows value) *Cache {
	c.need(v.State != nil && len(v.Shape) == cacheRank, "%q is not a KV cache", v.Name)
	cache := CacheOf(v.Tensor)
	c.needHeads(rows, cache.Width)
	c.needFloat32(places)
	c.need(places.Shape.Equal(shape{rows.Shape[0], PlaceColumns}), "%v are not places for %v", places.Shape, rows.Shape)
	return cache
}

// The inputs of a Store.
const (
	StoreCache = iota
	StorePlaces
	StoreKeys   // [rows, heads × width]
	StoreValues // likewise
)

// Store writes each row's keys and values at its place in a KV cache, which is its result.
type Store struct{}

// Run implements graph.Kernel.
func (Store) Run(in, _ []tensor.Tensor) {
	cache := CacheOf(in[StoreCache])
	for i := range in[StoreKeys].Shape[0] {
		if place := RowOf(in[StorePlaces], i); place[PlacePosition] >= 0 {
			cache.storeRow(place, RowOf(in[StoreKeys], i), RowOf(in[StoreValues], i))
		}
	}
}

// The columns of the tensor that says where each token belongs, and how to pick the next.
const (
	PlacePosition = iota // negative for a row that only pads; its results are undefined
	PlaceSlot
	PlaceTemperature
	PlaceSeed
	PlaceColumns
)

// Cache is the layout of the state value that holds one layer's keys and values.
//
// It is a list of lines, each one head's key or value at one position: fp16, or
// else int8 with a float32 scale for each group. The scales follow all the lines.
type Cache struct {
	Slots, Context int
	Heads, Width   int // Width is a multiple of 8
	Int8           bool
	Host           []byte // the CPU's copy, if it has one
}

const cacheRank = 5

// NewState returns a value with this layout, and no memory yet.
func (c *Cache) NewState(name string) *graph.Value {
	t := tensor.Tensor{Type: tensor.Float16, Shape: shape{c.Slots, c.Heads, 2, c.Context, c.Width}}
	if c.Int8 {
		t.Type = tensor.Int8
	}
	return &graph.Value{Name: name, Tensor: t, State: &graph.State{Bytes: c.Bytes(), CanTruncate: true}}
}

// CacheOf reads the layout of a value that NewState made.
func CacheOf(t tensor.Tensor) *Cache {
	return &Cache{Slots: t.Shape[0], Heads: t.Shape[1], Context: t.Shape[3], Width: t.Shape[4], Int8: t.Type == tensor.Int8, Host: t.Data}
}

// The two kinds of line.
const (
	Keys = iota
	Values
)

// Line returns the number of a head's line at position zero. Later positions follow it.
func (c *Cache) Line(slot, head, kind int) int { return ((slot*c.Heads+head)*2 + kind) * c.Context }

// Group is how many int8 elements share a scale.
func (c *Cache) Group() int { return min(c.Width&-c.Width, 32) }

// Elements counts those of all the lines.
func (c *Cache) Elements() int { return c.Line(c.Slots, 0, 0) * c.Width }

// Bytes returns the size of the whole cache.
func (c *Cache) Bytes() int {
	if c.Int8 {
		return c.Elements() + 4*c.Elements()/c.Group()
	}
	return 2 * c.Elements()
}

// Scales returns those of an int8 cache, from a line on.
func (c *Cache) Scales(line int) []float32 {
	return tensor.View[float32](c.Host[c.Elements():])[line*c.Width/c.Group():]
}

// Lines returns the host's, from one on.
func (c *Cache) Lines(first int) quant.Lines {
	if c.Int8 {
		return quant.Lines{Data: c.Host[first*c.Width:], Scales: c.Scales(first)}
	}
	return quant.Lines{Data: c.Host[2*first*c.Width:]}
}

// storeRow writes the keys and values of every head on the host.
func (c *Cache) storeRow(place, keys, values []float32) {
	position, slot := int(place[PlacePosition]), int(place[PlaceSlot])
	for head := range c.Heads {
		c.Store(c.Line(slot, head, Keys)+position, keys[head*c.Width:][:c.Width])
		c.Store(c.Line(slot, head, Values)+position, values[head*c.Width:][:c.Width])
	}
}

// Store writes one line on the host.
func (c *Cache) Store(line int, x []float32) {
	if !c.Int8 {
		halves := tensor.View[uint16](c.Host)[line*c.Width:]
		for i, v := range x {
			halves[i] = float16.Fromfloat32(v).Bits()
		}
		return
	}
	codes, scales, group := c.Host[line*c.Width:], c.Scales(line), c.Group()
	for first := 0; first < c.Width; first += group {
		largest := float32(1e-30)
		for _, v := range x[first:][:group] {
			largest = max(largest, v, -v)
		}
		scales[first/group] = largest / 127
		for i := first; i < first+group; i++ {
			codes[i] = byte(int8(math.RoundToEven(float64(x[i] * (127 / largest)))))
		}
	}
}

// Load reads one line on the host into out, and returns that.
func (c *Cache) Load(out []float32, line int) []float32 {
	if !c.Int8 {
		for i, bits := range tensor.View[uint16](c.Host)[line*c.Width:][:c.Width] {
			out[i] = float16.Frombits(bits).Float32()
		}
		return out
	}
	scales, group := c.Scales(line), c.Group()
	for i, code := range c.Host[line*c.Width:][:c.Width] {
		out[i] = float32(int8(code)) * scales[i/group]
	}
	return out
}
