package governor

import "math"

// The estimator is an extended Kalman filter. It takes the temperature, relative to the
// limit, to be the sum of a fast part (the die) and a slow one (the board and its air):
//
//	fast' = fastGain·(load + foreign) − fast/fastTau
//	slow' = slowGain·(load + foreign) − slow/slowTau + drift
//
// The load is the share of time that each variant and other processes run, each times its own weight.
// The sensor reports the sum late. Everything named here is learned, so the state is:
const (
	fast     = iota // °C
	slow            // °C
	drift           // °C/s: the air, the fan, and the board's idle power
	foreign         // load that no reading shows, such as another process's on the GPU
	fastGain        // °C/s at full load
	slowGain
	fastRate // the logarithm of 1/fastTau
	slowRate
	lag          // of the sensor, in steps
	othersWeight // of other processes that keep every core busy
	weights      // the first of maxSlots

	maxSlots = 24 // further variants have the weight 1
	noSlot   = -1
	maxLag   = 10
	maxState = weights + maxSlots
)

const (
	firstNoise, leastNoise = 0.4, 0.1 // °C
	// Errors that add up to this many standard deviations, beyond some slack each, mean that something changed.
	surpriseSlack, surpriseAt = 0.75, 7.0
	// It may be this much foreign load, or this much drift.
	surpriseLoad, surpriseDrift = 0.1, 0.02
	// A single error this large is a step in the reading, and teaches nothing about the board.
	leapAt = 6.0

	biasWeight, unrestMemory = 0.2, 1200.0

	fitMemory = 4000.0 // readings
)

// work is the share of one step that each slot's variant ran. The last entry is for variants with no slot.
type work struct {
	slots  [maxSlots + 1]float64
	others float64 // the share of the processor that other processes had
}

type estimator struct {
	priors *priors
	fit    float64 // the log-likelihood of recent readings

	x          [maxState]float64
	covariance [maxState][maxState]float64
	size       int              // of the state in use
	history    [maxLag + 1]work // newest first

	started      bool
	noise        float64 // the variance of a reading
	lastError    float64
	bias, unrest float64 // the recent error, and the usual square of that
	above, below float64 // sums of errors
	readings     int
}

// open starts to learn a variant's heat. The first slot is the measure of the others.
func (e *estimator) open(slot int) {
	prior := e.priors[weights]
	if slot == 0 {
		prior.spread = 0
	}
	e.size = max(e.size, weights+slot+1)
	e.forget(weights+slot, prior)
}

func (e *estimator) forget(i int, prior belief) {
	for j := range maxState {
		e.covariance[i][j], e.covariance[j][i] = 0, 0
	}
	e.x[i], e.covariance[i][i] = prior.mean, prior.spread*prior.spread
}

func (e *estimator) weight(slot int) float64 {
	if slot == noSlot || slot == maxSlots {
		return 1
	}
	return e.x[weights+slot]
}

func (e *estimator) load(w *work) float64 {
	load := w.slots[maxSlots] + w.others*e.x[othersWeight]
	for slot := range e.size - weights {
		load += w.slots[slot] * e.x[weights+slot]
	}
	return load
}

// start assumes that the board is steady at its first reading.
func (e *estimator) start(reading float64) {
	for i := range weights {
		e.forget(i, e.priors[i])
	}
	for slot := range e.size - weights {
		e.open(slot)
	}
	e.above, e.below, e.lastError, e.readings = 0, 0, 0, 0
	e.started, e.size, e.noise = true, max(e.size, weights), firstNoise*firstNoise
	e.x[slow], e.x[drift] = reading, reading*math.Exp(e.x[slowRate])
	// Whatever the slow time constant, the drift that balances it is the likely one.
	shared := e.x[drift] * e.covariance[slowRate][slowRate]
	e.covariance[drift][slowRate], e.covariance[slowRate][drift] = shared, shared
	e.covariance[drift][drift] += shared * e.x[drift]
}

// decay is how one part answers over a time: it keeps some of its value, and gains reach times its input.
type decay struct{ rate, keep, reach float64 }

func newDecay(logRate, elapsed float64) decay {
	rate := math.Exp(logRate)
	keep := math.Exp(-rate * elapsed)
	return decay{rate, keep, (1 - keep) / rate}
}

// advance moves the state on by one step, in which that work was done.
func (e *estimator) advance(w work, elapsed float64) {
	copy(e.history[1:], e.history[:])
	e.history[0] = w
	if !e.started {
		return
	}
	// The state is as old as the sensor's reading, so it takes the work of that long ago.
	steps, part := math.Modf(e.x[lag])
	newer, older := &e.history[int(steps)], &e.history[int(steps)+1]
	newerLoad, olderLoad := e.load(newer), e.load(older)
	load := (1-part)*newerLoad + part*olderLoad + e.x[foreign]

	var slopes [2][maxState]float64 // of the new fast and slow, by each part of the old state
	for i, of := range [2]struct{ gain, rate int }{{fastGain, fastRate}, {slowGain, slowRate}} {
		d, gain, row := newDecay(e.x[of.rate], elapsed), e.x[of.gain], &slopes[i]
		input := gain * load
		if i == slow {
			input, row[drift] = input+e.x[drift], d.reach
		}
		row[i], row[of.gain], row[foreign] = d.keep, d.reach*load, d.reach*gain
		row[of.rate] = -d.rate*elapsed*d.keep*e.x[i] + input*(elapsed*d.keep-d.reach)
		row[lag] = d.reach * gain * (olderLoad - newerLoad)
		for slot := range e.size - weights {
			row[weights+slot] = d.reach * gain * ((1-part)*newer.slots[slot] + part*older.slots[slot])
		}
		row[othersWeight] = d.reach * gain * ((1-part)*newer.others + part*older.others)
		e.x[i] = d.keep*e.x[i] + d.reach*input
	}
	e.spread(&slopes, elapsed)
}

