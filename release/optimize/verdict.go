package optimize

import (
	"fmt"
	"strings"

	"edged/release/check"
	"edged/release/check/score"
)

// measure names a task's figure, and the quality that is asked for unless the operator gives another.
type measure struct {
	name       string
	minQuality float64
}

var (
	agreement      = measure{"top-1 agreement", 0.6}
	top1           = measure{string(score.Top1), 0.8}
	boxAgreement   = measure{"box agreement", 0.6}
	maskAgreement  = measure{"mask agreement", 0.6}
	poseAgreement  = measure{"pose agreement", 0.6}
	similarity     = measure{"cosine similarity", 0.9}
	valueAgreement = measure{"value agreement", 0.9}
	divergence     = measure{"KL divergence", 0.7}
)

// keptOfLabelled is the quality that is asked for where it is a share of the original's mAP or mean IoU.
const keptOfLabelled = 0.7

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

// keptShare is how much of the original a candidate keeps, and how sure the samples make that.
type keptShare interface {
	Estimate() float64
	LowerBound() float64
	CountToShow(target float64, most int) (int, bool)
}

// judge goes by the credit that a candidate earns for keeping the original's answers.
func (j *job) judge(c *Candidate, tally *check.Tally) {
	c.Figure = new(tally.Figure())
	j.judgeBy(c, tally, tally.Credit, tally.Credit.Count)
}

// judgeBy gives a candidate its quality, which rests on so many samples, and says what stands against it.
func (j *job) judgeBy(c *Candidate, tally *check.Tally, kept keptShare, samples int) {
	c.Evidence = samples
	c.Classes = tally.Classes()
	if c == j.Candidates[0] { // the others are measured against it
		c.Quality = new(1.0)
		c.Estimate = new(1.0)
		return
	}
	c.Quality = new(kept.LowerBound())
	c.Estimate = new(kept.Estimate())
	least := j.Report.MinQuality
	c.flaw = j.loss(tally)
	switch {
	case *c.Estimate < least:
		c.flaw = fmt.Sprintf("its quality is below --min-quality %g", least)
	case c.flaw == "" && *c.Quality < least:
		j.castDoubt(c, kept)
	}
}

// judgeRareClasses takes a tally that includes the samples which calibrated a candidate. They cannot vouch for it, but they can show that it loses a class.
func (j *job) judgeRareClasses(c *Candidate, tally *check.Tally) {
	c.flaw = j.loss(tally)
	if c.flaw != "" {
		c.flaw += ", counting the calibration samples" // which the report's table of classes leaves out
		c.SamplesNeeded = 0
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
func (j *job) castDoubt(c *Candidate, kept keptShare) {
	most, unit := maxHeldBack, "samples"
	if j.measure == divergence {
		most, unit = maxPassages, fmt.Sprintf("passages of %d tokens", passageTokens)
	}
	evidence, possible := kept.CountToShow(j.Report.MinQuality, most*c.Evidence/j.HeldBack)
	if !possible {
		c.doubt = fmt.Sprintf("not shown to reach --min-quality %g, nor would it be by %d such %s, the most that are used", j.Report.MinQuality, most, unit)
		return
	}
	heldBack := (evidence*j.HeldBack + c.Evidence - 1) / c.Evidence
	c.SamplesNeeded = heldBack
	if j.Calibration > 0 {
		c.SamplesNeeded = heldBack + min(heldBack-1, maxCalibration)
	}
	c.doubt = fmt.Sprintf("not shown to reach --min-quality %g: that would take about %d %s", j.Report.MinQuality, c.SamplesNeeded, unit)
}
