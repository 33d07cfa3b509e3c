package client

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
)

// ErrSequenceLost is matched when the daemon no longer holds a Sequence's state. The error says why. Go on with a new Sequence.
var ErrSequenceLost = errors.New("the sequence is lost")

// Is matches ErrSequenceLost.
func (e *Error) Is(target error) bool {
	return target == ErrSequenceLost && e.StatusCode == http.StatusGone
}

// Sequence is one stream of requests to a recurrent model, such as a microphone's to a wake word.
// The daemon keeps the model's state from each to the next. It is for one goroutine.
type Sequence struct {
	client    *Client
	model, id string
	started   bool
}

// NewSequence makes no request. The first Infer starts from the model's first state.
func (c *Client) NewSequence(model string) *Sequence {
	return &Sequence{client: c, model: model, id: rand.Text()}
}

// Infer is Client.Infer, from the state that the last one left. A request that the daemon refuses leaves that state, and may be sent again.
func (s *Sequence) Infer(ctx context.Context, inputs []Tensor) (*Inference, error) {
	answer, err := s.client.infer(ctx, s.model, inputs, inferParameters{SequenceID: s.id, SequenceStart: !s.started})
	s.started = s.started || err == nil
	return answer, err
}

// End frees the state, which otherwise stays until it expires. A later Infer starts from the first state.
func (s *Sequence) End(ctx context.Context) error {
	if !s.started {
		return nil
	}
	s.started = false
	_, err := s.client.infer(ctx, s.model, nil, inferParameters{SequenceID: s.id, SequenceEnd: true})
	if errors.Is(err, ErrSequenceLost) {
		return nil
	}
	return err
}
