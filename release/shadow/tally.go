package shadow

import (
	"fmt"
	"time"

	"edged/internal/protocol/answers"
	"edged/task/chat"
)

// A better model also disagrees, but not with most of what the serving one is sure of.
const (
	// mostShare of the things may be lost, and of the inputs flooded or refused. So may classShare of one class.
	mostShare, classShare = 0.5, 0.75
	// Where few things show, only the loss of nearlyAll is harm, and they must be fewThings or long in view.
	nearlyAll, fewThings = 0.9, 4
	// An input is flooded if it gets this many times the things, and this many more.
	floodFactor, floodMargin = 3, 4
	// Twice the things and wideFloodMargin more are a flood too. No less is, while the
	// serving release has found nothing at all, since the new one may be its cure.
	wideFloodMargin = 20
)

// The frames of a moment show one scene, so a comparison takes time as well as inputs.
const (
	// Spacing is the least time between two shadow runs.
	Spacing = 50 * time.Millisecond
	// Limit is how long a comparison may go on, and Overtime how many times that while that is likely to settle it.
	Limit, Overtime = 2 * time.Minute, 5

	// A release passes on plenty of runs, or on enough of them after a while.
	plentyRuns, enoughRuns = 200, 20
	enoughTime             = 15 * time.Second
	// It fails no sooner than leastFailTime, or than stillFailTime on a scene in which nothing new appears.
	leastFailTime, stillFailTime = 5 * time.Second, 30 * time.Second
	// Any model misses or mistakes the odd thing. So one alone must last the whole Limit, unless it has this score.
	certainScore = 0.9
)

// Tally adds up shadow runs. The zero value is ready.
type Tally struct {
	// Usual sums up what the serving release has answered lately, if that is known.
	Usual answers.Summary
	Runs  int

	seen                                   answers.Summary // of the served answers
	things                                 tracker
	failed, emptied, flooded, ranOn, stuck share // of inputs
	differed                               share // of the inputs with things, sure or not
	servedThings, shadowThings             int
	last                                   [2]uint32 // the digests of the last two answers
	elapsed                                time.Duration
}

// Add takes both releases' answers to an input that came so long after the first.
func (t *Tally) Add(served, shadow Answer, elapsed time.Duration) {
	t.Runs++
	t.elapsed = elapsed
	t.failed.addIf(shadow.Failed)
	if shadow.Failed {
		return
	}
	t.things.add(served, shadow, elapsed)
	for _, thing := range served.found() {
		t.seen.Find(thing.Label.Label, thing.Score)
	}
	if len(served.Things) > 0 {
		kept, _ := shadow.fate(served.Things[0])
		t.differed.addIf(!kept)
	}
	if len(served.Things) == 0 && !served.Empty {
		t.emptied.addIf(shadow.Empty)
	}
	if !served.Choice && !shadow.Choice {
		t.servedThings += len(served.Things)
		t.shadowThings += len(shadow.Things)
		margin := floodMargin
		if t.servedThings == 0 {
			margin = wideFloodMargin
		}
		t.flooded.addIf(len(shadow.Things) >= min(floodFactor*len(served.Things)+margin, 2*len(served.Things)+wideFloodMargin))
	}
	if served.Finish != "" && served.Finish != chat.TooLong {
		t.ranOn.addIf(shadow.Finish == chat.TooLong)
	}
	if t.last[0] != 0 && served.Digest != t.last[0] {
		t.stuck.addIf(shadow.Digest == t.last[1])
	}
	t.last = [2]uint32{served.Digest, shadow.Digest}
}

// Verdict is what the shadow runs show.
type Verdict struct {
	// Harm says what the new release does wrong, and by how much. It is empty if nothing shows.
	Harm string
	// Passed says that the runs were enough to show that it does no harm.
	Passed bool
	// Promising says that more time is likely to settle it: the runs point to harm, or things appear, but seldom.
	Promising bool
}

// Overdue reports whether a comparison that has taken so long must end.
func (v Verdict) Overdue(elapsed, limit time.Duration) bool {
	return elapsed >= limit && (!v.Promising || elapsed >= Overtime*limit)
}

// Settled reports whether more runs are needless.
func (v Verdict) Settled() bool { return v.Harm != "" || v.Passed }

