package decoder

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"edged/engine/internal/graph"
	"edged/engine/internal/ops"
)

// Feed is rows to add to the end of one slot: either tokens or embeddings.
type Feed struct {
	Slot   int
	Tokens []int32
	// Embeddings has Width numbers for each row, which take the place of a token's as the first layer's input.
	Embeddings []float32
	// Positions, if given, rotate each row's queries and keys in place of its index in the slot.
	// A model goes by the first of the four, unless its file divides a head between them.
	Positions [][ops.MaxPositions]int32
	// Logits is how many of the last tokens' logits to return. Generating is fastest with none.
	Logits int
	// At a Temperature of zero the likeliest token is picked. Above it, one is
	// drawn from softmax(logits/Temperature), as Seed and the position decide.
	Temperature float32
	Seed        uint64
}

// Prediction is what follows a Feed.
type Prediction struct {
	Token int32
	// Logits has Vocabulary numbers for each token asked for. The caller may change them, and use them until the next Step.
	Logits []float32
}

// Step adds rows to slots. Lone tokens share passes through the weights; longer feeds go one by one, in slices.
func (m *Model) Step(feeds []Feed) ([]Prediction, error) {
	if m.closed {
		return nil, errors.New("the model is closed")
	}
	if err := m.check(feeds); err != nil {
		return nil, graph.BadContent{Cause: err}
	}
	m.makeRoom(feeds)
	if err := m.feedAll(feeds); err != nil {
		return nil, err
	}
	for _, f := range feeds {
		m.lengths[f.Slot] += m.rowsIn(f)
	}
	m.lookAhead(feeds)
	return m.predictions, nil
}

func (m *Model) rowsIn(f Feed) int { return len(f.Tokens) + len(f.Embeddings)/m.width }

func (m *Model) check(feeds []Feed) error {
	var fed [maxSlots]bool
	for _, f := range feeds {
		if f.Slot < 0 || f.Slot >= m.Slots() || fed[f.Slot] {
			return fmt.Errorf("slot %d is fed twice, or is not one of the model's %d", f.Slot, m.Slots())
		}
		fed[f.Slot] = true
		if err := m.checkSizes(f); err != nil {
			return err
		}
		if err := m.checkContent(f); err != nil {
			return err
		}
	}
	return nil
}

func (m *Model) checkSizes(f Feed) error {
	rows := m.rowsIn(f)
	switch {
	case len(f.Tokens) > 0 && len(f.Embeddings) > 0:
		return errors.New("a feed has both tokens and embeddings: give them in separate steps")
	case len(f.Embeddings)%m.width != 0:
		return fmt.Errorf("a feed has %d numbers of embeddings, and each has %d", len(f.Embeddings), m.width)
	case rows == 0 || f.Logits < 0 || f.Logits > rows:
		return fmt.Errorf("a feed has %d tokens and asks for the logits of %d: give at least one, and ask for no more than that", rows, f.Logits)
	case len(f.Positions) > 0 && len(f.Positions) != rows:
		return fmt.Errorf("a feed of %d rows has positions for %d: give them for all or for none", rows, len(f.Positions))
	case m.lengths[f.Slot]+rows > m.Context():
		return fmt.Errorf("%d tokens after %d do not fit the context of %d: truncate the slot, or use a longer context",
			rows, m.lengths[f.Slot], m.Context())
	}
	return nil
}

func (m *Model) checkContent(f Feed) error {
	if !(f.Temperature >= 0 && f.Temperature <= math.MaxFloat32) {
		return fmt.Errorf("the temperature is %v: use zero or more", f.Temperature)
	}
	for _, token := range f.Tokens {
		if token < 0 || int(token) >= m.vocabulary {
			return fmt.Errorf("there is no token %d: the model has %d", token, m.vocabulary)
		}
	}
	for _, number := range f.Embeddings {
		if !(number >= -math.MaxFloat32 && number <= math.MaxFloat32) {
			return fmt.Errorf("an embedding holds %v: give finite numbers", number)
		}
	}
	for _, positions := range f.Positions {
		if slices.Min(positions[:]) < 0 || slices.Max(positions[:]) > maxSize {
			return fmt.Errorf("the positions %v are out of range: use 0 to %d", positions, maxSize)
		}
	}
	return nil
}

