package chat

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"edged/task/text/sample"
)

// OpenAI's log-probability for the impossible, since JSON has no infinity.
const leastLogProb = -9999

func (a *Answer) choose(logits []float32) (id int32, odds []LogProb, err error) {
	t := a.model.Tokenizer
	if len(logits) < t.Size() {
		return 0, nil, fmt.Errorf("the model scores %d tokens, but its tokenizer has %d: convert it again", len(logits), t.Size())
	}
	logits = logits[:t.Size()]
	raw := logits
	if a.request.LogProbs {
		logits = slices.Clone(raw)
	}
	a.sampler.Adjust(logits)
	// Trying the model's own choice first spares most steps a walk through the vocabulary.
	id = a.sampler.Pick(logits)
	if id < 0 {
		return 0, nil, errors.New("the model's logits are not numbers: its file may be damaged")
	}
	if a.reader.constraint != nil && !a.allows(id) {
		a.reader.constraint.Steer()
		if id, err = a.pickAllowed(logits); err != nil {
			return 0, nil, err
		}
	}
	if !a.request.LogProbs {
		return id, nil, nil
	}
	normaliser, top := sample.Odds(raw, a.request.TopLogProbs)
	entry := func(id int32, value float64) LogProb {
		if !(value > leastLogProb) {
			value = leastLogProb
		}
		return LogProb{Token: t.Name(id), Value: min(value, 0)}
	}
	chosen := entry(id, float64(raw[id])-normaliser)
	for _, c := range top {
		chosen.Top = append(chosen.Top, entry(c.ID, c.Value))
	}
	return id, []LogProb{chosen}, nil
}

// allows tries a token on a copy of the reader, since one token can cross into or out of a constrained part.
func (a *Answer) allows(id int32) bool {
	if slices.Contains(a.model.Tokenizer.Ends(), id) {
		return a.reader.mayEnd()
	}
	piece := a.model.piece(id)
	if piece == "" {
		return a.reader.rest == nil
	}
	ahead := a.reader
	ahead.add(piece)
	return !ahead.astray
}

func (a *Answer) pickAllowed(logits []float32) (int32, error) {
	impossible := float32(math.Inf(-1))
	a.masked = append(a.masked[:0], logits...)
	if rest := a.reader.rest; rest != nil {
		for i := range a.masked {
			a.masked[i] = impossible
		}
		allow := func(id int32) { a.masked[id] = logits[id] }
		a.reader.constraint.Allowed(rest, a.model.Tokenizer, allow)
		for _, id := range slices.Concat(a.model.Tokenizer.Ends(), a.model.tagTokens) {
			if a.allows(id) {
				allow(id)
			}
		}
	}
	for {
		if err := a.settle(); err != nil {
			return 0, err
		}
		id := a.sampler.Pick(a.masked)
		if id < 0 {
			return 0, badInput("no token of this model can continue the schema: check that some value satisfies each of its parts")
		}
		if a.allows(id) {
			return id, nil
		}
		a.masked[id] = impossible
	}
}
