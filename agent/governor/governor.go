// Package governor decides which variant of each model serves, and how fast.
//
// It reads no clock, file or random number: the same readings at the same times
// give the same decisions, in the daemon and in the simulator.
package governor

import (
	"slices"
	"time"
)

// Period is how often Step expects a reading.
const Period = 250 * time.Millisecond

// Reading is what the board and the models did since the last step.
type Reading struct {
	HasSensor               bool
	Celsius, LimitC         float64
	Throttled, UnderVoltage bool
	OthersShare             float64 // of the processor's time, that went to anything but the models; zero if unknown
	Sensor                  string  // the name of the one that Celsius is from

	HasPower      bool
	Watts, LimitW float64 // a LimitW of zero is no budget

	OnBattery                         bool
	BatteryPercent, LowBatteryPercent float64

	MemoryAvailable, MemoryTotal uint64 // bytes; zero if unknown
	MemoryStallPercent           float64

	Cycle    time.Duration // zero is the usual one, and lets models mix their variants
	NoPacing bool
	Models   []Load
}

// Load is one model and its work.
type Load struct {
	Name, Release string // a new Release forgets what was learned of the model
	Priority      int
	Budget        time.Duration // zero if it has none
	Variants      []Variant     // best first
	First         int           // the best variant that is in memory
	Pin           string        // a variant's name, or empty
	// Sticky is set if a variant keeps something of one request for the next, as a chat's does. Such a model never mixes.
	Sticky  bool
	Interim bool // its back end is standing in for another that is not ready yet

	Arrived  int           // requests
	Answered int           // requests
	Late     int           // answers that missed the budget, or met it only on a lighter variant
	Slowest  time.Duration // of the answers
	Pending  time.Duration // of running, that the requests now in progress are expected to need
}

// Active reports whether the model had any work.
func (l Load) Active() bool {
	return l.Arrived > 0 || slices.ContainsFunc(l.Variants, func(v Variant) bool { return v.Busy > 0 })
}

// Variant is one rung of a ladder.
type Variant struct {
	Name    string
	Quality float64       // on any scale; all zero spaces the ladder evenly
	Bytes   uint64        // that loading it takes
	Backend string        // another forgets what was learned of the variant
	WarmUp  time.Duration // of one run when it was loaded; zero if unknown

	Busy     time.Duration // spent running, finished or not
	Answered int
	Took     time.Duration // that those answers spent running
}

// Cause is why a model serves the variant that it does.
type Cause string

// The causes. Best means that nothing holds the model back.
const (
	Best    Cause = ""
	Heat    Cause = "heat"
	Power   Cause = "power"
	Latency Cause = "latency"
	Memory  Cause = "memory"
	Battery Cause = "battery"
	Voltage Cause = "voltage"
	Pinned  Cause = "pinned"
)

// Decision holds until the next step.
type Decision struct {
	Models   []Choice // in the order of Reading.Models
	Duty     float64  // the share of time that models may run; 1 unless pacing
	PacedFor Cause
	// Shed is set while pacing is known to be what holds the limit. A request that a queue would
	// make late is then refused, since a queue that cannot drain would make every later one late too.
	Shed       bool
	Hot        bool // a model that arrives before the next step should start on its lightest variant
	FewThreads bool // models on the CPU should use half of it
	Events     []Event
}

// Choice is the decision for one model.
type Choice struct {
	Variant int // that the model is on; For says which one a request gets
	Mix     Mix
	First   int // the best variant to keep in memory
	Cause   Cause
	Reason  string // in plain words; empty for Best
	Latency Ladder
}

// Event is a change of mind. Model is empty if it concerns the whole board.
type Event struct {
	Model, Variant string
	Cause          Cause
	Down           bool
	Reason         string
}

// Policy is the governor's memory. The zero value starts it.
type Policy struct {
	now     float64 // in seconds, like every time within the package
	started bool
	reading Reading
	models  []*model
	events  []Event

	heat       heat
	power      power
	pacing     pacing
	memory     memory
	lowBattery bool
	sagUntil   float64 // zero unless the supply has lately been too weak
}

// Step takes a reading, at a time that never runs backwards, and decides.
func (p *Policy) Step(now time.Duration, r Reading) Decision {
	elapsed := Period.Seconds()
	if p.started {
		elapsed = max(now.Seconds()-p.now, 1e-3)
	} else {
		p.pacing.duty = 1
	}
	p.now, p.started, p.reading, p.events = now.Seconds(), true, r, nil
	p.observeModels(elapsed)

	p.watchBattery()
	p.watchVoltage()
	p.watchMemory()
	for _, m := range p.models {
		p.markSkips(m)
		m.watchBudget(p.now)
		m.bound(p)
	}
	w := p.work(elapsed)
	p.watchHeat(&w, elapsed)
	p.watchPower(&w[byAnswers], elapsed)
	p.plan()
	p.pace()

	d := Decision{Models: make([]Choice, len(p.models)), Duty: p.pacing.duty, PacedFor: p.pacing.cause, Shed: p.pacing.works}
	d.Hot, d.FewThreads = p.heat.hot, p.sagUntil > 0
	later := p.events
	p.events = nil
	for i, m := range p.models {
		d.Models[i] = p.choose(m)
	}
	d.Events = append(p.events, later...)
	return d
}

// moment is now, as a time that zero can stand for the lack of.
func (p *Policy) moment() float64 { return max(p.now, 1e-9) }
