package dispatch

import (
	"slices"

	"edged/engine/internal/arena"
	"edged/engine/internal/tensor"
)

// Alignment is that of every buffer, and the most that Vulkan lets a driver ask for.
const Alignment = 256

// Need is bytes of GPU memory. A model's plans share their Weights and Cache.
type Need struct{ Weights, Cache, Working int }

// Total sums the parts.
func (n Need) Total() int { return n.Weights + n.Cache + n.Working }

// Room is the size of a buffer with its padding.
func (b *Buffer) Room() int { return arena.RoundUp(b.Size, Alignment) }

func (b *Buffer) holdsWeights() bool {
	return b.Heap == Weights || b.Heap == Streamed || b.Residence.Pieces != nil
}

// Need lays the plan out, and says what it takes on a device apart from what is streamed.
func (p *Plan) Need(on Limits) Need {
	sizes := p.Layout(Alignment)
	n := Need{Working: sizes[Scratch] + sizes[Constants] + sizes[Upload] + sizes[Download] + Alignment} // no heap is quite empty
	n.Working += min(on.Recorded(p.Steps), MostRecordedBytes)
	for _, b := range p.Buffers {
		switch {
		case b.Heap == Streamed:
		case b.holdsWeights():
			n.Weights += b.Room()
		case b.Heap == Resident:
			n.Cache += b.Room()
		}
	}
	return n
}

// Streamable lists, in the graph's order, the main weights of each step, unless another step reads them too.
func (p *Plan) Streamable() []*Buffer {
	readers, isMain := map[*Buffer]int{}, map[*Buffer]bool{}
	for _, s := range p.Steps {
		var main *Buffer
		for _, b := range s.Buffers {
			if readers[b]++; b != nil && b.holdsWeights() && (main == nil || b.Size > main.Size) {
				main = b
			}
		}
		isMain[main] = true
	}
	return slices.DeleteFunc(slices.Clone(p.Buffers), func(b *Buffer) bool { return !isMain[b] || readers[b] > 1 })
}

// Leg is a run of steps whose streamed weights share one half of a double buffer. Legs take the halves in turn.
type Leg struct {
	End     int // the first step after it
	Buffers []*Buffer
}

// Legs gives each streamed buffer its place in a half of the given size.
func (p *Plan) Legs(halfBytes int) []Leg {
	legs, used := []Leg{{}}, 0
	for i, s := range p.Steps {
		for _, b := range s.Buffers {
			if b == nil || b.Heap != Streamed {
				continue
			}
			if used+b.Size > halfBytes {
				legs, used = append(legs, Leg{}), 0
			}
			b.Half, b.Offset, used = (len(legs)-1)%2, used, used+b.Room()
			legs[len(legs)-1].Buffers = append(legs[len(legs)-1].Buffers, b)
		}
		legs[len(legs)-1].End = i + 1
	}
	return legs
}

// Pipelines counts the kernels that a driver must compile for the steps.
func Pipelines(steps []*Step) int {
	distinct := map[string]bool{}
	for _, s := range steps {
		distinct[s.Shader+string(tensor.AsBytes(s.Constants()))] = true
	}
	return len(distinct)
}

// ReadsBlocks reports whether a step reads a language model's weights or its cache. Its plan must not have been loaded.
func (s *Step) ReadsBlocks() bool {
	return slices.ContainsFunc(s.Buffers, func(b *Buffer) bool { return b != nil && b.Residence.Key != nil })
}

// LargestContent is the size of the largest buffer that the host makes in one piece.
func (p *Plan) LargestContent() (bytes int) {
	for _, b := range p.Buffers {
		if b.Content != nil {
			bytes = max(bytes, b.Size)
		}
	}
	return bytes
}
