package shadow

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"edged/internal/protocol/answers"
	"edged/task/chat"
)

// A better model also disagrees, but not with most of what the serving one is sure of.
const (
	// mostShare of the inputs may lose their things, be flooded or fail, and classShare of one class may be lost.
	mostShare, classShare = 0.5, 0.75
	// An input is flooded if it gets this many times the things, and this many more.
	floodFactor, floodMargin = 3, 4
	// blindFloodMargin applies while the serving release has found nothing at all, since the new one may be its cure.
	blindFloodMargin = 20

	// A share is past its limit only beyond failZ standard errors, since it is looked at after every run.
	failZ, passZ = 3, 2
	// leastInputs must bear on a share, for it to be judged either way.
	leastInputs = 12
)

// The frames of a moment show one scene, so a comparison takes time as well as inputs.
const (
	// Spacing is the least time between two shadow runs.
	Spacing = 50 * time.Millisecond
	// Limit is how long a comparison may go on.
	Limit = 2 * time.Minute

	// A release passes on plenty of runs, or on enough of them after a while.
	plentyRuns, enoughRuns = 200, 20
	enoughTime             = 20 * time.Second
	// It fails no sooner than this.
	leastFailTime = 5 * time.Second
)

// share is a count of inputs, and the sum of how badly each went, from 0 to 1.
type share struct{ bad, inputs float64 }

func (s *share) addIf(bad bool) {
	s.inputs++
	if bad {
		s.bad++
	}
}

// bound is one end of Wilson's interval, by the sign of z.
func (s share) bound(z float64) float64 {
	n := s.inputs
	p := min(s.bad/n, 1) // sums of fractions are rounded
	return (p + z*z/(2*n) + z*math.Sqrt(p*(1-p)/n+z*z/(4*n*n))) / (1 + z*z/n)
}

func (s share) over(limit float64) bool { return s.inputs >= leastInputs && s.bound(-failZ) > limit }

func (s share) under(limit float64) bool { return s.inputs >= leastInputs && s.bound(passZ) < limit }

// leans reports that more inputs might show the share to be over its limit.
func (s share) leans(limit float64) bool { return s.bad > limit*s.inputs }

func (s share) percent() string { return answers.Round(100*s.bad/s.inputs) + "%" }

// class is what became of the things with one label.
type class struct {
	lost    share
	renamed map[string]float64 // by the label that they got
}

// Tally adds up shadow runs. The zero value is ready.
type Tally struct {
	Runs int

	failed, missed, flooded, ranOn, stuck share
	classes                               map[string]*class
	servedThings, shadowThings            int
	last                                  [2]uint32 // the digests of the last two answers
}

// Add takes both releases' answers to one input.
func (t *Tally) Add(served, shadow Answer) {
	t.Runs++
	t.failed.addIf(shadow.Failed)
	if shadow.Failed {
		return
	}
	t.addMisses(served, shadow)
	if !served.Choice && !shadow.Choice {
		t.servedThings += len(served.Things)
		t.shadowThings += len(shadow.Things)
		margin := floodMargin
		if t.servedThings == 0 {
			margin = blindFloodMargin
		}
		t.flooded.addIf(len(shadow.Things) >= floodFactor*len(served.Things)+margin)
	}
	if served.Finish != "" && served.Finish != chat.TooLong {
		t.ranOn.addIf(shadow.Finish == chat.TooLong)
	}
	if t.last[0] != 0 && served.Digest != t.last[0] {
		t.stuck.addIf(shadow.Digest == t.last[1])
	}
	t.last = [2]uint32{served.Digest, shadow.Digest}
}

// addMisses counts an input once, however many things it shows, since those of one scene share their fate.
func (t *Tally) addMisses(served, shadow Answer) {
	if len(served.Things) == 0 && !served.Empty {
		t.missed.addIf(shadow.Empty)
	}
	sure := slices.DeleteFunc(slices.Clone(served.Things), func(thing Thing) bool { return !thing.Sure })
	if len(sure) == 0 {
		return
	}
	counts := map[string]float64{}
	for _, thing := range sure {
		counts[thing.Label.Label]++
	}
	for label := range counts {
		t.class(label).lost.inputs++
	}
	t.missed.inputs++
	for _, thing := range sure {
		kept, instead := shadow.fate(thing)
		if kept {
			continue
		}
		c := t.class(thing.Label.Label)
		c.lost.bad += 1 / counts[thing.Label.Label]
		if instead != "" {
			c.renamed[instead] += 1 / counts[thing.Label.Label]
		}
		t.missed.bad += 1 / float64(len(sure))
	}
}

