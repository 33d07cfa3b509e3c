package sequence

import "slices"

// Step is one request's turn in a sequence. Unless it is committed, the sequence stays as it was.
type Step struct {
	// From is the state to go on from, or nil at the start.
	From *State

	table    *Table
	sequence *sequence
	request  Request
}

// Ends reports that no state is to be kept after this step.
func (s *Step) Ends() bool { return s.request.End }

// Stage makes room for the state that the request has led to. A request that runs again may stage again.
func (s *Step) Stage(next *State) error {
	s.table.mu.Lock()
	defer s.table.mu.Unlock()
	if held := s.sequence.state; held == nil || next.bytes() > held.bytes() {
		if err := s.table.admit(s.sequence, next.bytes()); err != nil {
			return err
		}
	}
	s.sequence.staged = next
	return nil
}

// Commit moves the sequence on to the staged state, or with none ends it.
func (s *Step) Commit() {
	s.table.mu.Lock()
	defer s.table.mu.Unlock()
	s.sequence.state = s.sequence.staged
	if s.sequence.loss != "" {
		s.sequence.loss = ""
		s.table.lost = slices.DeleteFunc(s.table.lost, func(lost *sequence) bool { return lost == s.sequence })
	}
}

// Lose drops the state, and returns the error for this request. Later ones get the same.
func (s *Step) Lose(cause string) error {
	s.table.mu.Lock()
	defer s.table.mu.Unlock()
	s.table.lose(s.sequence, cause)
	return lostError(s.request, cause)
}

// Close gives the next request its turn.
func (s *Step) Close() {
	s.table.mu.Lock()
	s.sequence.staged = nil
	s.table.mu.Unlock()
	s.table.leave(s.sequence)
	<-s.sequence.turn
}
