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

	// A flood in one lane takes at most laneBytes of a budget, which leaves room for the others.
	requestBytes = 192 << 20
	answerBytes  = 256 << 20
	laneBytes    = 128 << 20
	// smallBytes divides a model's two lanes.
	smallBytes = 2 << 20
	// A larger answer counts as this much, so that the model's smaller ones can pass it.
	largestAnswerClaim = 96 << 20

	maxAwaitingMemory = 128 // requests in one lane

	// While others wait for memory, a caller that holds some may lag no more than this.
	maxLag       = time.Second
	pressurePoll = 100 * time.Millisecond
)

// budget is the memory for requests, or for answers, shared out between models.
type budget struct {
	fair.Queue
	overdraft *overdraft // nil for answers, which wait with empty hands
	holders   sync.Map   // from *holding to its lane's name
}

// lane keeps a model's small requests from waiting behind its large ones.
type lane struct {
	name  string // of a model, or of a route whose body has yet to name one
	large bool
}

func newRequestBudget() *budget {
	return &budget{Queue: fair.Queue{Capacity: requestBytes, Share: laneBytes, Waiting: maxAwaitingMemory}, overdraft: new(overdraft)}
}

func newAnswerBudget() *budget {
	return &budget{Queue: fair.Queue{Capacity: answerBytes, Share: laneBytes, Waiting: maxAwaitingMemory}}
}

// holding is one request's part of a budget. It belongs to the handler's goroutine, but for its atomic fields.
type holding struct {
	budget *budget
	conn   *connection

	// bodySize is as much as the request may yet send. It is zero for an answer.
	bodySize int64

	size, claimed int64
	claims        []*fair.Claim
	overdrawn     atomic.Pointer[applicant]
	evicted       atomic.Bool
}

func (h *holding) laneFor(name string, more int64) lane {
	return lane{name, max(h.size+more, h.bodySize) > smallBytes}
}

// grow waits until the request may take that many more bytes, in a lane of that name.
func (h *holding) grow(ctx context.Context, name string, more int64) error {
	if h.tryGrow(name, more) {
		return nil
	}
	lane := h.laneFor(name, more)
	wanted := h.size + more - h.claimed
	claim, err := h.budget.Join(lane, wanted)
	if err != nil {
		return refuse(http.StatusTooManyRequests, "%d requests already wait for memory: send fewer at once, and retry", maxAwaitingMemory)
	}
	application := new(applicant) // which is never granted
	if h.budget.overdraft != nil {
		application = h.budget.overdraft.apply(max(h.size+more, h.bodySize))
		defer func() {
			if h.overdrawn.Load() == nil {
				h.budget.overdraft.leave(application)
			}
		}()
	}
	poll := time.NewTicker(pressurePoll)
	defer poll.Stop()
	for {
		h.budget.evictLaggards(name, wanted)
		select {
		case <-claim.Granted():
			h.keep(claim, lane, more)
			return nil
		case <-application.granted:
			claim.Release()
			h.size += more
			h.overdrawn.Store(application)
			h.budget.holders.Store(h, lane.name)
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
func (h *holding) tryGrow(name string, more int64) bool {
	if more <= 0 {
		return true
	}
	if h.size+more <= freeBytes || h.overdrawn.Load() != nil {
		h.size += more
		return true
	}
	lane := h.laneFor(name, more)
	claim := h.budget.TryAcquire(lane, h.size+more-h.claimed)
	if claim != nil {
		h.keep(claim, lane, more)
	}
	return claim != nil
}

func (h *holding) keep(claim *fair.Claim, lane lane, more int64) {
	h.budget.holders.Store(h, lane.name)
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
	if application := h.overdrawn.Swap(nil); application != nil {
		h.budget.overdraft.leave(application)
	}
	h.claims = nil
	h.size = 0
	h.claimed = 0
}

// evictLaggards breaks off the slow transfers whose memory a request in a lane of that name waits for.
func (b *budget) evictLaggards(name string, wanted int64) {
	held, _ := b.Load()
	full := held+wanted > b.Capacity
	for holder, holderName := range b.holders.Range {
		h := holder.(*holding)
		waited, waiting := h.conn.waited()
		if waiting && waited > maxLag && (full || holderName == name || h.overdrawn.Load() != nil) {
			h.evicted.Store(true)
			_ = h.conn.SetDeadline(time.Now()) // a closed connection ends its transfer too
		}
	}
}
