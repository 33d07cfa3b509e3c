package governor

import "math"

// The estimator is a Kalman filter. It takes the temperature, relative to the limit, to be
//
//	base + ripple + Σ rise[part] · Σ weight[source] · warmth[source][part]
//
// and the sensor to report that late. Whatever the model lacks, such as leakage, a fan's
// steps or the room, shows as a base that drifts. Everything is learned, so the state is:
const (
	base    = iota          // °C
	drift                   // of the base, in °C/s
	ripple                  // °C that soon pass, as when a run's time is a poor guide to its heat
	lag                     // of the sensor, in seconds
	rises                   // the first part's, in °C at full load
	weights = rises + parts // the first slot's

	maxState = weights + maxSlots
)

const (
	driftMemory, rippleMemory = 120.0, 3.0 // seconds

	firstNoise, leastNoise = 0.4, 0.1 // °C
	// Errors that add up to this many standard deviations, beyond some slack each, mean that something changed.
	surpriseSlack, surpriseAt = 0.6, 6.0
	// It may be this much drift.
	surpriseDrift = 0.07
	// A single error this large is a step in the reading, and teaches nothing about the board.
	leapAt = 6.0

	fitMemory = 400.0 // readings
)

type vector [maxState]float64

type estimator struct {
	priors  *priors
	history *history // by its measure
	fit     float64  // the log-likelihood of recent readings

	x          vector
	covariance [maxState]vector
	size       int // of the state in use

	noise        float64 // the variance of a reading
	lastError    float64
	above, below float64 // sums of errors
	readings     int
}

// start knows nothing but the priors and the first reading.
func (e *estimator) start(p *priors, h *history, reading float64) {
	*e = estimator{priors: p, history: h, size: weights + h.slots, noise: firstNoise * firstNoise}
	for i := range e.size {
		e.forget(i)
	}
	expected, _ := e.expect(e.x[lag])
	e.x[base] = reading - expected
}

func (e *estimator) forget(i int) {
	for j := range maxState {
		e.covariance[i][j], e.covariance[j][i] = 0, 0
	}
	prior := e.priors.of(i)
	e.x[i], e.covariance[i][i] = prior.mean, prior.spread*prior.spread
}

// adopt takes all that another has learned, but keeps its own measure and its own view of how restless the board is.
func (e *estimator) adopt(other *estimator) {
	own := *e.priors
	own.beliefs = other.priors.beliefs
	own.beliefs[drift] = e.priors.beliefs[drift]
	history := e.history
	expected, theirs := other.expect(other.x[lag])
	*e = *other
	e.priors, e.history, e.fit = &own, history, other.fit-handicap

	_, ours := e.expect(e.x[lag])
	scale := loadRatio(&theirs, &ours)
	for i := rises; i < weights; i++ {
		e.x[i] *= scale
		for j := range e.size {
			e.covariance[i][j] *= scale
			e.covariance[j][i] *= scale
		}
	}
	now, _ := e.expect(e.x[lag])
	e.x[base] += expected - now
}

// loadRatio compares the recent load as two estimators reckon it, given the slopes of what they expect.
func loadRatio(a, b *vector) float64 {
	const recent, slight = rises + fastParts - 1, 1e-6
	return (a[recent] + slight) / (b[recent] + slight)
}

// load is the heat of the models' part in that work.
func (e *estimator) load(w *work) float64 {
	return dot(e.x[weights:e.size], w[:]) - e.x[weights+othersSlot]*w[othersSlot]
}

// advance lets that much time pass, with that work done.
func (e *estimator) advance(w *work, elapsed float64) {
	c, n := &e.covariance, e.size
	keepDrift, keepRipple := math.Exp(-elapsed/driftMemory), math.Exp(-elapsed/rippleMemory)
	reach := driftMemory * (1 - keepDrift)
	move := func(v *vector) {
		v[base] += reach * v[drift]
		v[drift] *= keepDrift
		v[ripple] *= keepRipple
	}
	move(&e.x)
	for i := range n {
		move(&c[i])
	}
	for j := range n {
		c[base][j] += reach * c[drift][j]
		c[drift][j] *= keepDrift
		c[ripple][j] *= keepRipple
	}
	meanRise := 0.0
	for _, rise := range e.x[rises:weights] {
		meanRise += math.Abs(rise) / float64(parts)
	}
	for i := range n {
		prior := e.priors.of(i)
		wander := prior.wander
		if i >= rises && i < weights {
			wander = riseWander * (math.Abs(e.x[i]) + meanRise/2)
		}
		// Doubt stops growing at its first size, or an idle month would leave the filter wild.
		if i == base || c[i][i] < prior.spread*prior.spread {
			c[i][i] += wander * wander * elapsed
		}
	}
	e.relaxWeights(elapsed)
	unsure := e.priors.jitter * e.load(w) * e.quickness()
	c[ripple][ripple] += unsure * unsure * min(elapsed, rippleMemory)
}

// relaxWeights draws each variant's weight back towards 1, as far as the readings leave it open.
// A steady mix cannot tell the lighter variant's heat from the room's, and the filter would let it creep.
func (e *estimator) relaxWeights(elapsed float64) {
	const within = 300.0 // seconds, for a weight of which nothing is known
	for i := weights + firstSlot; i < e.size; i++ {
		prior := e.priors.of(i)
		pull := (prior.mean - e.x[i]) * min(elapsed/within, 0.1) / (prior.spread * prior.spread)
		for j := range e.size {
			e.x[j] += pull * e.covariance[i][j]
		}
	}
}

