package shadow

import (
	"math"

	"edged/internal/protocol/answers"
)

const (
	// A share is past its limit only beyond failZ standard errors, since it is looked at after every run.
	failZ, passZ = 3, 2
	// leastCases must bear on a share, for it to be judged either way.
	leastCases = 10
)

// share is a count of cases, and the sum of how badly each went, from 0 to 1.
type share struct{ bad, cases float64 }

func (s *share) add(bad float64) {
	s.bad += bad
	s.cases++
}

func (s *share) addIf(bad bool) {
	s.cases++
	if bad {
		s.bad++
	}
}

// bound is one end of Wilson's interval, by the sign of z.
func (s share) bound(z float64) float64 {
	n := s.cases
	p := min(s.bad/n, 1) // sums of fractions are rounded
	return (p + z*z/(2*n) + z*math.Sqrt(p*(1-p)/n+z*z/(4*n*n))) / (1 + z*z/n)
}

func (s share) over(limit float64) bool { return s.cases >= leastCases && s.bound(-failZ) > limit }

func (s share) under(limit float64) bool { return s.cases >= leastCases && s.bound(passZ) < limit }

// leans reports that more cases might show the share to be over its limit.
func (s share) leans(limit float64) bool { return s.bad > limit*s.cases }

func (s share) percent() string { return answers.Round(100*s.bad/s.cases) + "%" }
