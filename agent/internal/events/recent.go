package events

import "slices"

// Recent returns up to count of the newest events of those kinds, oldest first.
func (b *Bus) Recent(count int, kinds ...string) []Event {
	b.mu.Lock()
	defer b.mu.Unlock()
	recent := []Event{}
	for id := b.last; id > 0 && b.last-id < kept && len(recent) < count; id-- {
		if e := b.ring[id%kept]; slices.Contains(kinds, e.Kind) {
			recent = append(recent, e)
		}
	}
	slices.Reverse(recent)
	return recent
}
