// Package energy works out what answers cost, from one sensor that measures the whole board.
//
// Most sensors are slower than a run, so no run is measured by itself. The ledger learns what the
// board draws while each variant runs, and charges an answer that power for its running time.
package energy

import (
	"cmp"
	"math"
	"sync"
	"time"
)

const (
	// Readings are averaged over a window of this length.
	window = 2 * time.Second
	// Models that run for less of a window than this are lost in the sensor's noise.
	leastShare = 0.05
	// A sensor may lag by this much, so the board counts as idle only once it has been for so long.
	sensorLag = 4 * time.Second

	// What was learned fades by 1/e over this much running, idling or answering.
	runningMemory = 30 * time.Second
	idleMemory    = time.Minute
	answerMemory  = 100
)

// Variant names one rung of one model.
type Variant struct{ Model, Name string }

// Activity is how long a variant has run since the last reading.
type Activity struct {
	Variant
	Release string // another one forgets what was learned
	Busy    time.Duration
}

// Answer is one finished request.
type Answer struct {
	Backend string
	Took    time.Duration // of running
	Tokens  int           // that a language model wrote
	Size    int           // of the request, in any unit that the model keeps to
}

// Cost is what a variant's recent answers took on average. A figure that is not known is zero.
type Cost struct{ PerAnswerJ, PerTokenJ float64 }

// Usage is all the work of one release.
type Usage struct {
	Busy          time.Duration
	Answers, Size int64
}

// Ledger is safe for concurrent use. The zero value is ready.
type Ledger struct {
	mu       sync.Mutex
	sensor   string // empty while there is none
	watts    float64
	read     time.Time
	accounts map[Variant]*account

	span   time.Duration // of the window so far
	joules float64       // likewise
	rested time.Duration // since a model last ran
	idle   ratio         // joules to seconds
	lowest float64       // of the windows' powers
}

type account struct {
	release, backend string
	busy             time.Duration // in this window
	draw             ratio         // joules to seconds, while it runs
	answers          float64       // these three fade together
	seconds, tokens  float64
	usage            Usage
}

// ratio is one of two sums that fade together.
type ratio struct{ above, below float64 }

func (r *ratio) add(joules float64, over, memory time.Duration) {
	kept := math.Exp(-float64(over) / float64(memory))
	r.above = kept*r.above + joules
	r.below = kept*r.below + over.Seconds()
}

// value is zero until something is added.
func (r ratio) value() float64 {
	if r.below == 0 {
		return 0
	}
	return r.above / r.below
}

// Observe takes a reading, with every variant that is loaded. An empty sensor means that the board has none.
func (l *Ledger) Observe(now time.Time, sensor string, watts float64, variants []Activity) {
	l.mu.Lock()
	defer l.mu.Unlock()
	elapsed := now.Sub(l.read)
	l.read = now
	l.watts = watts
	if sensor != l.sensor { // a battery measures the screen too, and RAPL does not
		l.restart(sensor)
		elapsed = 0
	}
	if sensor == "" {
		return
	}
	l.follow(variants)
	l.span += elapsed
	l.joules += watts * elapsed.Seconds()
	if l.span >= window {
		l.closeWindow()
	}
}

func (l *Ledger) restart(sensor string) {
	l.sensor = sensor
	l.accounts = nil
	l.span = 0
	l.joules = 0
	l.rested = 0
	l.idle = ratio{}
	l.lowest = l.watts
}

// follow keeps an account for each of the variants, and for no other.
func (l *Ledger) follow(variants []Activity) {
	kept := make(map[Variant]*account, len(variants))
	for _, v := range variants {
		a := l.accounts[v.Variant]
		if a == nil || a.release != "" && a.release != v.Release {
			a = &account{}
		}
		a.release = v.Release
		a.busy += v.Busy
		a.usage.Busy += v.Busy
		kept[v.Variant] = a
	}
	l.accounts = kept
}

// closeWindow puts all that the board drew above its idle power down to the time in which models ran.
func (l *Ledger) closeWindow() {
	var busy time.Duration
	for _, a := range l.accounts {
		busy += a.busy
	}
	share := min(float64(busy)/float64(l.span), 1)
	mean := l.joules / l.span.Seconds()
	l.lowest = min(l.lowest, mean)

	switch {
	case busy > 0:
		l.rested = 0
	case l.rested >= sensorLag:
		l.idle.add(l.joules, l.span, idleMemory)
	default:
		l.rested += l.span
	}
	idle := cmp.Or(l.idle.value(), l.lowest)
	for _, a := range l.accounts {
		if share >= leastShare && a.busy > 0 {
			running := idle + (mean-idle)/share
			a.draw.add(running*a.busy.Seconds(), a.busy, runningMemory)
		}
		a.busy = 0
	}
	l.span = 0
	l.joules = 0
}

// runningWatts is the board's latest reading, for a variant that has run too little to show in it.
func (l *Ledger) runningWatts(a *account) float64 {
	if a.draw.below == 0 {
		return l.watts
	}
	return max(a.draw.value(), l.lowest)
}

// Charge counts an answer and returns its joules, or false if the board has no power sensor.
func (l *Ledger) Charge(v Variant, answer Answer) (joules float64, metered bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.sensor == "" {
		return 0, false
	}
	a := l.accounts[v]
	if a == nil { // a release answers before the next reading lists it
		a = &account{}
		l.accounts[v] = a
	}
	if a.backend != "" && a.backend != answer.Backend {
		*a = account{release: a.release, usage: a.usage}
	}
	const kept = 1 - 1.0/answerMemory
	a.backend = answer.Backend
	a.answers = kept*a.answers + 1
	a.seconds = kept*a.seconds + answer.Took.Seconds()
	a.tokens = kept*a.tokens + float64(answer.Tokens)
	a.usage.Answers++
	a.usage.Size += int64(answer.Size)
	return l.runningWatts(a) * answer.Took.Seconds(), true
}

// Cost returns what a variant's answers have lately taken.
func (l *Ledger) Cost(v Variant) (cost Cost) {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.accounts[v]
	if a == nil || a.answers == 0 {
		return cost
	}
	joules := l.runningWatts(a) * a.seconds
	cost.PerAnswerJ = joules / a.answers
	if a.tokens > 0 {
		cost.PerTokenJ = joules / a.tokens
	}
	return cost
}

// Usage adds up what a model's release has done since the board had this sensor.
func (l *Ledger) Usage(model string) (total Usage) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for v, a := range l.accounts {
		if v.Model == model {
			total.Busy += a.usage.Busy
			total.Answers += a.usage.Answers
			total.Size += a.usage.Size
		}
	}
	return total
}

// IdleWatts is what the board draws while no model runs, or zero if it has not been seen so.
func (l *Ledger) IdleWatts() float64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.idle.value()
}
