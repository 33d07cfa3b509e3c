package link

import "edged/internal/protocol"

// askedForRoots has the next report carry the roots that a restored controller lacks.
func (s *session) askedForRoots(payload []byte) {
	var ask protocol.AskRoots
	if protocol.Decode(payload, &ask) == nil {
		s.rootsFrom.Store(ask.From)
		s.changed.raise()
	}
}

func (s *session) metadata() protocol.Metadata {
	held := s.store.Metadata()
	from := s.rootsFrom.Swap(0)
	if from > 0 {
		held.Roots = s.store.RootsFrom(from)
	}
	return held
}
