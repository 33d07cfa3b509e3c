package chat

import (
	"errors"
	"time"
)

// DefaultSlice is how long reading a prompt may hold up other answers, and a hang-up.
const DefaultSlice = 250 * time.Millisecond

// Step asks for the token that follows a sequence. It has the whole of it, whatever the slot holds already.
type Step struct {
	Slot        int
	Tokens      []int32
	Logits      bool // or else the engine picks the token
	Temperature float32
	Seed        uint64
}

// Outcome is what came of a Step.
type Outcome struct {
	Kept int // tokens that the slot held already
	Held int // and that it holds now; unless that is all of them, there is no prediction yet
	// Moved says that the model has gone to another back end since the last step, so a lost cache is no failure.
	Moved  bool
	Token  int32
	Logits []float32
}

// Advance leads to Runner.Advance, perhaps in another process.
type Advance func(slice time.Duration, steps []Step) ([]Outcome, error)

// Score returns the logits that follow tokens in the first slot.
func Score(advance Advance, tokens []int32) ([]float32, error) {
	for range tokens { // a step reads at least one
		outcomes, err := advance(time.Hour, []Step{{Tokens: tokens, Logits: true}})
		if err != nil {
			return nil, err
		}
		if len(outcomes) == 1 && outcomes[0].Held == len(tokens) {
			return outcomes[0].Logits, nil
		}
	}
	return nil, errors.New("the model did not read the prompt")
}
