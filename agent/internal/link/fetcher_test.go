package link

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"edged/agent/internal/update"
	"edged/internal/protocol"
)

// answering returns a fetcher whose every path holds content. Each request is
// answered once for each delay that network returns.
func answering(content []byte, network func() []time.Duration) (f *fetcher) {
	return newFetcher(func(_ context.Context, request protocol.Fetch) error {
		data := content[request.Offset:]
		piece := protocol.Piece{ID: request.ID, FileSize: uint64(len(content)), Data: data[:min(len(data), protocol.MaxPiece)]}
		for _, delay := range network() {
			time.AfterFunc(delay, func() { f.deliver(piece.Encode()) })
		}
		return nil
	})
}

func fetchMany(t *testing.T, f *fetcher, want []byte) {
	var fetches sync.WaitGroup
	for range 100 {
		fetches.Go(func() {
			if got, err := f.fetch(t.Context(), "file", int64(len(want))); err != nil || !bytes.Equal(got, want) {
				t.Errorf("fetched %d bytes of %d: %v", len(got), len(want), err)
			}
		})
	}
	fetches.Wait()
}

func TestFetchSurvivesLossDelayAndRepeats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		content := make([]byte, 2*protocol.MaxPiece)
		_, _ = rand.NewChaCha8([32]byte{}).Read(content)
		var requests atomic.Int64
		fetchMany(t, answering(content, func() []time.Duration {
			n := requests.Add(1)
			if n%20 == 0 {
				return nil
			}
			return []time.Duration{time.Duration(100+n%7*50) * time.Millisecond, time.Second}
		}), content)
	})
}

func TestSlowLinkIsNotFlooded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const perPiece = 3 * time.Second // about 170 kbit/s
		var mu sync.Mutex
		var backlog time.Duration
		free, requests := time.Now(), 0
		content := []byte("x")
		fetchMany(t, answering(content, func() []time.Duration {
			mu.Lock()
			defer mu.Unlock()
			wait := max(time.Until(free), 0) + perPiece
			free, backlog, requests = time.Now().Add(wait), max(backlog, wait), requests+1
			return []time.Duration{wait}
		}), content)
		if backlog >= 20*time.Second || requests > 110 {
			t.Errorf("%d requests for 100 pieces queued up to %s, which would time a keep-alive out", requests, backlog)
		}
	})
}

func TestStalledOrEndlessTransferEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if _, err := answering(nil, func() []time.Duration { return nil }).fetch(t.Context(), "file", 1); !errors.Is(err, update.ErrLink) {
			t.Errorf("a stall gave %v", err)
		}
		_, err := answering(make([]byte, 11), func() []time.Duration { return []time.Duration{0} }).fetch(t.Context(), "file", 10)
		wantError(t, err, "longer than")
	})
}
