package governor

const (
	// The budget is spent from an account, which holds at most this many seconds of it and is overdrawn by at most so many.
	mostSavings, mostDebt = 0.6, 5.0
	// The account is paid this share of the budget, which leaves room for the savings and the sensor's error.
	powerTarget           = 0.97
	repayIn, averagedOver = 2.0, 5.0 // seconds

	slowestPowerSensor = 10.0 // seconds between its readings
)

// powerLags are the times, in seconds, over which a power sensor may be averaging.
var powerLags = [...]float64{0.01, 0.4, 1, 2.5, 6, 15}

// power holds the board's average draw under a budget. A sensor is slow and noisy, so the account is charged
// what the models' work is known to draw, and the sensor only teaches what that is.
type power struct {
	limitW  float64 // zero without a budget, or without a sensor
	joules  float64 // in the account
	average float64 // of the readings, for people to see
	refresh refresh
	meters  [len(powerLags)]meter
	best    *meter // nil before the first reading
}

func (p *Policy) watchPower(done *work, elapsed float64) {
	s, r := &p.power, &p.reading
	if !r.HasPower || r.LimitW == 0 {
		*s = power{}
		return
	}
	load := 0.0
	for slot, share := range done {
		if slot != othersSlot {
			load += share
		}
	}
	if s.best == nil {
		for i := range s.meters {
			s.meters[i] = newMeter(r.Watts, load, r.LimitW)
		}
		s.best, s.average = &s.meters[0], r.Watts
	}
	s.limitW = r.LimitW
	s.average += (r.Watts - s.average) * min(elapsed/averagedOver, 1)
	for i := range s.meters {
		s.meters[i].advance(load, elapsed, powerLags[i])
	}
	if before := s.refresh.taken; s.refresh.fresh(p.now, r.Watts, slowestPowerSensor) {
		s.correct(r.Watts, p.now-before)
	}
	s.joules = min(max(s.after(spell{seconds: elapsed, load: load}), -mostDebt*s.limitW), mostSavings*s.limitW)
}

func (s *power) correct(watts, elapsed float64) {
	for i := range s.meters {
		s.meters[i].correct(watts, elapsed, s.limitW)
	}
	for i := range s.meters {
		const loyalty = 0.9
		if s.meters[i].misfit() < loyalty*s.best.misfit() {
			s.best = &s.meters[i]
		}
	}
}

func (s *power) watts(load float64) float64 { return s.best.idle + s.best.gain*load }

// after is the account once that spell is over.
func (s *power) after(next spell) float64 {
	return s.joules + (powerTarget*s.limitW-s.watts(next.load))*next.seconds
}

func (s *power) overdrawn(next spell) bool {
	return s.limitW > 0 && s.after(next) < min(s.joules, 0)
}

// affords judges a spell, and then a moment of the load after it. All but a model's first move must leave savings for that one.
func (s *power) affords(next spell, first bool) bool {
	full, reserve := mostSavings*s.limitW, 0.0
	if !first {
		reserve = full / 2
	}
	spare := powerTarget*s.limitW - s.watts(next.after)
	if next.single && s.joules >= full && spare > 0 { // or else a long run could never be saved up for
		return true
	}
	return s.after(next)+min(spare, 0)*followUp >= reserve
}

// allowance is as heatAllowance.
func (s *power) allowance(soon, weight, least float64) allowance {
	if s.limitW == 0 {
		return allowance{}
	}
	m := s.best
	a := allowance{cause: Power, exceeded: s.overdrawn(spell{seconds: lookAhead, load: soon})}
	a.works = s.watts(weight*least) <= powerTarget*s.limitW
	a.setDuty((powerTarget*s.limitW+min(s.joules, 0)/repayIn-m.idle)/max(m.gain*weight, 1e-6), least)
	return a
}
