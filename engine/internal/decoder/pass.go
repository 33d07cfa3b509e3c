package decoder

import (
	"errors"
	"math"
	"math/bits"
	"slices"

	"edged/engine/internal/ops"
	"edged/engine/internal/plan"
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

var errNotFinite = errors.New("the model's logits are not finite numbers: " +
	"if its keys or values exceed 65,504, use the int8 cache; otherwise its weights are damaged, so fetch the file again")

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
		s.rows = 1 << bits.Len(uint(tokens-1))
		if m.config.Wide && tokens > mostBatched {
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

// pass is one trip through the weights. Padding comes first, so that the last row is always the caller's.
type pass struct {
	shape
	form                          plan.Form // kept, since making one allocates
	tokens                        []int32
	embeddings, places, positions []float32
	output                        []float32 // the plan's own memory

	inputs []tensor.Tensor
}

// start empties the pass, and pads it so that it has room for so many rows.
func (p *pass) start(m *Model, s shape, rows int) {
	if p.shape != s {
		p.shape = s
		p.form = form{m, s}
		p.inputs = ops.Operands(m.inputs(s))
	}
	padding := s.rows - rows
	p.tokens = zeros(p.tokens, padding)
	p.embeddings = p.embeddings[:0]
	if s.embedded {
		p.embeddings = zeros(p.embeddings, padding*m.width)
	}
	p.places = p.places[:0]
	p.positions = p.positions[:0]
	for range padding {
		p.addPlace(Feed{}, 0, -1)
	}
}

func zeros[T any](room []T, length int) []T { return append(room[:0], make([]T, length)...) }

// add appends one of a feed's rows, which is to have that place in its slot.
func (p *pass) add(m *Model, f Feed, row, place int) {
	if p.embedded {
		p.embeddings = append(p.embeddings, f.Embeddings[row*m.width:][:m.width]...)
	} else {
		p.tokens = append(p.tokens, f.Tokens[row])
	}
	p.addPlace(f, row, place)
}

func (p *pass) addPlace(f Feed, row, place int) {
	const goldenRatio = 0x9E3779B97F4A7C15
	// A float holds 24 bits of seed. Other bits are taken at each place, so that no two seeds share a whole text.
	seed := (f.Seed + 1) * goldenRatio
	seed = (seed ^ seed>>32) * (goldenRatio + 2*uint64(place)) >> 40
	p.places = append(p.places, float32(place), float32(f.Slot), f.Temperature, float32(seed))
	for i := 0; p.positioned && i < ops.MaxPositions; i++ {
		position := float32(place)
		if len(f.Positions) > 0 {
			position = float32(f.Positions[row][i])
		}
		p.positions = append(p.positions, position)
	}
}

// equal takes passes of tokens that bring no positions.
func (p *pass) equal(other *pass) bool {
	return p.shape == other.shape && slices.Equal(p.tokens, other.tokens) && slices.Equal(p.places, other.places)
}

// prepare makes the pass's plan the current one, compiling it if need be.
func (p *pass) prepare(m *Model) error {
	p.inputs[0].Data = tensor.AsBytes(p.tokens)
	if p.embedded {
		p.inputs[0].Data = tensor.AsBytes(p.embeddings)
	}
	p.inputs[1].Data = tensor.AsBytes(p.places)
	if p.positioned {
		p.inputs[2].Data = tensor.AsBytes(p.positions)
	}
	return m.prepare(p.form, p.inputs)
}

func (p *pass) runPrepared(m *Model) error {
	outputs, err := m.runner.RunPrepared(p.inputs)
	if err == nil {
		p.output = outputs[0].Floats()
	}
	return err
}

// last returns the output from so many rows before its end.
func (p *pass) last(rows int) []float32 { return p.output[len(p.output)/p.results*(p.results-rows):] }

// pick returns the prediction of the row that is so many from the end, and its score.
func (p *pass) pick(fromEnd int) (token int32, score float32) {
	row := p.last(fromEnd)[:len(p.output)/p.results]
	if p.logits {
		score, index := ops.Best(row, 0, p.places[(p.rows-fromEnd)*ops.PlaceColumns:])
		return int32(index), score
	}
	best := 0
	for part := 2; part < len(row); part += 2 {
		if row[part] > row[best] {
			best = part
		}
	}
	return int32(row[best+1]), row[best]
}

// token is pick, unless the row has no finite score. A NaN anywhere on the way to a row's logits makes NaNs of them all.
func (p *pass) token(fromEnd int) (int32, error) {
	token, score := p.pick(fromEnd)
	if math.IsInf(float64(score), 0) {
		return 0, errNotFinite
	}
	return token, nil
}

func (m *Model) run(p *pass) error {
	if m.ahead.take(p) {
		return m.ahead.err
	}
	if err := p.prepare(m); err != nil {
		return err
	}
	return p.runPrepared(m)
}
