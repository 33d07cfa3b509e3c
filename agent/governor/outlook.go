package governor

import "math"

// outlook is the board at one moment: now, which the sensor has yet to report, or later.
type outlook struct {
	e      *estimator
	level  float64          // °C, relative to the limit
	x      [weights]float64 // the estimator's state, as far as the future depends on it
	slopes vector           // of the level, by each part of the estimator's state
	ahead  float64          // seconds since the moment of the last reading
	others float64          // the load of other processes
	// caution is how many standard deviations the level may be out by, which is fewer for a less likely estimator.
	caution float64
	// scale turns a load as the best estimator reckons it into this one's reckoning.
	scale float64
}

// outlooks appends that of each estimator which the readings have not ruled out, the best first.
func (b *bank) outlooks(all []outlook, othersShare, caution float64) []outlook {
	all = append(all, b.outlook(othersShare, caution))
	for _, e := range b.all {
		squared := caution*caution - max(b.fit-e.fit, 0) - 1
		if e != b.estimator && squared > 0 {
			rival := e.outlook(othersShare, math.Sqrt(squared))
			rival.scale = loadRatio(&rival.slopes, &all[0].slopes)
			all = append(all, rival)
		}
	}
	return all
}

func (e *estimator) outlook(othersShare, caution float64) outlook {
	o := outlook{e: e, caution: caution, scale: 1, others: othersShare * e.x[weights+othersSlot]}
	o.level, o.slopes = e.expect(0)
	o.slopes[lag] = 0
	o.slopes[drift] = e.x[lag]
	o.level += e.x[lag] * e.x[drift]

	// A quick part that cools would pass for the sensor's lag, and hide the die's peaks.
	x := e.x
	for range 2 {
		for k := range fastParts {
			e.confine(&x, rises+k, 0, mostRiseC)
		}
	}
	o.level += dot(o.slopes[:e.size], x[:]) - dot(o.slopes[:e.size], e.x[:])
	copy(o.x[:], x[:])
	return o
}

// after is the outlook once the models have made that load for that many seconds.
func (o outlook) after(elapsed, load float64) outlook {
	move := func(i int, change float64) {
		o.slopes[i] += change
		o.level += change * o.x[i]
	}
	for k, keep := range keeps(elapsed) {
		move(rises+k, (1-keep)*(o.scale*load+o.others-o.slopes[rises+k]))
	}
	move(drift, driftMemory*(math.Exp(-o.ahead/driftMemory)-math.Exp(-(o.ahead+elapsed)/driftMemory)))
	move(ripple, o.slopes[ripple]*(math.Exp(-elapsed/rippleMemory)-1))
	o.ahead += elapsed
	return o
}

// deviation is the standard deviation of the level.
func (o *outlook) deviation() float64 { return o.e.deviation(&o.slopes) }

// atWorst is a level that the board is very unlikely to pass.
func (o *outlook) atWorst() float64 {
	return o.level + min(o.caution*o.deviation(), mostDoubt)
}

// exceeds reports whether the level may pass that one. The deviation is costly, and mostly cannot matter.
func (o *outlook) exceeds(ceiling float64) bool {
	return o.level > ceiling || o.level+mostDoubt > ceiling && o.atWorst() > ceiling
}
