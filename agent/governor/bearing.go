package governor

import (
	"fmt"
	"math"
)

// A board that is held at its limit shows little of its slow parts, which are what a dead fan or a
// new case changes. What it does show is how much load it bears there.

const (
	// The load is averaged over spells of this many seconds at the limit, which a break of longestLull ends.
	bearingSpell, longestLull = 90.0, 5.0
	// Two spells that agree this well say what the board bears, and one that then has under bearsLess of that is news.
	bearsAlike, bearsLess = 0.1, 0.6
)

// bearing follows the load at which the board stays at its limit.
type bearing struct {
	usual   float64 // zero until it is known
	limitC  float64 // that usual is for
	last    float64 // in the spell before this one
	sum     float64 // of this one, in seconds at full load
	seconds float64
}

func (p *Policy) followBearing(load, elapsed float64) {
	h, b := &p.heat, &p.heat.bearing
	if h.cost.paidAt == 0 || p.now-h.cost.paidAt > longestLull {
		b.last, b.sum, b.seconds = 0, 0, 0
		return
	}
	if b.limitC != p.reading.LimitC {
		*b = bearing{limitC: p.reading.LimitC}
	}
	b.sum += (load + h.now.others) * elapsed
	b.seconds += elapsed
	if b.seconds < bearingSpell {
		return
	}
	borne := b.sum / b.seconds
	if borne < bearsLess*b.usual {
		p.unlearn(true, fmt.Sprintf("at its limit it bears %.0f%% of the load that it did, so look at its fan, its case and the room", 100*borne/b.usual))
	}
	if math.Abs(borne-b.last) < bearsAlike*borne {
		b.usual = borne
	}
	b.last, b.sum, b.seconds = borne, 0, 0
}
