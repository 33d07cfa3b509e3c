package optimize

import (
	"fmt"
	"strings"

	"edged/release/check"
)

// measure names a task's figure, and the quality that is asked for unless the operator gives another.
type measure struct {
	name       string
	minQuality float64
}

var (
	agreement      = measure{"top-1 agreement", 0.6}
	accuracy       = measure{"top-1 accuracy", 0.8}
	boxAgreement   = measure{"box agreement", 0.6}
	similarity     = measure{"cosine similarity", 0.9}
	valueAgreement = measure{"value agreement", 0.9}
	divergence     = measure{"KL divergence", 0.7}
)

// leastOfClass is the share of each class that a candidate must keep, unless --min-quality asks for less of the whole.
const leastOfClass = 0.5

func (j *job) setMeasure(m measure) {
	j.measure = m
	j.Measure = m.name
	j.Report.MinQuality = m.minQuality
	if j.Options.MinQuality != nil {
		j.Report.MinQuality = *j.Options.MinQuality
	}
}

// judge gives a candidate its quality, and says what stands against it.
func (j *job) judge(c *Candidate, tally *check.Tally) {
	c.Figure = new(tally.Figure())
	c.Evidence = tally.Credit.Count
	c.Classes = tally.Classes()
	if c == j.Candidates[0] { // the others are measured against it
		c.Quality = new(1.0)
		c.Estimate = new(1.0)
		return
	}
	c.Quality = new(tally.Credit.LowerBound())
	c.Estimate = new(tally.Credit.Estimate())
	least := j.Report.MinQuality
	c.flaw = j.loss(tally)
	switch {
	case *c.Estimate < least:
		c.flaw = fmt.Sprintf("its quality is below --min-quality %g", least)
	case c.flaw == "" && *c.Quality < least:
		j.castDoubt(c, tally.Credit)
	}
}

// loss names what a candidate has lost that its average hides, or returns "".
func (j *job) loss(tally *check.Tally) string {
	share := min(j.Report.MinQuality, leastOfClass)
	lost := lostClasses(tally.Classes(), share)
	switch sure := tally.Sure; {
	case share == 0:
		return ""
	case lost != "":
		return "it loses " + lost
	case float64(sure.Kept) < share*float64(sure.Found):
		return fmt.Sprintf("it keeps %d of the %d answers that the original is sure of", sure.Kept, sure.Found)
	}
	return ""
}

func lostClasses(classes []check.Class, share float64) string {
	const mostNamed = 3
	var lost []string
	for _, class := range classes {
		if class.IsLost(share) {
			lost = append(lost, fmt.Sprintf("%s (keeps %d of %d)", class.Name, class.Kept, class.Found))
		}
	}
	if len(lost) > mostNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(lost[:mostNamed], ", "), len(lost)-mostNamed)
	}
	return strings.Join(lost, ", ")
}

// castDoubt says how many samples it would take to vouch for a candidate that looks good enough.
func (j *job) castDoubt(c *Candidate, credit check.Mean) {
	most, unit := maxHeldBack, "samples"
	if j.measure == divergence {
		most, unit = maxPassages, fmt.Sprintf("passages of %d tokens", passageTokens)
	}
	evidence, possible := credit.CountToShow(j.Report.MinQuality, most*credit.Count/j.HeldBack)
	if !possible {
		c.doubt = fmt.Sprintf("not shown to reach --min-quality %g, nor would it be by %d such %s, the most that are used", j.Report.MinQuality, most, unit)
		return
	}
	heldBack := (evidence*j.HeldBack + credit.Count - 1) / credit.Count
	c.SamplesNeeded = heldBack
	if j.Calibration > 0 {
		c.SamplesNeeded = heldBack + min(heldBack-1, maxCalibration)
	}
	c.doubt = fmt.Sprintf("not shown to reach --min-quality %g: that would take about %d %s", j.Report.MinQuality, c.SamplesNeeded, unit)
}
