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
	// Overshooting this far just after a step up doubles the cycle.
	relapseC, longestCycle = 0.9, 300.0

	// The target is under the limit by a little, by the estimator's doubt, and by recent overshoots.
	leastMargin, mostDoubt, mostMargin = 0.02, 3.0, 5.0
	leastScare, scareMemory            = 0.1, 300.0

	// The doubt is so many standard deviations. It and other margins narrow over calmAfter seconds in which nothing is unforeseen.
	firstDeviations, calmDeviations, calmAfter = 2.5, 2.2, 400.0

	// Other processes' share of the processor is smoothed, unless it leaps.
	othersMemory, othersLeap = 3.0, 0.06

	slowestThermometer = 1.0 // between its readings
)

const (
	throttledStepEvery = 2.0
	blindRecovery      = 60.0 // on a board with a throttle flag but no thermometer
	// A flag raised further under the limit than this has some other cause.
	mostEarly, earlyMemory = 15.0, 3600.0
)

// heat is what is known of the board's temperature, and how far under the limit it must stay.
type heat struct {
	board    bank
	refresh  refresh
	now      outlook
	outlooks []outlook // now, and as others see it
	others   float64
	cost     cost
	bearing  bearing
	recall   recall
	sensor   string

	doubtC    float64 // by how much now may be too low
	worked    float64 // seconds in which models have run
	firstLoad spell   // the start of that
	restingC  float64 // the last reading before it
	responded bool    // the reading has since risen

	scare   float64 // the sum of recent overshoots of the limit
	over    float64 // the present one
	early   float64 // by how much the board throttles before its supposed limit
	limitC  float64 // of the last reading
	flagged float64 // when the board last said that it was throttled; zero if never
	limited float64 // when heat last held a model back; zero if never
	shed    float64 // when the throttle flag last forced a step down; zero if never
	raised  float64 // when a model was last given more than it had; zero if never

	// unsettled is when the board last did something unforeseen, or had yet to be held at its limit.
	unsettled float64

	patience, relapsed float64 // a longer cycle, and when it was earned

	hot bool
}

func (p *Policy) watchHeat(w *[measures]work, elapsed float64) {
	h, r := &p.heat, &p.reading
	h.board.advance(w, elapsed)
	newlyThrottled := r.Throttled && (h.flagged == 0 || p.now-h.flagged > 2*elapsed)
	if r.Throttled {
		h.flagged = p.moment()
	}
	h.hot = r.Throttled
	if !r.HasSensor {
		return
	}
	if h.refresh.fresh(p.now, r.Celsius-r.LimitC, slowestThermometer) || h.board.estimator == nil {
		h.board.correct(r.Celsius - r.LimitC)
	}
	h.sensor = r.Sensor
	p.followRecall()
	h.watchResponse(r.Celsius-r.LimitC, h.board.load(w), elapsed)
	h.others += (r.OthersShare - h.others) * min(elapsed/othersMemory, 1)
	if math.Abs(r.OthersShare-h.others) > othersLeap {
		h.others = r.OthersShare
	}
	h.outlooks = h.board.outlooks(h.outlooks[:0], h.others, p.asCalm(firstDeviations, calmDeviations))
	h.now = h.outlooks[0]
	h.doubtC = 0
	for i := range h.outlooks {
		h.doubtC = max(h.doubtC, min(h.outlooks[i].atWorst()-h.now.level, mostDoubt))
	}
	h.limitC = r.LimitC
	p.followCost(elapsed)
	p.followBearing(h.board.load(w), elapsed)

	h.early *= 1 - min(elapsed/earlyMemory, 1)
	if r.UnderVoltage {
		h.early = 0 // the flag was not about heat after all
	}
	under := -max(h.now.level, r.Celsius-r.LimitC)
	if newlyThrottled && !r.UnderVoltage && under > h.early && under <= mostEarly && !h.now.exceeds(-h.scare-1) {
		h.early = under
		p.events = append(p.events, Event{Cause: Heat, Down: true,
			Reason: fmt.Sprintf("the board throttled at %.1f °C, so that is now its limit", r.LimitC-h.early)})
	}
	p.watchOvershoot(elapsed)
	if h.limited == 0 || h.over > 0 {
		h.unsettled = p.now
	}
	h.hot = r.Throttled || p.heeded() && h.now.exceeds(h.target()-band)
}

func (h *heat) watchResponse(reading float64, load, elapsed float64) {
	const leastRise = 1.0
	if h.worked == 0 {
		h.restingC = reading
	}
	const firstLoadLasts = 1.0
	if h.firstLoad.seconds < firstLoadLasts && (load > 0 || h.worked > 0) {
		h.firstLoad.seconds += elapsed
		h.firstLoad.load += load * elapsed / firstLoadLasts
		if h.firstLoad.seconds >= firstLoadLasts {
			h.board.guessAgain(h.firstLoad.load, reading)
		}
	}
	if load > 0 {
		h.worked += elapsed
	}
	h.responded = h.responded || reading >= h.restingC+leastRise
}

// heeded reports whether forecasts may hold a model back. Until the board has been seen to warm they are
// mere guesses, which count only near the limit.
func (p *Policy) heeded() bool {
	h := &p.heat
	return p.reading.HasSensor && (h.responded || h.recall.estimator != nil || p.nearLimit())
}

// nearLimit goes by the sensor alone.
func (p *Policy) nearLimit() bool {
	const nearC = 3.5
	return p.reading.Celsius-p.reading.LimitC > -p.heat.early-nearC
}

// watchOvershoot widens the margin and the cycle on a board that keeps surprising the estimator.
func (p *Policy) watchOvershoot(elapsed float64) {
	h := &p.heat
	h.scare *= 1 - min(elapsed/scareMemory, 1)
	// The estimate for the moment of the last reading owes most to the sensor, and least to any guess.
	seen, _ := h.board.expect(h.board.x[lag])
	over := min(seen+h.early, 1)
	if over > 0 || p.reading.Throttled && !p.reading.UnderVoltage {
		over = max(over, leastScare)
	}
	if over < -leastScare-h.scare {
		h.over = 0
	} else if over > h.over && h.raised > 0 && p.now-h.raised < relapseWithin {
		if h.over < relapseC && over >= relapseC {
			h.patience, h.relapsed = min(2*p.cycle(), longestCycle), p.now
		}
		h.scare, h.over = min(h.scare+over-h.over, mostMargin), over
	}
	if p.now-h.relapsed > h.patience+relapseWithin {
		h.patience = 0
	}
}

// asCalm moves from first to calm for as long as the board does nothing unforeseen.
func (p *Policy) asCalm(first, calm float64) float64 {
	return calm + (first-calm)*math.Exp(-(p.now-p.heat.unsettled)/calmAfter)
}

func (p *Policy) cycle() float64 {
	return max(cmp.Or(p.reading.Cycle, Cycle).Seconds(), p.heat.patience)
}

// target is the level that the board must not pass, even at worst.
func (h *heat) target() float64 { return -h.early - leastMargin - h.scare }
