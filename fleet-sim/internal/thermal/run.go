package thermal

import (
	"math"
	"math/rand/v2"
	"time"

	"edged/agent/governor"
)

const (
	moments      = 8   // in each step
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
	power      float64 // less than the variant's if the run stalls
	diverted   bool
}

// run is a board that serves a case's requests one at a time.
type run struct {
	*Case
	noise    *rand.Rand
	counters counters
	reading  governor.Reading
	decision governor.Decision

	celsius    []float64 // after each step
	arrived    int
	queue      []job
	contention float64 // how busy the processor is with other work, as a logarithm
	freeAt     float64 // when the last run, and any rest after it, ended

	Outcome
	trace []sample
}

func (c *Case) run(control controller, traced bool) (Outcome, []sample) {
	r := &run{Case: c, noise: rand.New(rand.NewPCG(c.Seed, 2)), celsius: append(make([]float64, 0, c.steps()+1), c.start.celsius())}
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
	for i, around := range c.around {
		if i%stepsPerTick == 0 {
			r.tick(i, control, traced)
		}
		before := state.celsius()
		heat := r.serve(float64(i)*step, c.board.speed(before))
		state = c.board.advance(state, around, heat[moments]/step)
		r.Throttled += c.over(before, state.celsius(), heat) / float64(c.steps())
		r.celsius = append(r.celsius, state.celsius())
	}
	return r.Outcome, r.trace
}

// over is the share of a step that the board spends over its limit, given how hot it is before and after.
func (c *Case) over(before, after float64, heat progress) (share float64) {
	if !c.peaksCount {
		after, heat = before, progress{}
	}
	quickness := 0.0
	for _, p := range c.board.parts {
		quickness += p.rise / p.tau
	}
	for i := range moments {
		along := float64(i) / moments
		if before+along*(after-before)+quickness*(heat[i]-along*heat[moments]) >= c.board.throttleC {
			share += 1.0 / moments
		}
	}
	return share
}

func span(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

// sense reads the thermometer and the throttle flag at the start of that step.
func (r *run) sense(i int) {
	s := r.board.sensor
	whole, part := math.Modf(max(float64(i)-s.delay/step, 0))
	late := r.celsius[int(whole)]*(1-part) + r.celsius[min(int(whole)+1, i)]*part
	r.reading.Throttled = late >= r.board.throttleC && !r.board.silent
	if i%max(s.every, 1) != 0 {
		return
	}
	r.reading.Celsius = late + s.noise*r.noise.NormFloat64()
	if s.quantum > 0 {
		r.reading.Celsius = s.quantum * math.Round(r.reading.Celsius/s.quantum)
	}
}

func (r *run) tick(i int, control controller, traced bool) {
	r.sense(i)
	if r.stalls > 0 {
		const keep, deviation = 0.95, 0.7
		r.contention = keep*r.contention + deviation*math.Sqrt(1-keep*keep)*r.noise.NormFloat64()
	}
	if !r.uncounted {
		r.reading.OthersShare = r.counters.read(r.around[max(i-1, 0)].foreign)
	}

	for _, j := range r.queue {
		r.reading.Models[j.model].Pending += r.expected(j)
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
			r.Switches += 60 / r.seconds / float64(len(r.models))
		}
		if traced {
			s := &r.trace[len(r.trace)-1]
			s.variants, s.slowest = append(s.variants, variant), max(s.slowest, load.Slowest.Seconds())
		}
		load.Arrived, load.Answered, load.Late, load.Slowest, load.Pending = 0, 0, 0, 0, 0
		for v := range load.Variants {
			load.Variants[v].Busy, load.Variants[v].Answered, load.Variants[v].Took = 0, 0, 0
		}
	}
}

// progress is the heat made by each moment of a step, in seconds at full load.
type progress [moments + 1]float64

// serve runs the step that begins at now.
func (r *run) serve(now, speed float64) (heat progress) {
	for i := range moments {
		heat[i+1] = heat[i] + r.serveUntil(now+float64(i)*step/moments, now+float64(i+1)*step/moments, speed)
	}
	return heat
}

func (r *run) serveUntil(now, end, speed float64) (heat float64) {
	for now < end {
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

// expected is how much longer the policy thinks that a job will run.
func (r *run) expected(j job) time.Duration {
	ladder := r.decision.Models[j.model].Latency
	if ladder == nil {
		return 0
	}
	return max(ladder[j.variant]-span(j.took), 0)
}

// admit picks a request's variant as the daemon does.
func (r *run) admit(q request) {
	m, choice, load := &r.models[q.model], &r.decision.Models[q.model], &r.reading.Models[q.model]
	chosen := choice.For(load.Arrived)
	load.Arrived++
	if len(r.queue) >= maxQueue {
		return
	}
	variant := chosen
	if choice.Latency != nil {
		var wait time.Duration
		for _, ahead := range r.queue {
			wait += r.expected(ahead)
		}
		var fits bool
		wait += governor.Rest(wait, r.decision.Duty) + span(max(r.freeAt-q.at, 0))
		if variant, fits = choice.Latency.WithinBudget(variant, len(m.variants)-1, wait, span(m.budget)); !fits && r.decision.Shed && len(r.queue) > 0 {
			return
		}
	}
	stretch := 1.0
	if r.stalls > 0 {
		stretch += r.stalls * math.Exp(r.contention+0.7*r.noise.NormFloat64()-0.5)
	}
	v := m.variants[variant]
	r.queue = append(r.queue, job{request: q, variant: variant, left: q.size * v.latency * stretch, power: v.power / stretch, diverted: variant != chosen})
}

func (r *run) work(now, end, speed float64) (heat float64) {
	for now = max(now, r.freeAt); len(r.queue) > 0 && now < end; now = max(now, r.freeAt) {
		j := &r.queue[0]
		m, load := &r.models[j.model], &r.reading.Models[j.model]
		spent := min(j.left/speed, end-now)
		now, j.left, j.took = now+spent, j.left-spent*speed, j.took+spent
		heat += spent * speed * j.power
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