func (t *Tally) class(label string) *class {
	if t.classes == nil {
		t.classes = map[string]*class{}
	}
	if t.classes[label] == nil {
		t.classes[label] = &class{renamed: map[string]float64{}}
	}
	return t.classes[label]
}

// Verdict is what the shadow runs show.
type Verdict struct {
	// Harm says what the new release does wrong, and by how much. It is empty if nothing shows.
	Harm string
	// Passed says that the runs were enough to show that it does no harm.
	Passed bool
}

// Settled reports whether more runs are needless.
func (v Verdict) Settled() bool { return v.Harm != "" || v.Passed }

// Judge gives the verdict on runs that have taken that long. serving is the version that the new one is compared with.
func (t *Tally) Judge(serving string, elapsed time.Duration) Verdict {
	if harm := t.harm(serving); harm != "" {
		if elapsed < leastFailTime {
			return Verdict{}
		}
		return Verdict{Harm: harm}
	}
	enough := t.Runs >= plentyRuns || t.Runs >= enoughRuns && elapsed >= enoughTime
	inDoubt := t.failed.leans(mostShare) || t.flooded.leans(mostShare) || t.ranOn.leans(mostShare) || t.stuck.leans(classShare)
	for _, c := range t.classes {
		// One that shows too seldom to be judged within the limit holds nothing up.
		inDoubt = inDoubt || c.lost.leans(classShare) && c.lost.inputs*float64(Limit) >= 2*leastInputs*float64(elapsed)
	}
	return Verdict{Passed: enough && !inDoubt && t.missed.under(mostShare)}
}

func (t *Tally) harm(serving string) string {
	label, worst := t.worstClass()
	instead, renamed := worst.rival()
	blind := t.missed.over(mostShare)
	switch {
	case t.failed.over(mostShare):
		return fmt.Sprintf("it refuses its callers' inputs: in shadow runs it failed on %.0f of %.0f that %s answered", t.failed.bad, t.failed.inputs, serving)
	case t.flooded.over(mostShare):
		runs := t.flooded.inputs
		return fmt.Sprintf("it floods: in %.0f shadow runs it found %s things an answer, where %s found %s",
			runs, answers.Round(float64(t.shadowThings)/runs), serving, answers.Round(float64(t.servedThings)/runs))
	case (blind || worst.lost.over(classShare)) && renamed > worst.lost.bad/2:
		return fmt.Sprintf("it swaps the class %q for %q: it did so with %s of those that %s was sure of, in %.0f shadow runs",
			label, instead, share{renamed, worst.lost.inputs}.percent(), serving, worst.lost.inputs)
	case blind && len(t.classes) == 0:
		return fmt.Sprintf("it goes blind: in shadow runs it gave empty answers to %.0f of %.0f inputs that %s answered", t.missed.bad, t.missed.inputs, serving)
	case blind && !t.keepsAClass():
		return fmt.Sprintf("it goes blind: it missed %s of what %s was sure of, in %.0f shadow runs", t.missed.percent(), serving, t.missed.inputs)
	case blind || worst.lost.over(classShare):
		return fmt.Sprintf("it loses the class %q: it missed %s of those that %s was sure of, in %.0f shadow runs", label, worst.lost.percent(), serving, worst.lost.inputs)
	case t.stuck.over(classShare):
		return fmt.Sprintf("it goes blind: in shadow runs it repeated its last answer for %.0f of %.0f inputs on which %s's changed", t.stuck.bad, t.stuck.inputs, serving)
	case t.ranOn.over(mostShare):
		return fmt.Sprintf("it runs on: in shadow runs it did not finish %.0f of %.0f answers that %s finished", t.ranOn.bad, t.ranOn.inputs, serving)
	}
	return ""
}

// worstClass is the one whose loss is the most certain.
func (t *Tally) worstClass() (label string, worst class) {
	most := math.Inf(-1)
	for _, name := range slices.Sorted(maps.Keys(t.classes)) {
		c := t.classes[name]
		if certain := c.lost.bound(-failZ); certain > most {
			most = certain
			label = name
			worst = *c
		}
	}
	return label, worst
}

func (t *Tally) keepsAClass() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(t.classes)), func(c *class) bool { return !c.lost.leans(mostShare) && c.lost.inputs >= leastInputs/2 })
}

// rival is the label that the class's things were given most often.
func (c class) rival() (label string, inputs float64) {
	if len(c.renamed) == 0 {
		return "", 0
	}
	label = slices.MaxFunc(slices.Sorted(maps.Keys(c.renamed)), func(a, b string) int { return cmp.Compare(c.renamed[a], c.renamed[b]) })
	return label, c.renamed[label]
}
