package events

import (
	"context"
	"testing"
	"testing/synctest"
)

func TestAListenerGetsEveryEventInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var bus Bus
		var heard string
		bus.Publish(Event{Kind: "a"})
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go func() {
			for e := range bus.Follow(ctx, 0) {
				heard += e.Kind
			}
		}()
		synctest.Wait()
		bus.Publish(Event{Kind: "b"})
		bus.Publish(Event{Kind: "c"})
		synctest.Wait()
		if heard != "abc" {
			t.Errorf("heard %q", heard)
		}
	})
}

func TestASlowListenerSkipsOnlyWhatWasForgotten(t *testing.T) {
	var bus Bus
	for range kept + 10 {
		bus.Publish(Event{})
	}
	want := uint64(11)
	for e := range bus.Follow(t.Context(), 3) {
		if e.ID != want || e.Time.IsZero() {
			t.Fatalf("got %+v, want ID %d", e, want)
		}
		if want++; e.ID == bus.Last() {
			break
		}
	}
}
