package thermal

import (
	"math"
	"math/rand/v2"
	"time"

	"edged/agent/governor"
)

const (
	maxQueue     = 128 // as in the daemon; the next request is refused
	stepsPerTick = int(governor.Period / (step * 1000 * time.Millisecond))
)

// controller is given what a daemon's governor would be, and nothing else.
type controller interface {
	Step(now time.Duration, r governor.Reading) governor.Decision
}

// Outcome is how one run went.
type Outcome struct {
	Throttled float64 // share of the time
	InBudget  float64 // share of the requests
	// Quality is 1 if the best variant answered every request within its budget. An answer
	// from the lightest, a late one and a refusal all add nothing. Models count by priority.
	Quality  float64
	Switches float64 // of variant, for each model in a minute
}

// sample is one tick of a run, for drawing.
type sample struct {
	celsius, slowest float64
	variants         []int
}

type job struct {
	request
	variant    int
	left, took float64 // of work at full speed; of time
	diverted   bool
}

// run is a board that serves a case's requests one at a time.
type run struct {
	*Case
	noise    *rand.Rand
	counters counters
	reading  governor.Reading
	decision governor.Decision

	celsius []float64 // after each step
	arrived int
	queue   []job
	freeAt  float64 // when the last run, and any rest after it, ended

	Outcome
	trace []sample
}

func (c *Case) run(control controller, traced bool) (Outcome, []sample) {
	r := &run{Case: c, noise: rand.New(rand.NewPCG(c.Seed, 2)), celsius: append(make([]float64, 0, steps+1), c.start.celsius())}
	r.counters = newCounters(c.Seed, c.spread)
	r.reading = governor.Reading{HasSensor: true, LimitC: c.board.throttleC}
	for _, m := range c.models {
		load := governor.Load{Name: m.name, Priority: m.priority, Budget: span(m.budget)}
		for _, v := range m.variants {
			// The warm-up at loading is a poor guide.
			load.Variants = append(load.Variants, governor.Variant{Name: v.name, Quality: v.quality, WarmUp: span(v.latency * (0.8 + 0.7*r.noise.Float64()))})
		}
		r.reading.Models = append(r.reading.Models, load)
	}
	state := c.start
	for i := range steps {
		if i%stepsPerTick == 0 {
			r.tick(i, control, traced)
		}
		speed := c.board.speed(state.celsius())
		if speed < 1 {
			r.Throttled += 1 / float64(steps)
		}
		state = c.dynamics[i].next(state, r.serve(float64(i)*step, speed)/step)
		r.celsius = append(r.celsius, state.celsius())
	}
	return r.Outcome, r.trace
}

func span(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

func (r *run) tick(i int, control controller, traced bool) {
	whole, part := math.Modf(max(float64(i)-r.board.delay/step, 0))
	late := r.celsius[int(whole)]*(1-part) + r.celsius[min(int(whole)+1, i)]*part
	r.reading.Celsius = r.board.quantum * math.Round((late+r.board.noise*r.noise.NormFloat64())/r.board.quantum)
	r.reading.Throttled = late >= r.board.throttleC

	if !r.uncounted {
		r.reading.OthersShare = r.counters.read(r.dynamics[max(i-1, 0)].foreign)
	}

	var before [2]int
	for m, choice := range r.decision.Models {
		before[m] = choice.Variant
	}
	r.decision = control.Step(span(float64(i)*step), r.reading)
	if traced {
		r.trace = append(r.trace, sample{celsius: r.celsius[i]})
	}
	for m := range r.reading.Models {
		load, variant := &r.reading.Models[m], r.decision.Models[m].Variant
		if variant != before[m] {
			r.Switches += 60 / duration / float64(len(r.models))
		}
		if traced {
			s := &r.trace[len(r.trace)-1]
			s.variants, s.slowest = append(s.variants, variant), max(s.slowest, load.Slowest.Seconds())
		}
		load.Arrived, load.Answered, load.Late, load.Slowest = 0, 0, 0, 0
		for v := range load.Variants {
			load.Variants[v].Busy, load.Variants[v].Answered, load.Variants[v].Took = 0, 0, 0
		}
	}
}

// serve runs the step that begins at now, and returns the heat made, in seconds at full load.
func (r *run) serve(now, speed float64) (heat float64) {
	for end := now + step; now < end; {
		next := end
		if r.arrived < len(r.requests) {
			next = min(end, r.requests[r.arrived].at)
		}
		heat += r.work(now, next, speed)
		if now = next; next < end {
			r.admit(r.requests[r.arrived])
			r.arrived++
		}
	}
	return heat
}

// admit picks a request's variant as the daemon does.
func (r *run) admit(q request) {
	r.reading.Models[q.model].Arrived++
	if len(r.queue) >= maxQueue {
		return
	}
	m, choice := &r.models[q.model], &r.decision.Models[q.model]
	variant := choice.Variant
	if choice.Latency != nil {
		var wait time.Duration
		for _, ahead := range r.queue {
			wait += max(r.decision.Models[ahead.model].Latency[ahead.variant]-span(ahead.took), 0)
		}
		var fits bool
		wait += governor.Rest(wait, r.decision.Duty) + span(max(r.freeAt-q.at, 0))
		if variant, fits = choice.Latency.WithinBudget(variant, len(m.variants)-1, wait, span(m.budget)); !fits && r.decision.Shed && len(r.queue) > 0 {
			return
		}
	}
	r.queue = append(r.queue, job{request: q, variant: variant, left: q.size * m.variants[variant].latency, diverted: variant != choice.Variant})
}

func (r *run) work(now, end, speed float64) (heat float64) {
	for now = max(now, r.freeAt); len(r.queue) > 0 && now < end; now = max(now, r.freeAt) {
		j := &r.queue[0]
		m, load := &r.models[j.model], &r.reading.Models[j.model]
		spent := min(j.left/speed, end-now)
		now, j.left, j.took = now+spent, j.left-spent*speed, j.took+spent
		heat += spent * speed * m.variants[j.variant].power
		seen := &load.Variants[j.variant]
		if seen.Busy += span(spent); j.left > 1e-9 {
			break
		}
		seen.Answered, seen.Took = seen.Answered+1, seen.Took+span(j.took)
		latency := now - j.at
		load.Answered, load.Slowest = load.Answered+1, max(load.Slowest, span(latency))
		if latency > m.budget || j.diverted {
			load.Late++
		}
		if latency <= m.budget {
			r.InBudget += 1 / float64(len(r.requests))
			r.Quality += r.worth(j.model, j.variant)
		}
		r.freeAt = now + governor.Rest(span(j.took), r.decision.Duty).Seconds()
		r.queue = append(r.queue[:0], r.queue[1:]...)
	}
	return heat
}
