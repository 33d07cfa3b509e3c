package governor

// belief is what is assumed of one part of the state before any reading.
type belief struct {
	mean, spread float64
	wander       float64 // in one second, which grows as the square root of time
	least, most  float64
}

// guess is where an estimator starts.
type guess struct {
	measure measure
	lag     float64 // of the sensor, in seconds
	// die multiplies the rises of a usual board's die, and scale those of all its parts.
	die, scale float64
	wander     float64 // of the drift
	jitter     float64 // the share of a second's heat that the measure does not show
}

var (
	calmRoom, restlessRoom                                          = 0.0005, 0.008
	jitterA, jitterB, jitterC                                       = 0.003, 0.015, 0.06
	baseWander, riseWander, weightSpread, weightWander, driftSpread = 0.004, 0.002, 0.25, 0.0003, 0.08
	fastMean, fastSpread, slowMean, slowSpread, loyalty             = 3.0, 5.0, 8.0, 10.0, 2.0
	lagSpread                                                       = 0.4
)

// guesses lie far apart, since a filter that starts far from the truth can settle on a wrong answer.
func guesses() []guess {
	return []guess{
		{measure: byAnswers, lag: 0.4, die: 1, scale: 1, wander: restlessRoom, jitter: jitterB},
		{measure: byAnswers, lag: 1.2, die: 1, scale: 1, wander: restlessRoom, jitter: jitterB},
		{measure: byAnswers, lag: 0.7, die: 1, scale: 1, wander: calmRoom, jitter: jitterA},
		{measure: byAnswers, lag: 0.7, die: 0.15, scale: 1, wander: calmRoom, jitter: jitterA}, // under a heavy heat sink
		{measure: byTime, lag: 0.7, die: 1, scale: 1, wander: restlessRoom / 4, jitter: jitterB},
	}
}

// laterGuesses wait for the first load, and take it to be most of what the board can bear. That suits short runs that make much heat.
func laterGuesses(load float64) []guess {
	const usualLoad, mostScale = 0.6, 300
	scale := min(max(usualLoad/load, 1.5), mostScale)
	return []guess{
		{measure: byAnswers, lag: 0.4, die: 1, scale: scale, wander: restlessRoom / 2, jitter: jitterB},
		{measure: byAnswers, lag: 1.2, die: 1, scale: scale, wander: restlessRoom / 2, jitter: jitterB},
		{measure: byTime, lag: 0.7, die: 1, scale: scale, wander: restlessRoom / 2, jitter: jitterC},
	}
}

type priors struct {
	guess
	// beliefs ends with that of a variant's weight, which serves for all of them.
	beliefs [weights + firstSlot + 1]belief
}

func (p *priors) of(i int) *belief { return &p.beliefs[min(i, len(p.beliefs)-1)] }

func (g guess) priors() priors {
	p := priors{guess: g, beliefs: [...]belief{
		base:   {spread: 100, wander: baseWander},
		drift:  {spread: driftSpread, wander: g.wander},
		ripple: {},
		lag:    {g.lag, lagSpread, 0.001, 0, maxLag},

		weights + plainSlot:  {1, 0, 0, 1, 1},
		weights + othersSlot: {1, 0.5, 0.002, 0, 10},
		weights + firstSlot:  {1, weightSpread, weightWander, 0.25, 6},
	}}
	for k := range parts {
		mean, spread := slowMean, slowSpread
		if k < fastParts {
			mean, spread = g.die*fastMean, g.die*fastSpread
		}
		p.beliefs[rises+k] = belief{mean: g.scale * mean, spread: g.scale * spread, least: -mostRiseC, most: mostRiseC}
	}
	return p
}