// quickness is the °C a second that full load adds at first.
func (e *estimator) quickness() (rate float64) {
	for k, tau := range timeConstants {
		rate += e.x[rises+k] / tau
	}
	return max(rate, 0)
}

// expect returns the temperature that many seconds ago, and its slope by each part of the state.
func (e *estimator) expect(ago float64) (celsius float64, slopes vector) {
	newer, older, share := e.history.around(ago)
	slopes[base], slopes[ripple] = 1, 1
	celsius = e.x[base] + e.x[ripple]
	for slot := range e.size - weights {
		weight := e.x[weights+slot]
		for k := range parts {
			rise, change := e.x[rises+k], older.sources[slot][k]-newer.sources[slot][k]
			warm := newer.sources[slot][k] + share*change
			slopes[rises+k] += weight * warm
			slopes[weights+slot] += rise * warm
			slopes[lag] += rise * weight * change
			celsius += rise * weight * warm
		}
	}
	slopes[lag] /= max(newer.at-older.at, 1e-3)
	return celsius, slopes
}

// doubt returns the variance of a sum with those slopes, and its covariance with each part of the state.
func (e *estimator) doubt(slopes *vector) (variance float64, shared vector) {
	for i := range e.size {
		shared[i] = dot(e.covariance[i][:e.size], slopes[:])
		variance += shared[i] * slopes[i]
	}
	return max(variance, 0), shared
}

// correct takes a reading, relative to the limit.
func (e *estimator) correct(reading float64) {
	expected, slopes := e.expect(e.x[lag])
	miss := reading - expected
	doubt, shared := e.doubt(&slopes)
	e.fit += -e.fit/fitMemory - (min(miss*miss/(doubt+e.noise), leapAt*leapAt)+math.Log(doubt+e.noise))/2
	if e.weigh(miss, doubt) {
		doubt, shared = e.doubt(&slopes)
	}
	for i := range e.size {
		gain := shared[i] / (doubt + e.noise)
		e.x[i] += gain * miss
		for j := range e.size {
			e.covariance[i][j] -= gain * shared[j]
		}
	}
	for i := lag; i < e.size; i++ {
		e.confine(&e.x, i, e.priors.of(i).least, e.priors.of(i).most)
	}
	e.x[lag] = min(max(e.x[lag], 0), maxLag)
	e.readings++
	if math.IsNaN(e.x[base]+e.fit) || e.covariance[base][base] < 0 { // rounding has got the better of it
		e.start(e.priors, e.history, reading)
		e.fit = -fitMemory
	}
}

// confine keeps one part of a state within bounds, by the change that the readings speak least against.
func (e *estimator) confine(x *vector, i int, least, most float64) {
	change := min(max(x[i], least), most) - x[i]
	if change == 0 || e.covariance[i][i] <= 0 {
		return
	}
	for j := range e.size {
		x[j] += change * e.covariance[i][j] / e.covariance[i][i]
	}
}

// weigh learns the sensor's noise. It reports whether it has made room for something that the model cannot explain.
func (e *estimator) weigh(miss, doubt float64) (surprised bool) {
	c := &e.covariance
	deviations := miss / math.Sqrt(doubt+e.noise)
	// Successive errors share any fault of the model, so their difference is the sensor's.
	jitter := min((miss-e.lastError)*(miss-e.lastError)/2, 9*e.noise) * e.noise / (e.noise + doubt/2)
	e.noise = max(e.noise+(jitter-e.noise)/min(float64(e.readings+10), 400), leastNoise*leastNoise)
	e.lastError = miss

	if math.Abs(deviations) > leapAt {
		c[base][base] += 100 * miss * miss
		e.above, e.below, e.lastError = 0, 0, 0
		return true
	}
	e.above = max(e.above+deviations-surpriseSlack, 0)
	e.below = max(e.below-deviations-surpriseSlack, 0)
	if max(e.above, e.below) < surpriseAt {
		return false
	}
	c[base][base] += e.noise
	c[drift][drift] += surpriseDrift * surpriseDrift
	e.above, e.below = 0, 0
	return true
}

// response is how much hotter full load makes the board in that many seconds, and the standard deviation of that.
func (e *estimator) response(elapsed float64) (celsius, deviation float64) {
	var slopes vector
	for k, keep := range keeps(elapsed) {
		slopes[rises+k] = 1 - keep
		celsius += e.x[rises+k] * (1 - keep)
	}
	return celsius, e.deviation(&slopes)
}

// deviation is the standard deviation of a sum with those slopes.
func (e *estimator) deviation(slopes *vector) float64 {
	variance := 0.0
	for i, slope := range slopes[:e.size] {
		if slope != 0 {
			variance += slope * (2*dot(e.covariance[i][:i], slopes[:i]) + slope*e.covariance[i][i])
		}
	}
	return math.Sqrt(max(variance, 0))
}

func dot(a, b []float64) (sum float64) {
	for i, value := range a {
		sum += value * b[i]
	}
	return sum
}