// Judge gives the verdict so far. serving is the version that the new one is compared with. final says that there will be no more runs.
func (t *Tally) Judge(serving string, final bool) Verdict {
	found := t.things.findings()
	if harm := t.harm(found, "version "+serving, final); harm != "" {
		if t.elapsed < leastFailTime && !final {
			return Verdict{Promising: true}
		}
		return Verdict{Harm: harm}
	}
	enough := t.Runs >= plentyRuns || t.Runs >= enoughRuns && (t.elapsed >= enoughTime || final)
	// A class that shows too seldom to be judged within the limit holds nothing up.
	mayLoseClass := !final && found.anyClass(func(lost share) bool {
		return lost.leans(classShare) && lost.cases*float64(Limit) >= leastCases*float64(t.elapsed)
	})
	inDoubt := mayLoseClass || t.failed.leans(mostShare) || t.flooded.leans(mostShare) || t.ranOn.leans(mostShare) || t.stuck.leans(classShare)

	keepsFew := found.lost.cases > 0 && !found.lost.leans(mostShare/2)
	isStill := found.longest >= enoughTime && t.elapsed-found.latest >= enoughTime
	// A model that is never sure cannot show harm, but one that nearly always agrees with it does none.
	agrees := found.lost.cases == 0 && t.differed.cases >= nearlyAll*float64(t.Runs) && t.differed.under(1-nearlyAll) && t.isTypical()
	sees := agrees || found.lost.under(mostShare) || t.emptied.under(mostShare) || keepsFew && t.isTypical() && (isStill || final && found.lost.cases >= fewThings)
	isQuiet := t.servedThings > 0 && 2*t.servedThings < t.Runs
	return Verdict{Passed: enough && !inDoubt && sees, Promising: inDoubt || isQuiet || found.lost.cases > 0 || t.emptied.leans(mostShare)}
}

// isTypical reports whether the runs have shown each class that is common on this device. A few things that stand still may not.
func (t *Tally) isTypical() bool {
	const common, shortfall = 0.2, 4
	for label := range t.Usual.Labels {
		if usual := t.Usual.Share(label); usual >= common && t.seen.Share(label) < usual/shortfall {
			return false
		}
	}
	return true
}

func (t *Tally) harm(found findings, serving string, final bool) string {
	switch {
	case t.failed.over(mostShare):
		return fmt.Sprintf("it refuses its callers' inputs: in shadow runs it failed on %.0f of %.0f that %s answered", t.failed.bad, t.failed.cases, serving)
	case t.flooded.over(mostShare):
		runs := t.flooded.cases
		return fmt.Sprintf("it floods: in %.0f shadow runs it found %s things an answer, where %s found %s",
			runs, answers.Round(float64(t.shadowThings)/runs), serving, answers.Round(float64(t.servedThings)/runs))
	case t.emptied.over(mostShare):
		return fmt.Sprintf("it goes blind: in shadow runs it gave empty answers to %.0f of %.0f inputs that %s answered", t.emptied.bad, t.emptied.cases, serving)
	case t.stuck.over(classShare):
		return fmt.Sprintf("it goes blind: in shadow runs it repeated its last answer for %.0f of %.0f inputs on which that of %s changed", t.stuck.bad, t.stuck.cases, serving)
	case t.ranOn.over(mostShare):
		return fmt.Sprintf("it runs on: in shadow runs it did not finish %.0f of %.0f answers that %s finished", t.ranOn.bad, t.ranOn.cases, serving)
	}
	return t.loss(found, serving, final)
}

// loss words the harm to the things that the serving release was sure of, if there is any.
func (t *Tally) loss(found findings, serving string, final bool) string {
	stillFor := stillFailTime
	if found.lost.cases == 1 && found.surest < certainScore {
		stillFor = Limit
	}
	isStill := found.longest >= stillFor && t.elapsed-found.latest >= stillFor
	losesFew := t.Runs >= leastCases && found.lost.leans(nearlyAll) && (isStill || final && found.lost.cases >= fewThings)
	losesMost := losesFew || found.lost.over(mostShare)
	label, worst := found.worstClass()
	losesClass := worst.lost.over(mostShare) && worst.lost.leans(classShare)
	instead, renamed := worst.rival()
	keepsAClass := found.anyClass(func(lost share) bool { return lost.cases >= fewThings && !lost.leans(mostShare) })
	switch {
	case !losesMost && !losesClass:
		return ""
	case renamed > worst.lost.bad/2:
		return fmt.Sprintf("it swaps the class %q for %q: in %d shadow runs it did so with %s of those that %s was sure of",
			label, instead, t.Runs, share{renamed, worst.lost.cases}.percent(), serving)
	case losesMost && !keepsAClass:
		return fmt.Sprintf("it goes blind: in %d shadow runs it missed %s of what %s was sure of", t.Runs, found.lost.percent(), serving)
	}
	return fmt.Sprintf("it loses the class %q: in %d shadow runs it missed %s of those that %s was sure of", label, t.Runs, worst.lost.percent(), serving)
}
