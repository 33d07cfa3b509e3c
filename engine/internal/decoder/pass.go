package decoder

import (
	"math/bits"
	"slices"

	"edged/engine/internal/ops"
	"edged/engine/internal/tensor"
)

const (
	mostBatched    = 8 // lone tokens in one pass
	mostWithLogits = 32
	// A slice of a prompt is short enough to let other models have their turn, and to need little memory.
	wideSlice, narrowSlice = 512, 64
	// shallow is the depth up to which a GPU does not split attention over the cache.
	shallow = 512
)

// slice returns how many of the tokens that are left the next pass takes.
func (m *Model) slice(left int) int {
	switch {
	case m.config.Wide:
		return min(left, wideSlice)
	case left <= mostBatched:
		return left
	}
	return min(1<<(bits.Len(uint(left))-1), narrowSlice)
}

// shapeOf pads a pass so that few plans serve. It has one result, or one for each token.
func (m *Model) shapeOf(tokens, results, lastPosition int) shape {
	s := shape{rows: tokens, results: 1, depth: m.Context()}
	if m.config.Accelerator != nil {
		if s.rows = 1 << bits.Len(uint(tokens-1)); m.config.Wide && tokens > mostBatched {
			s.rows = max(s.rows, mostWithLogits)
		}
		if s.rows <= mostBatched && lastPosition < shallow {
			s.depth = min(s.depth, shallow)
		}
	}
	if results > 1 {
		s.results = s.rows
	}
	return s
}

// pass is one trip through the weights. Padding comes first, so that the last row is always a token.
type pass struct {
	shape
	tokens []int32
	places []float32
	output []float32 // the plan's own memory

	inputs [2]tensor.Tensor
	sizes  [2]int
}

func (p *pass) start(s shape, tokens int) {
	p.shape, p.tokens, p.places = s, p.tokens[:0], p.places[:0]
	for range s.rows - tokens {
		p.add(Feed{}, 0, -1)
	}
}

func (p *pass) add(f Feed, token int32, position int) {
	const goldenRatio = 0x9E3779B97F4A7C15
	// A float holds 24 bits of seed. Other bits are taken at each position, so that no two seeds share a whole text.
	seed := (f.Seed + 1) * goldenRatio
	seed = (seed ^ seed>>32) * (goldenRatio + 2*uint64(position)) >> 40
	p.tokens = append(p.tokens, token)
	p.places = append(p.places, float32(position), float32(f.Slot), f.Temperature, float32(seed))
}

func (p *pass) equal(other *pass) bool {
	return p.shape == other.shape && slices.Equal(p.tokens, other.tokens) && slices.Equal(p.places, other.places)
}

func (p *pass) runOn(plan *compiled) error {
	p.sizes = [2]int{p.rows, ops.PlaceColumns}
	p.inputs = [2]tensor.Tensor{tensor.Of(tensor.Int32, p.sizes[:1], p.tokens...), tensor.Of(tensor.Float32, p.sizes[:], p.places...)}
	outputs, err := plan.Run(p.inputs[:])
	if err == nil {
		p.output = outputs[0].Floats()
	}
	return err
}

// last returns the output from so many rows before its end.
func (p *pass) last(rows int) []float32 { return p.output[len(p.output)/p.results*(p.results-rows):] }

// token returns the prediction of the row that is so many from the end.
func (p *pass) token(fromEnd int) int32 {
	row := p.last(fromEnd)[:len(p.output)/p.results]
	if p.logits {
		_, token := ops.Best(row, 0, p.places[(p.rows-fromEnd)*ops.PlaceColumns:])
		return int32(token)
	}
	best := 0
	for part := 2; part < len(row); part += 2 {
		if row[part] > row[best] {
			best = part
		}
	}
	return int32(row[best+1])
}

func (m *Model) run(p *pass) error {
	if m.ahead.take(p) {
		return m.ahead.err
	}
	plan, err := m.planFor(p.shape)
	if err != nil {
		return err
	}
	return p.runOn(plan)
}
