package governor

import (
	"cmp"
	"fmt"
	"math"
	"time"
)

// Cycle is the usual least time between two steps up of one model, which bounds flapping.
const Cycle = 5 * time.Second

// Times are in seconds, and temperatures in °C relative to the limit.
const (
	lookAhead    = 0.35 // a little past the next step
	shortestTurn = 1.0  // a variant is not taken up, or left, for less
	band         = 0.07 // under the target, for a step up
	burstLook    = 20.0
	// Overshooting this far just after a step up doubles the cycle.
	relapseC, longestCycle = 0.9, 300.0

	// The target is under the limit by a little, by the estimator's doubt, by the board's unrest, and by recent overshoots.
	leastMargin, deviationsOfDoubt, mostMargin = 0.02, 2.5, 5.0
	deviationsOfUnrest                         = 6.0
	leastScare                                 = 0.1
	scareMemory                                = 700.0

	// The learned figures are too rough to pass over a variant for a smaller gain.
	skipPenalty = 1.5

	// Other processes' share of the processor is smoothed, unless it leaps.
	othersMemory, othersLeap = 3.0, 0.06

	throttledStepEvery = 2.0
	blindRecovery      = 60.0 // on a board with a throttle flag but no thermometer
	// A flag raised further under the limit than this has some other cause.
	mostEarly, earlyMemory = 15.0, 3600.0
)

// heat holds the board just under its limit.
type heat struct {
	board  bank
	now    outlook
	others float64
	cost   cost

	scare   float64 // the sum of recent overshoots of the limit
	over    float64 // the present one
	early   float64 // by how much the board throttles before its supposed limit
	margin  float64
	limitC  float64 // of the last reading
	flagged float64 // when the board last said that it was throttled; zero if never
	limited float64 // when heat last forced a step down; zero if never

	patience, relapsed float64 // a longer cycle, and when it was earned

	hot         bool
	duty        float64
	slackSince  float64
	pacingWorks bool // as far as the board has shown
}

func (p *Policy) watchHeat(elapsed float64) {
	h, r := &p.heat, p.reading
	if h.duty == 0 {
		h.duty = 1
		h.board.init()
	}
	h.board.advance(p.work(elapsed), elapsed)
	newlyThrottled := r.Throttled && (h.flagged == 0 || p.now-h.flagged > 2*elapsed)
	if r.Throttled {
		h.flagged = max(p.now, 1e-9)
	}
	if !r.HasSensor {
		p.steerBlind()
		return
	}
	h.board.correct(r.Celsius - r.LimitC)
	if h.others += (r.OthersShare - h.others) * min(elapsed/othersMemory, 1); math.Abs(r.OthersShare-h.others) > othersLeap {
		h.others = r.OthersShare
	}
	h.now, h.limitC = h.board.outlook(h.others), r.LimitC
	p.followCost(elapsed)

	if h.early *= 1 - min(elapsed/earlyMemory, 1); r.UnderVoltage {
		h.early = 0 // the flag was not about heat after all
	}
	if under := -max(h.now.level(), r.Celsius-r.LimitC); newlyThrottled && !r.UnderVoltage && under > max(h.early, h.margin+1) && under <= mostEarly {
		h.early = under
		p.events = append(p.events, Event{Cause: Heat, Down: true,
			Reason: fmt.Sprintf("the board throttled at %.1f °C, so that is now its limit", r.LimitC-under)})
	}
	p.setMargin(elapsed)
	h.hot = r.Throttled || h.now.level() > h.target()-band

	steppedDown := p.stepDown()
	if p.pace(); !steppedDown && !r.Throttled && h.duty == 1 {
		p.stepUp()
	}
}

// setMargin widens the margin and the cycle on a board that keeps surprising the estimator.
func (p *Policy) setMargin(elapsed float64) {
	h := &p.heat
	lastUp := math.Inf(-1)
	for _, m := range p.models {
		lastUp = max(lastUp, m.steppedUp)
	}
	h.scare *= 1 - min(elapsed/scareMemory, 1)
	over := min(h.now.level()+h.early, 1)
	if over > 0 || p.reading.Throttled && !p.reading.UnderVoltage {
		over = max(over, leastScare)
	}
	if over < -h.margin {
		h.over = 0
	} else if over > h.over && p.now-lastUp < relapseWithin {
		if h.over < relapseC && over >= relapseC {
			h.patience, h.relapsed = min(2*p.cycle(), longestCycle), p.now
		}
		h.scare, h.over = min(h.scare+over-h.over, mostMargin), over
	}
	if p.now-h.relapsed > h.patience+relapseWithin {
		h.patience = 0
	}
	h.margin = min(leastMargin+deviationsOfDoubt*math.Sqrt(h.board.doubt())+deviationsOfUnrest*math.Sqrt(h.board.restlessness())+h.scare, mostMargin)
}

func (p *Policy) cycle() float64 {
	return max(cmp.Or(p.reading.Cycle, Cycle).Seconds(), p.heat.patience)
}

func (h *heat) target() float64 { return -h.early - h.margin }

func (p *Policy) work(elapsed float64) (w work) {
	w.others = p.reading.OthersShare
	for _, m := range p.models {
		for i, v := range m.Variants {
			if v.Busy <= 0 {
				continue
			}
			r := &m.rungs[i]
			if r.slot == noSlot {
				r.slot = p.heat.board.claim()
			}
			slot := r.slot
			if slot == noSlot {
				slot = maxSlots
			}
			w.slots[slot] += min(v.Busy.Seconds()/elapsed, 1.5)
		}
	}
	return w
}

// steerBlind goes by the throttle flag alone. A lost sensor is not a cool one.
func (p *Policy) steerBlind() {
	h := &p.heat
	h.hot, h.duty = p.reading.Throttled, 1
	down, up := p.bestMove(true), p.bestMove(false)
	switch {
	case down.model != nil && p.reading.Throttled && (h.limited == 0 || p.now-h.limited >= throttledStepEvery):
		p.take(down, p.throttling())
	case down.model != nil && h.board.started && h.limited > 0 && p.now-down.steppedUp < blindRecovery && down.steppedUp > down.steppedDown:
		p.take(down, "the temperature sensor fell silent while the board was near its limit")
	case up.model != nil && !h.board.started && p.now-max(h.flagged, up.steppedUp) >= blindRecovery:
		up.cooled, up.steppedUp = up.to, p.now
	}
}
