package api

import (
	"sync"

	"edged/agent/internal/serving"
	"edged/task/chat"
)

// maxChunkLogProbs bounds the JSON of one chunk, for a caller that has fallen behind.
const maxChunkLogProbs = 16

// backlog is what a model has written and its caller has yet to take. The model's context bounds it.
type backlog struct {
	arrived chan struct{}

	mu     sync.Mutex
	origin serving.Origin
	unsent chat.Delta
}

func newBacklog() *backlog { return &backlog{arrived: make(chan struct{}, 1)} }

// add never waits.
func (b *backlog) add(origin serving.Origin, d chat.Delta) {
	b.mu.Lock()
	b.origin = origin
	b.unsent.Add(d)
	b.mu.Unlock()
	select {
	case b.arrived <- struct{}{}:
	default:
	}
}

func (b *backlog) close() { close(b.arrived) }

// drain yields chunks until the backlog is closed and empty.
func (b *backlog) drain(yield func(serving.Origin, chat.Delta) bool) {
	for range b.arrived {
		b.mu.Lock()
		origin := b.origin
		rest := b.unsent
		b.unsent = chat.Delta{}
		b.mu.Unlock()
		for len(rest.LogProbs) > maxChunkLogProbs {
			if !yield(origin, chat.Delta{Thought: rest.Thought, Text: rest.Text, LogProbs: rest.LogProbs[:maxChunkLogProbs]}) {
				return
			}
			rest.Thought = ""
			rest.Text = ""
			rest.LogProbs = rest.LogProbs[maxChunkLogProbs:]
		}
		if !rest.Empty() && !yield(origin, rest) {
			return
		}
	}
}
