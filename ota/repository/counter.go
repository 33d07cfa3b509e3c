package repository

import (
	"sync"
	"time"

	"edged/internal/format"
	"edged/ota/trust"
)

// The counter's unit is the millisecond.
const (
	counterPath    = "metadata/counter.json"
	counterVersion = 1
	// counterMargin is how far the counter may run past its stored value.
	counterMargin = 1000
	// clockTolerance is how far bursts and restarts may take the counter past the clock before that counts as set back.
	clockTolerance = 60_000
	// maxWitnessed, past the clock, is 35,000 years. It keeps a lying device from using the numbers up.
	maxWitnessed = 1 << 50
)

// fleetCounter gives numbers that rise with the clock, so that one restored from a
// backup is already past those that it gave after the backup was made.
type fleetCounter struct {
	path  string
	clock trust.Clock

	mu     sync.Mutex
	state  counterState
	stored counterState
}

type counterState struct {
	Last int64 `json:"last"`
	// Lead is added to the clock, so that the numbers keep its pace after it is set back.
	Lead int64 `json:"lead"`
}

func (c *fleetCounter) load() {
	var stored counterState
	err := format.Load(c.path, counterVersion, &stored)
	// Without the file, the clock, the metadata and the devices still say where to go on.
	if err != nil || min(stored.Last, stored.Lead) < 0 || max(stored.Last, stored.Lead) > trust.MaxNumber {
		return
	}
	c.stored = stored
	c.state = counterState{Last: stored.Last + counterMargin, Lead: stored.Lead}
}

func (c *fleetCounter) next() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.clock.Now()
	c.state.Last++
	if !trust.Unset(now) {
		c.state.Last = max(c.state.Last, now.UnixMilli()+c.state.Lead)
	}
	c.settle(now)
	return c.state.Last
}

// witness reports whether every later number will be above n.
func (c *fleetCounter) witness(n int64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if n <= c.state.Last {
		return true
	}
	now := c.clock.Now()
	c.state.Last = max(c.state.Last, min(n, now.UnixMilli()+maxWitnessed))
	c.settle(now)
	return n <= c.state.Last
}

// settle raises the lead if the clock is behind, and stores the state if it has moved far enough.
func (c *fleetCounter) settle(now time.Time) {
	// A board that starts in 1970 would otherwise add decades at every boot.
	if !trust.Unset(now) && c.state.Last > now.UnixMilli()+c.state.Lead+clockTolerance {
		c.state.Lead = c.state.Last - now.UnixMilli()
	}
	if c.state.Last < c.stored.Last+counterMargin && c.state.Lead == c.stored.Lead {
		return
	}
	c.stored = c.state
	_ = format.Save(c.path, counterVersion, c.state) // a full disk must not stop orders to go back
}

// Next returns a number above all that it has returned or witnessed, for an assignment, a bundle or
// metadata. It is the time in Unix milliseconds, unless the clock has been set back.
func (r *Repository) Next() int64 { return r.counter.next() }

// Witness makes Next exceed a number that a device or a database remembers, unless that is absurdly large.
func (r *Repository) Witness(n int64) { r.counter.witness(n) }
