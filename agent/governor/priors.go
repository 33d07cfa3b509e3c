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

const (
	// How fast the drift wanders.
	calmRoom, usualRoom, restlessRoom = 0.0005, 0.004, 0.008
	// How much of the heat a measure misses.
	exactWork, usualWork, roughWork = 0.003, 0.015, 0.06

	// The rise of each part of a usual board, in °C at full load.
	fastMean, fastSpread = 3.0, 5.0
	slowMean, slowSpread = 8.0, 10.0
	// The rises wander by this share of themselves, as a fan's steps and leakage make them seem to.
	riseWander = 0.001
)

// guesses lie far apart, since a filter that starts far from the truth can settle on a wrong answer.
func guesses() []guess {
	return []guess{
		{measure: byAnswers, lag: 0.4, die: 1, scale: 1, wander: restlessRoom, jitter: usualWork},
		{measure: byAnswers, lag: 1.2, die: 1, scale: 1, wander: restlessRoom, jitter: usualWork},
		{measure: byAnswers, lag: 0.7, die: 1, scale: 1, wander: calmRoom, jitter: exactWork},
		{measure: byAnswers, lag: 0.7, die: 0.15, scale: 1, wander: calmRoom, jitter: exactWork}, // under a heavy heat sink
		{measure: byTime, lag: 0.7, die: 1, scale: 1, wander: usualRoom / 2, jitter: usualWork},
	}
}

// laterGuesses wait for the first load, and take it to be most of what the board can bear. That suits short runs that make much heat.
func laterGuesses(load float64) []guess {
	const usualLoad, mostScale = 0.6, 300
	scale := min(max(usualLoad/load, 1.5), mostScale)
	return []guess{
		{measure: byAnswers, lag: 0.4, die: 1, scale: scale, wander: usualRoom, jitter: usualWork},
		{measure: byAnswers, lag: 1.2, die: 1, scale: scale, wander: usualRoom, jitter: usualWork},
		{measure: byTime, lag: 0.4, die: 1, scale: scale, wander: usualRoom, jitter: roughWork},
		{measure: byTime, lag: 1.2, die: 1, scale: scale, wander: usualRoom, jitter: usualWork},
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
		base:   {spread: 100, wander: 0.004},
		drift:  {spread: 0.08, wander: g.wander},
		ripple: {},
		lag:    {g.lag, 0.4, 0.001, 0, maxLag},

		weights + plainSlot:  {1, 0, 0, 1, 1},
		weights + othersSlot: {1, 0.5, 0.002, 0, 10},
		weights + firstSlot:  {1, 0.2, 0.0002, 0.25, 6},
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
