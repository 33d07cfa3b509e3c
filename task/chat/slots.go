package chat

import "sync"

// Slots remembers what each of a model's slots holds, so that a conversation goes on where its start is cached.
type Slots struct {
	mu    sync.Mutex
	slots []slot
	clock int
}

type slot struct {
	tokens []int32 // of its latest answer
	busy   bool
	used   int // by the clock
}

// NewSlots is for a model that writes that many answers at once. Its user must not start more.
func NewSlots(count int) *Slots { return &Slots{slots: make([]slot, count)} }

// take prefers the slot that holds most of the prompt, unless that would
// throw away more than it keeps: then it is another conversation's, and the stalest goes instead.
func (s *Slots) take(prompt []int32) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	best, bestKept := -1, 0
	for i, candidate := range s.slots {
		kept := commonPrefix(candidate.tokens, prompt)
		if 2*kept < len(candidate.tokens) && kept < len(prompt) {
			kept = 0
		}
		better := best < 0 || kept > bestKept || kept == bestKept && candidate.used < s.slots[best].used
		if better && !candidate.busy {
			best = i
			bestKept = kept
		}
	}
	s.slots[best].busy = true
	return best
}

func (s *Slots) giveBack(index int, held []int32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clock++
	s.slots[index] = slot{tokens: held, used: s.clock}
}
