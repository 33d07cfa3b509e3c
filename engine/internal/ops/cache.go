package ops

import (
	"math"

	"github.com/x448/float16"

	"edged/engine/internal/quant"
	"edged/engine/internal/tensor"
)

// The columns of the tensor that says where each token belongs, and how to pick the next.
const (
	PlacePosition = iota // negative for a row that only pads; its results are undefined
	PlaceSlot
	PlaceTemperature
	PlaceSeed
	PlaceColumns
)

// Cache is one layer's keys and values. It outlives a run, and all of a model's plans share it.
//
// It is a list of lines, each one head's key or value at one position: fp16, or
// else int8 with a float32 scale for each group. The scales follow all the lines.
type Cache struct {
	Slots, Context int
	Heads, Width   int // Width is a multiple of 8
	Int8           bool
	// Host is the CPU's copy, of Bytes. A GPU keeps its own, so a layer must stay on one back end.
	Host []byte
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

// Load reads one line on the host.
func (c *Cache) Load(out []float32, line int) {
	if !c.Int8 {
		for i, bits := range tensor.View[uint16](c.Host)[line*c.Width:][:c.Width] {
			out[i] = float16.Frombits(bits).Float32()
		}
		return
	}
	scales, group := c.Scales(line), c.Group()
	for i, code := range c.Host[line*c.Width:][:c.Width] {
		out[i] = float32(int8(code)) * scales[i/group]
	}
}
