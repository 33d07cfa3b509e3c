// Package events tells whoever listens what has changed on a device.
package events

import (
	"context"
	"iter"
	"sync"
	"time"

	"edged/client"
)

// kept is how many events a bus remembers. A listener that falls further behind skips the oldest.
const kept = 256

// Event is one change. Publish fills in ID and Time.
type Event = client.Event

// Bus is ready to use when zero. Publishing to a nil one does nothing.
type Bus struct {
	mu      sync.Mutex
	ring    [kept]Event
	last    uint64
	arrived chan struct{} // closed by the next event; nil while nobody waits
}

// Publish never waits for a listener. It keeps a Time that is already set.
func (b *Bus) Publish(e Event) {
	if b == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if e.Time.IsZero() {
		e.Time = time.Now().UTC()
	}
	b.last++
	e.ID = b.last
	b.ring[e.ID%kept] = e
	if b.arrived != nil {
		close(b.arrived)
		b.arrived = nil
	}
}

// Last is the newest event's ID, or zero.
func (b *Bus) Last() uint64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.last
}

// Follow yields each event after that ID, in order, until ctx ends.
func (b *Bus) Follow(ctx context.Context, after uint64) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		for seen := after; ctx.Err() == nil; {
			e, wait := b.next(seen)
			if wait != nil {
				select {
				case <-wait:
				case <-ctx.Done():
				}
			} else if seen = e.ID; !yield(e) {
				return
			}
		}
	}
}

// next returns the oldest remembered event after seen, or else a channel to wait on.
func (b *Bus) next(seen uint64) (Event, <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if seen < b.last {
		return b.ring[(b.last-min(b.last-seen, kept)+1)%kept], nil
	}
	if b.arrived == nil {
		b.arrived = make(chan struct{})
	}
	return Event{}, b.arrived
}
