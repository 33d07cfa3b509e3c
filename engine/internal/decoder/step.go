package decoder

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"edged/engine/internal/graph"
)

// Feed is engine.Feed.
type Feed struct {
	Slot        int
	Tokens      []int32
	Logits      int
	Temperature float32
	Seed        uint64
}

// Prediction is engine.Prediction.
type Prediction struct {
	Token  int32
	Logits []float32
}

// Step adds tokens to slots. Lone tokens share passes through the weights; longer feeds go one by one, in slices.
func (m *Model) Step(feeds []Feed) ([]Prediction, error) {
	if m.plans == nil {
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
		m.lengths[f.Slot] += len(f.Tokens)
	}
	m.lookAhead(feeds)
	return m.predictions, nil
}

func (m *Model) check(feeds []Feed) error {
	var fed [maxSlots]bool
	for _, f := range feeds {
		switch {
		case f.Slot < 0 || f.Slot >= m.Slots() || fed[f.Slot]:
			return fmt.Errorf("slot %d is fed twice, or is not one of the model's %d", f.Slot, m.Slots())
		case len(f.Tokens) == 0 || f.Logits < 0 || f.Logits > len(f.Tokens):
			return fmt.Errorf("a feed has %d tokens and asks for the logits of %d: give at least one, and ask for no more than that", len(f.Tokens), f.Logits)
		case m.lengths[f.Slot]+len(f.Tokens) > m.Context():
			return fmt.Errorf("%d tokens after %d do not fit the context of %d: truncate the slot, or use a longer context",
				len(f.Tokens), m.lengths[f.Slot], m.Context())
		case !(f.Temperature >= 0 && f.Temperature <= math.MaxFloat32):
			return fmt.Errorf("the temperature is %v: use zero or more", f.Temperature)
		}
		for _, token := range f.Tokens {
			if token < 0 || int(token) >= m.vocabulary {
				return fmt.Errorf("there is no token %d: the model has %d", token, m.vocabulary)
			}
		}
		fed[f.Slot] = true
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
		if len(f.Tokens) > 1 {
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
		m.predictions[i].Token = p.token(len(chosen) - k)
		if feeds[i].Logits > 0 {
			copy(m.predictions[i].Logits, p.last(len(chosen)-k))
		}
	}
	return nil
}

func (m *Model) fillBatch(p *pass, feeds []Feed, chosen []int) {
	deepest, logits := 0, false
	for _, i := range chosen {
		deepest, logits = max(deepest, m.lengths[feeds[i].Slot]), logits || feeds[i].Logits > 0
	}
	s := m.shapeOf(len(chosen), len(chosen), deepest)
	s.logits = logits
	p.start(s, len(chosen))
	for _, i := range chosen {
		p.add(feeds[i], feeds[i].Tokens[0], m.lengths[feeds[i].Slot])
	}
}

// feedRun gives one feed as many passes as it needs.
func (m *Model) feedRun(f Feed, prediction *Prediction) error {
	p, logits, firstWanted := &m.work, prediction.Logits, len(f.Tokens)-f.Logits
	for done := 0; done < len(f.Tokens); {
		count, results := m.slice(len(f.Tokens)-done), 1
		if f.Logits > 1 && done < firstWanted {
			count = m.slice(firstWanted - done)
		} else if f.Logits > 1 {
			count = min(count, mostWithLogits)
			results = count
		}
		position := m.lengths[f.Slot] + done
		s := m.shapeOf(count, results, position+count-1)
		s.consecutive, s.logits = count > 1, done+count > firstWanted
		p.start(s, count)
		for i, token := range f.Tokens[done:][:count] {
			p.add(f, token, position+i)
		}
		if err := m.run(p); err != nil {
			return err
		}
		if s.logits {
			logits = logits[copy(logits, p.last(results)):]
		}
		done += count
	}
	prediction.Token = p.token(1)
	return nil
}
