package schedule

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"edged/agent/governor"
	"edged/internal/fair"
)

// However long a run was, the next waits no longer than this.
const longestRest = 3 * time.Second

// Device is what the schedulers of one board share: its heat, its processors and its memory.
type Device struct {
	pacer      pacer
	share      share
	fewThreads atomic.Bool
	shed       atomic.Bool
	forPower   atomic.Bool
	pixels     fair.Queue
}

// NewDevice does not pace until it is told to. Images of that many pixels in all may be decoded at once.
func NewDevice(pixels int64) *Device {
	// MaxRequests bounds those that wait for each release.
	return &Device{pixels: fair.Queue{Capacity: pixels, Share: pixels / 2, Waiting: math.MaxInt}}
}

// Steer carries out the part of a decision that is about the whole board.
func (d *Device) Steer(decision governor.Decision) {
	d.shed.Store(decision.Shed)
	d.forPower.Store(decision.PacedFor == governor.Power)
	d.pacer.setDuty(decision.Duty)
	d.fewThreads.Store(decision.FewThreads)
}

// measure does work that heats the board, and charges it to the pacer.
func (d *Device) measure(work func()) Timing {
	began := time.Now()
	shared := d.share.join(1)
	work()
	timing := Timing{Alone: d.share.join(-1) - shared, Took: time.Since(began)}
	d.pacer.charge(timing.Took)
	return timing
}

// pacer keeps all the runs on a device to a share of the time. The zero value does not pace.
type pacer struct {
	mu   sync.Mutex
	duty float64       // zero when not pacing
	owed time.Duration // of running, which the passing of time pays off at the duty
	at   time.Time
}

// setDuty sets that share. A duty of 1 ends the pacing.
func (p *pacer) setDuty(duty float64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.settle()
	p.duty = duty
	if duty >= 1 {
		p.duty = 0
		p.owed = 0
	}
}

func (p *pacer) settle() {
	now := time.Now()
	most := time.Duration(p.duty * float64(longestRest))
	paid := time.Duration(p.duty * float64(now.Sub(p.at)))
	p.owed = max(min(p.owed, most)-paid, 0)
	p.at = now
}

// pace is the zero value for a nil pacer.
func (p *pacer) pace() pace {
	if p == nil {
		return pace{}
	}
	rest, pacing := p.stretch(0)
	return pace{pacing: pacing, rest: rest}
}

// stretch is how long it would take to get through that much running, and whether pacing is why.
func (p *pacer) stretch(running time.Duration) (_ time.Duration, pacing bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.duty == 0 {
		return running, false
	}
	p.settle()
	return time.Duration(float64(p.owed+running) / p.duty), true
}

func (p *pacer) charge(ran time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.duty > 0 {
		p.settle()
		p.owed += time.Duration((1 - p.duty) * float64(ran)) // the run's own time has paid its share
	}
}

// share is a clock that runs n times slower while n models run at once.
// By it, a run takes about as long as it would with the device to itself.
type share struct {
	mu      sync.Mutex
	running int
	reading time.Duration
	at      time.Time
}

// join adds to the runs in progress, or takes from them, and reads the clock.
func (s *share) join(runs int) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if s.running > 0 {
		s.reading += now.Sub(s.at) / time.Duration(s.running)
	}
	s.at = now
	s.running += runs
	return s.reading
}
