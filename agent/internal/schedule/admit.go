package schedule

import (
	"time"

	"edged/agent/governor"
)

const (
	// A request that pacing would hold longer than this is refused instead.
	maxPacedWait = 30 * time.Second
	// ProbeAfter is how long deadlines are refused, with none admitted, before one runs anyway in case the estimate is stale.
	ProbeAfter = 5 * time.Second
)

// Demand is what a request asks of a release.
type Demand struct {
	Ladder   governor.Ladder
	Chosen   int       // the variant that it gets if there is time
	Lightest int       // and the last that it accepts
	Deadline time.Time // zero if there is none
}

// Refusal is why a request was not admitted.
type Refusal int

const (
	// Admitted is no refusal.
	Admitted Refusal = iota
	// Shed means that the board is so hot that a request which would miss the latency budget is not worth its heat.
	Shed
	// PacedTooLong means that pacing would hold it for longer than any caller is made to wait.
	PacedTooLong
	// TooLate means that no variant can answer by its deadline.
	TooLate
)

// Plan is how a request sets out, or why it does not.
type Plan struct {
	Refusal  Refusal
	Variant  int
	Diverted bool          // to a lighter variant, to keep to the latency budget
	Expected time.Duration // of running
	Wait     time.Duration // that is expected before it runs
	Retry    time.Duration // after which a refused request may fare better
	ForPower bool          // any pacing is for the power budget, not for heat
}

// outlook is what a request finds when it arrives.
type outlook struct {
	now    time.Time
	budget time.Duration
	wait   time.Duration // for all the admitted requests to be answered
	queued bool          // there are such requests
	pacing bool
	shed   bool
}

// decide is the policy of admission. It takes a request to wait for all those before it. So one that
// overtakes another, as only an earlier deadline can, leaves time for both: see queue.
func decide(d Demand, o outlook) Plan {
	variant, inBudget := d.Ladder.WithinBudget(d.Chosen, d.Lightest, o.wait, o.budget)
	p := Plan{Variant: variant, Diverted: variant != d.Chosen, Wait: o.wait, Retry: o.wait}
	switch {
	case o.pacing && o.shed && o.queued && !inBudget:
		p.Refusal = Shed
	case o.pacing && o.wait > maxPacedWait:
		p.Refusal = PacedTooLong
		p.Retry = o.wait - maxPacedWait/2
	case !d.Deadline.IsZero():
		var inTime bool
		p.Variant, inTime = d.Ladder.Fit(variant, d.Lightest, o.wait, d.Deadline.Sub(o.now))
		if !inTime {
			p.Refusal = TooLate
		}
	}
	p.Expected = d.Ladder[p.Variant]
	return p
}

// Admit chooses a request's variant, or refuses it at once rather than let it wait in vain. Unless it is refused, the caller must Finish it.
func (s *Scheduler) Admit(d Demand) Plan {
	running := s.Running()
	s.mu.Lock()
	defer s.mu.Unlock()
	o := outlook{now: time.Now(), budget: s.budget, queued: s.backlog > 0, shed: s.device.shed.Load()}
	o.wait, o.pacing = s.device.pacer.stretch(max(s.backlog-running, 0))
	p := decide(d, o)
	p.ForPower = s.device.forPower.Load()
	if p.Refusal == TooLate && s.refusedSince.IsZero() {
		s.refusedSince = o.now
	}
	if p.Refusal == TooLate && o.now.Sub(s.refusedSince) >= ProbeAfter {
		p.Refusal = Admitted
	}
	if p.Refusal == Admitted {
		s.refusedSince = time.Time{}
		s.backlog += p.Expected
	}
	return p
}

// Finish ends what Admit began, however the request went.
func (s *Scheduler) Finish(p Plan) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.backlog -= p.Expected
}

// Pending is how much more running the admitted requests are expected to need.
func (s *Scheduler) Pending() time.Duration {
	running := s.Running()
	s.mu.Lock()
	defer s.mu.Unlock()
	return max(s.backlog-running, 0)
}
