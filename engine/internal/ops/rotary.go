package ops

import (
	"math"

	"edged/engine/internal/graph"
	"edged/engine/internal/tensor"
)

func init() {
	defineBuiltin("Rotary", 3, func(c *call) value {
		x, positions, frequencies := c.Inputs[RotaryInput], c.Inputs[RotaryPositions], c.Inputs[RotaryFrequencies]
		pairs := frequencies.Shape.Count()
		c.needHeads(x, 2*pairs)
		c.need(positions.Shape.Equal(shape{x.Shape[0], MaxPositions}), "its positions are %v, for %d rows", positions.Shape, x.Shape[0])
		c.need(frequencies.IsConstant(), "its frequencies must be constant")
		rotary := Rotary{Halves: c.flag("halves")}
		copy(rotary.Sections[:], graph.Attr[[]int](c.Node, "sections", nil))
		return c.emit(rotary, tensor.Float32, x.Shape, c.Inputs...)
	})
}

// MaxHeadWidth bounds the heads that are rotated or cached. Their width is also a multiple of 8.
const MaxHeadWidth = 256

// needHeads refuses all but float32 rows of whole heads.
func (c *call) needHeads(x value, width int) {
	c.needFloat32(x)
	c.needRank(x, 2, 2)
	c.support(width > 0 && width%8 == 0 && width <= MaxHeadWidth, "on heads %d wide", width)
	c.need(x.Shape[1]%width == 0, "%v is not rows of heads %d wide", x.Shape, width)
}

// MaxPositions is how many positions a row has. Text needs one, and a patch of a video has a time, a row and a column.
const MaxPositions = 4

// The inputs of a Rotary.
const (
	RotaryInput       = iota // [rows, heads × width]
	RotaryPositions          // [rows, MaxPositions]; a row whose first is negative only pads, and its result is undefined
	RotaryFrequencies        // [width / 2]
)

// Rotary turns each pair of a head's elements by its frequency times one of the row's positions.
type Rotary struct {
	// Halves pairs each element of the first half with one of the second. Otherwise neighbours pair up.
	Halves bool
	// Sections says how many pairs, in order, go by each position. If it is all zeros, every pair goes by the first.
	Sections [MaxPositions]int
}

// SectionStarts returns the first pair that goes by each position but the first.
func (r Rotary) SectionStarts() (starts [MaxPositions - 1]int) {
	start := 0
	if r.Sections == [MaxPositions]int{} {
		start = MaxHeadWidth
	}
	for i := range starts {
		start += r.Sections[i]
		starts[i] = start
	}
	return starts
}

// Run implements graph.Kernel.
func (r Rotary) Run(in, out []tensor.Tensor) {
	frequencies := in[RotaryFrequencies].Floats()
	turns := make([]float32, 2*len(frequencies))
	copy(out[0].Data, in[RotaryInput].Data)
	for i := range out[0].Shape[0] {
		r.fillTurns(turns, frequencies, RowOf(in[RotaryPositions], i))
		for row := RowOf(out[0], i); len(row) > 0; row = row[len(turns):] {
			r.rotate(row, turns)
		}
	}
}

// fillTurns gives each pair its cosine and sine.
func (r Rotary) fillTurns(turns, frequencies, positions []float32) {
	starts, section := r.SectionStarts(), 0
	for i, frequency := range frequencies {
		for section < len(starts) && i >= starts[section] {
			section++
		}
		sin, cos := math.Sincos(float64(positions[section] * frequency))
		turns[2*i], turns[2*i+1] = float32(cos), float32(sin)
	}
}

func (r Rotary) rotate(head, turns []float32) {
	pairs := len(turns) / 2
	for i := range pairs {
		a, b := 2*i, 2*i+1
		if r.Halves {
			a, b = i, i+pairs
		}
		cos, sin := turns[2*i], turns[2*i+1]
		head[a], head[b] = head[a]*cos-head[b]*sin, head[a]*sin+head[b]*cos
	}
}