func (m *Model) makeRoom(feeds []Feed) {
	total := 0
	for _, f := range feeds {
		total += f.Logits * m.vocabulary
	}
	m.logits, m.predictions = slices.Grow(m.logits[:0], total)[:total], m.predictions[:0]
	room := m.logits
	for _, f := range feeds {
		var p Prediction
		if size := f.Logits * m.vocabulary; size > 0 {
			p.Logits, room = room[:size:size], room[size:]
		}
		m.predictions = append(m.predictions, p)
	}
}

func (m *Model) feedAll(feeds []Feed) error {
	var room [mostBatched]int
	batch := room[:0]
	for i, f := range feeds {
		if len(f.Tokens) != 1 {
			if err := m.feedRun(f, &m.predictions[i]); err != nil {
				return err
			}
		} else {
			batch = append(batch, i)
		}
		if len(batch) == mostBatched || len(batch) > 0 && i == len(feeds)-1 {
			if err := m.feedBatch(feeds, batch); err != nil {
				return err
			}
			batch = batch[:0]
		}
	}
	return nil
}

// feedBatch gives the chosen feeds, of one token each, a single pass.
func (m *Model) feedBatch(feeds []Feed, chosen []int) error {
	p := &m.work
	m.fillBatch(p, feeds, chosen)
	if err := m.run(p); err != nil {
		return err
	}
	for k, i := range chosen {
		token, err := p.token(len(chosen) - k)
		if err != nil {
			return err
		}
		m.predictions[i].Token = token
		if feeds[i].Logits > 0 {
			copy(m.predictions[i].Logits, p.last(len(chosen)-k))
		}
	}
	return nil
}

func (m *Model) fillBatch(p *pass, feeds []Feed, chosen []int) {
	deepest := 0
	for _, i := range chosen {
		deepest = max(deepest, m.lengths[feeds[i].Slot])
	}
	s := m.shapeOf(len(chosen), len(chosen), deepest)
	for _, i := range chosen {
		s.logits = s.logits || feeds[i].Logits > 0
		s.positioned = s.positioned || len(feeds[i].Positions) > 0
	}
	p.start(m, s, len(chosen))
	for _, i := range chosen {
		p.add(m, feeds[i], 0, m.lengths[feeds[i].Slot])
	}
}

// feedRun gives one feed as many passes as it needs.
//
// Passes of many rows may multiply in fp16. If that cannot hold their numbers, some rows go a few at a time, which is in fp32.
// One odd token then costs little, and the share grows each time in case all are odd.
func (m *Model) feedRun(f Feed, prediction *Prediction) error {
	const growth = 4
	logits := prediction.Logits
	exactUntil, exactRows := 0, mostBatched
	for done, rows := 0, m.rowsIn(f); done < rows; {
		end := rows
		if done < exactUntil {
			end = min(done+mostBatched, rows)
		}
		p := &m.work
		count, results := m.fillRun(p, f, done, end)
		if err := m.run(p); err != nil {
			return err
		}
		token, err := p.token(1)
		mayBeHalf := m.config.Wide && count > mostBatched
		if mayBeHalf && (err != nil || m.runner.OutOfRange()) {
			exactUntil = done + exactRows
			exactRows *= growth
			continue
		}
		if err != nil {
			return err
		}
		prediction.Token = token
		if p.logits {
			logits = logits[copy(logits, p.last(results)):]
		}
		done += count
	}
	return nil
}

// fillRun gives a pass a feed's rows from first on, as many before end as it takes.
func (m *Model) fillRun(p *pass, f Feed, first, end int) (count, results int) {
	firstWanted := m.rowsIn(f) - f.Logits
	count, results = m.slice(end-first), 1
	if f.Logits > 1 && first < firstWanted {
		count = m.slice(min(firstWanted, end) - first)
	} else if f.Logits > 1 {
		count = min(count, mostWithLogits)
		results = count
	}
	place := m.lengths[f.Slot] + first
	s := m.shapeOf(count, results, place+count-1)
	s.consecutive = count > 1
	s.logits = first+count > firstWanted
	s.embedded = len(f.Embeddings) > 0
	s.positioned = len(f.Positions) > 0
	p.start(m, s, count)
	for i := range count {
		p.add(m, f, first+i, place+i)
	}
	return count, results
}
