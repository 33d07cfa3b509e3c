package link

import "edged/internal/wire"

// askedForRoots has the next report carry the roots that a restored controller lacks.
func (s *session) askedForRoots(payload []byte) {
	var ask wire.AskRoots
	if wire.Decode(payload, &ask) == nil {
		s.rootsFrom.Store(ask.From)
		s.changed.raise()
	}
}

func (s *session) metadata() wire.Metadata {
	held := s.store.Metadata()
	from := s.rootsFrom.Swap(0)
	if from > 0 {
		held.Roots = s.store.RootsFrom(from)
	}
	return held
}