// spread carries the covariance through a step that changes only fast and slow.
func (e *estimator) spread(slopes *[2][maxState]float64, elapsed float64) {
	c, n := &e.covariance, e.size
	var rows [2][maxState]float64
	for i := range 2 {
		for j := range n {
			rows[i][j] = dot(slopes[i][:n], c[j][:n])
		}
	}
	for i := range 2 {
		for j := range n {
			value := rows[i][j]
			if j < 2 {
				value = dot(rows[i][:n], slopes[j][:n])
			}
			c[i][j], c[j][i] = value, value
		}
	}
	for i := range n {
		// Doubt stops growing at its first size, or an idle month would leave the filter wild.
		if prior := e.priors[min(i, weights)]; i <= drift || c[i][i] < prior.spread*prior.spread {
			c[i][i] += prior.wander * prior.wander * elapsed
		}
	}
}

func dot(a, b []float64) (sum float64) {
	for i, value := range a {
		sum += value * b[i]
	}
	return sum
}

// doubt is the variance of the estimated temperature.
func (e *estimator) doubt() float64 {
	return max(e.covariance[fast][fast]+2*e.covariance[fast][slow]+e.covariance[slow][slow], 0)
}

// restlessness is the variance of what else moves the temperature, such as other processes.
// It shows as errors that keep their sign for longer than the sensor's noise would.
func (e *estimator) restlessness() float64 {
	const byChance = biasWeight / (2 - biasWeight)
	return max(e.unrest-1.4*byChance, 0) * e.noise
}

// correct takes a reading, relative to the limit.
func (e *estimator) correct(reading float64) {
	if !e.started {
		e.start(reading)
	}
	miss := reading - e.x[fast] - e.x[slow]
	e.weigh(miss)

	c, n := &e.covariance, e.size
	var shared [maxState]float64
	for i := range n {
		shared[i] = c[i][fast] + c[i][slow]
	}
	total := e.doubt() + e.noise
	for i := range n {
		gain, prior := shared[i]/total, e.priors[min(i, weights)]
		e.x[i] = min(max(e.x[i]+gain*miss, prior.least), prior.most)
		for j := range n {
			c[i][j] -= gain * shared[j]
		}
	}
	e.fit += -e.fit/fitMemory - (min(miss*miss/total, leapAt*leapAt)+math.Log(total))/2
	if e.readings++; math.IsNaN(e.x[fast]+e.x[slow]+e.fit) || c[slow][slow] < 0 { // rounding has got the better of it
		e.start(reading)
		e.fit = -fitMemory
	}
}

// weigh learns the sensor's noise, and makes room for what the model cannot explain.
func (e *estimator) weigh(miss float64) {
	c := &e.covariance
	deviations := miss / math.Sqrt(e.doubt()+e.noise)
	// Successive errors share any fault of the model, so their difference is the sensor's.
	jitter := min((miss-e.lastError)*(miss-e.lastError)/2, 9*e.noise)
	e.noise = max(e.noise+(jitter-e.noise)/min(float64(e.readings+10), 400), leastNoise*leastNoise)
	e.lastError = miss
	e.bias += biasWeight * (min(max(deviations, -3), 3) - e.bias)
	e.unrest += (e.bias*e.bias - e.unrest) / unrestMemory

	if math.Abs(deviations) > leapAt {
		c[slow][slow] += 100 * miss * miss
		e.x[drift] += miss * math.Exp(e.x[slowRate]) // as steady at the new level as at the old
		e.above, e.below, e.lastError = 0, 0, 0
		return
	}
	e.above, e.below = max(e.above+deviations-surpriseSlack, 0), max(e.below-deviations-surpriseSlack, 0)
	if max(e.above, e.below) > surpriseAt {
		c[slow][slow] += e.noise
		c[foreign][foreign] += surpriseLoad * surpriseLoad
		c[drift][drift] += surpriseDrift * surpriseDrift
		e.above, e.below = 0, 0
	}
}

// outlook is the board as it is now, which the sensor has yet to report. Its foreign load is all but the models'.
type outlook struct {
	fast, slow, foreign float64
	e                   *estimator
}

func (e *estimator) outlook(others float64) outlook {
	o := outlook{e.x[fast], e.x[slow], e.x[foreign], e}
	steps, part := math.Modf(e.x[lag])
	for i := int(steps); i >= 0; i-- {
		o = o.after(part*Period.Seconds(), e.load(&e.history[i]))
		part = 1
	}
	o.foreign += others * e.x[othersWeight]
	return o
}

func (o outlook) level() float64 { return o.fast + o.slow }

// after is the outlook once that load has lasted that many seconds.
func (o outlook) after(elapsed, load float64) outlook {
	x := &o.e.x
	f, s := newDecay(x[fastRate], elapsed), newDecay(x[slowRate], elapsed)
	load += o.foreign
	return outlook{f.keep*o.fast + f.reach*x[fastGain]*load, s.keep*o.slow + s.reach*(x[slowGain]*load+x[drift]), o.foreign, o.e}
}

func (e *estimator) tau(rate int) float64 { return math.Exp(-e.x[rate]) }

// rise is how much hotter full load leaves the board in the end.
func (e *estimator) rise() float64 {
	return e.x[fastGain]*e.tau(fastRate) + e.x[slowGain]*e.tau(slowRate)
}
