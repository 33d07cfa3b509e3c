// Package gate judges whether a change has made its canaries worse.
//
// Each canary is compared with its own earlier figures, which cancels its hardware and its load,
// less the drift of like devices that were not changed, which cancels the weather and the time of day.
// A gate fails only when enough canaries are past its limit that no single device, and no
// share that the unchanged devices also show, accounts for it.
package gate

import (
	"fmt"
	"math"
	"slices"
	"time"

	"edged/fleet/internal/api"
)

const (
	// How unlikely the canaries' share must be, given the share of the others.
	significance = 0.01
	// So many canaries can speak for a wave in which most have no traffic.
	leastJudged = 3
	// LeastSoak is how long the canaries must have served a change before the evidence can be enough.
	LeastSoak = 30 * time.Second
	// MostStrength is the most that one canary adds to the Strength of an Outcome.
	MostStrength = 3
)

// Look says where in a soak the gates are.
type Look struct {
	Elapsed, Soak time.Duration
	// MayEndEarly is set for a default soak, which ends once no gate awaits anything.
	MayEndEarly bool
	// Interim is set for the extra looks that such a soak has. Each look is a chance of a false halt,
	// so at these a gate fails only on overwhelming evidence.
	Interim bool
	// First is set in a rollout's first wave.
	First bool
}

// Final reports whether the soak has run its full length.
func (l Look) Final() bool { return l.Elapsed >= l.Soak }

// Outcome is what one check has found at one look.
type Outcome struct {
	// Finding has the verdict api.NoData if there is nothing to judge. With no Measure, it is left out.
	api.Finding
	// Awaits names what the check needs before its evidence is enough, such as "more requests".
	// It keeps the soak from ending early, and turns a pass into api.Undecided until the soak's end.
	Awaits string
	// Strength ranks failures. Each canary that is past the limit adds how many times over, up to MostStrength.
	Strength float64
	// Thin says that more canaries are needed, whatever the other checks make of the wave.
	Thin bool
}

// check is one row of a verdict. It runs while its gate is on.
type check struct {
	gate  string
	judge func(limit float64, look Look, canaries, controls []Subject) Outcome
}

// checks lists the rows in order. A gate that is one number with a limit is a measure, and any other brings its own function.
func checks() []check {
	var all []check
	for _, m := range measures {
		all = append(all, check{m.gate, m.judge})
	}
	return append(all, check{Answers, judgeAnswers})
}

// Result is what the gates have found at one look.
type Result struct {
	Findings []api.Finding
	// Failure is the failed finding with the clearest evidence, if any has failed.
	Failure *api.Finding
	// Awaits names what is needed before the evidence is enough.
	Awaits []string
	// Thin reports that too few canaries showed how the change serves requests.
	Thin bool
}

// Judge runs each check whose gate is on.
func Judge(limits Limits, look Look, canaries, controls []Subject) Result {
	var result Result
	var strongest float64
	if tooSoon(look, canaries) {
		result.Awaits = []string{fmt.Sprint(LeastSoak, " of figures")}
	}
	for _, c := range checks() {
		limit, on := limits[c.gate]
		if !on {
			continue
		}
		outcome := c.judge(limit, look, canaries, controls)
		outcome.settle(look, canaries)
		if outcome.Awaits != "" && !slices.Contains(result.Awaits, outcome.Awaits) {
			result.Awaits = append(result.Awaits, outcome.Awaits)
		}
		if outcome.Verdict == api.Failed && (result.Failure == nil || outcome.Strength > strongest) {
			result.Failure = &outcome.Finding
			strongest = outcome.Strength
		}
		result.Thin = result.Thin || outcome.Thin
		if outcome.Measure != "" {
			result.Findings = append(result.Findings, outcome.Finding)
		}
	}
	result.Thin = result.Thin || slices.ContainsFunc(result.Findings, func(f api.Finding) bool {
		return (f.Measure == medianLatency || f.Gate == Errors) && (f.Verdict == api.NoData || f.Verdict == api.TooFew)
	})
	return result
}

// settle lets a pass stand only if it rests on enough devices and on enough evidence, whichever check it comes from.
func (o *Outcome) settle(look Look, canaries []Subject) {
	if look.Final() {
		o.Awaits = ""
	}
	switch {
	case o.Verdict != api.Passed:
	case o.Judged == 0:
		o.Verdict = api.NoData
	case !speakForAll(o.Judged, canaries):
		o.Verdict = api.TooFew
	case o.Awaits != "" || tooSoon(look, canaries):
		o.Verdict = api.Undecided
	}
}

// speakForAll asks for most of the canaries, or else for a few that are half of those with traffic.
func speakForAll(judged int, canaries []Subject) bool {
	busy := only(canaries, func(s Subject) bool { return s.Before.Requests+s.After.Requests > 0 })
	return 2*judged > len(canaries) || judged >= leastJudged && 2*judged >= len(busy)
}

// tooSoon reports whether the canaries have yet to be watched for the least time. One that sent no samples before is not waited for.
func tooSoon(look Look, canaries []Subject) bool {
	unseen := only(canaries, func(s Subject) bool { return s.Before.WatchedMs > 0 && s.After.WatchedMs < LeastSoak.Milliseconds() })
	return !look.Final() && (look.Elapsed < LeastSoak || numerous(len(unseen), len(canaries)))
}

// StandsOut reports whether trouble on so many of the canaries is the change's doing,
// given how many of the unchanged devices have the same trouble.
func StandsOut(troubled, canaries, troubledControls, controls int) bool {
	return numerous(troubled, canaries) && (troubledControls == 0 || chance(troubled, canaries, troubledControls, controls) < significance)
}

// numerous asks for a third of the canaries, and for two unless there is only one.
func numerous(troubled, canaries int) bool {
	return troubled > 0 && troubled >= min(2, canaries) && 3*troubled >= canaries
}

// chance is that of at least so much trouble, if the canaries were no different from the rest.
func chance(troubled, canaries, troubledControls, controls int) (sum float64) {
	p := (float64(min(troubledControls, controls)) + 0.5) / float64(controls+1)
	logFactorial := func(n int) float64 {
		value, _ := math.Lgamma(float64(n + 1))
		return value
	}
	for k := troubled; k <= canaries; k++ {
		sum += math.Exp(logFactorial(canaries) - logFactorial(k) - logFactorial(canaries-k) + float64(k)*math.Log(p) + float64(canaries-k)*math.Log(1-p))
	}
	return sum
}
