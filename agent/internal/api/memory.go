package api

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"edged/internal/fair"
)

const (
	// A request may hold this much of each budget without asking, so a small one never waits.
	// The limit on connections bounds the sum.
	freeBytes = 64 << 10

	// One model's flood takes at most modelBytes of a budget, which leaves room for the others.
	requestBytes = 192 << 20
	answerBytes  = 256 << 20
	modelBytes   = 128 << 20
	// A larger answer counts as this much, so that the model's smaller ones can pass it.
	largestAnswerClaim = 96 << 20

	maxAwaitingMemory = 128 // requests to one model

	// While others wait for memory, a caller that holds some may lag no more than this.
	maxLag       = time.Second
	pressurePoll = 100 * time.Millisecond
)

// budget is the memory for requests, or for answers, shared out between models.
type budget struct {
	fair.Queue
	// overdraft lets one request at a time grow past the capacity. Without it, bodies
	// that have half arrived could fill the budget and wait for each other. Answers have none.
	overdraft chan struct{}
	holders   sync.Map // of *holding
}

func newRequestBudget() *budget {
	return &budget{Queue: fair.Queue{Capacity: requestBytes, Share: modelBytes, Waiting: maxAwaitingMemory}, overdraft: make(chan struct{}, 1)}
}

func newAnswerBudget() *budget {
	return &budget{Queue: fair.Queue{Capacity: answerBytes, Share: modelBytes, Waiting: maxAwaitingMemory}}
}

// holding is one request's part of a budget. It belongs to the handler's goroutine, but for its atomic fields.
type holding struct {
	budget *budget
	conn   *connection

	size, claimed int64
	claims        []*fair.Claim
	overdrawn     atomic.Bool
	evicted       atomic.Bool
}

// grow waits until the request may take that many more bytes, in the lane of a model or a route.
func (h *holding) grow(ctx context.Context, lane string, more int64) error {
	if h.tryGrow(lane, more) {
		return nil
	}
	wanted := h.size + more - h.claimed
	claim, err := h.budget.Join(lane, wanted)
	if err != nil {
		return refuse(http.StatusTooManyRequests, "%d requests already wait for memory: send fewer at once, and retry", maxAwaitingMemory)
	}
	poll := time.NewTicker(pressurePoll)
	defer poll.Stop()
	for {
		h.budget.evictLaggards(lane, wanted)
		select {
		case <-claim.Granted():
			h.keep(claim, lane, more)
			return nil
		case h.budget.overdraft <- struct{}{}:
			claim.Release()
			h.size += more
			h.overdrawn.Store(true)
			h.budget.holders.Store(h, lane)
			return nil
		case <-ctx.Done():
		case <-poll.C:
		}
		if ctx.Err() != nil || h.conn.hungUp() {
			claim.Release()
			return context.Canceled
		}
	}
}

// tryGrow is grow if that needs no wait.
func (h *holding) tryGrow(lane string, more int64) bool {
	if more <= 0 {
		return true
	}
	if h.size+more <= freeBytes || h.overdrawn.Load() {
		h.size += more
		return true
	}
	claim := h.budget.TryAcquire(lane, h.size+more-h.claimed)
	if claim != nil {
		h.keep(claim, lane, more)
	}
	return claim != nil
}

func (h *holding) keep(claim *fair.Claim, lane string, more int64) {
	if h.claims == nil {
		h.budget.holders.Store(h, lane)
	}
	h.claims = append(h.claims, claim)
	h.size += more
	h.claimed = h.size
}

// release gives everything back. The holding can then grow again.
func (h *holding) release() {
	if h.size > freeBytes {
		h.budget.holders.Delete(h)
	}
	for _, claim := range h.claims {
		claim.Release()
	}
	if h.overdrawn.Swap(false) {
		<-h.budget.overdraft
	}
	h.claims = nil
	h.size = 0
	h.claimed = 0
}

// evictLaggards breaks off the slow transfers whose memory a request in that lane waits for.
func (b *budget) evictLaggards(lane string, wanted int64) {
	held, _ := b.Load()
	full := held+wanted > b.Capacity
	for holder, holderLane := range b.holders.Range {
		h := holder.(*holding)
		waited, waiting := h.conn.waited()
		if waiting && waited > maxLag && (full || holderLane == lane || h.overdrawn.Load()) {
			h.evicted.Store(true)
			_ = h.conn.SetDeadline(time.Now()) // a closed connection ends its transfer too
		}
	}
}
