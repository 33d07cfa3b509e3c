package gate

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"edged/fleet/internal/api"
	"edged/internal/protocol/answers"
	"edged/internal/stats"
)

const (
	answersMeasure = "answers"
	answersLimit   = "no blindness, flood or lost class"
	// The canaries' certainties are added up, each as answers.Certain at most, and must come to this many standard errors.
	// One alone therefore never does. Its harm may be its scene's doing, which only its own trial can find out.
	pooledCertainty = 4
)

// witness is what one device's answers show.
type witness struct {
	before, after []answers.Summary
	// shadowed says that the release has passed shadow runs there, which no change of scene can mislead.
	shadowed  bool
	suspicion *answers.Harm
}

// witnesses leaves out the devices that have nothing to compare with.
func witnesses(subjects []Subject) (all []witness) {
	for _, s := range subjects {
		w := witness{before: s.Before.Answers, after: s.After.Answers}
		w.shadowed = answers.Sum(w.after).Shadowed > 0 && s.After.AnswersOf != s.Before.AnswersOf
		if !w.shadowed {
			w.suspicion = answers.Suspect(w.before, w.after)
		}
		if w.shadowed || answers.Enough(w.before) {
			all = append(all, w)
		}
	}
	return all
}

func (w witness) cleared() bool { return w.shadowed || answers.Clear(w.before, w.after) }

// judgeAnswers is the check of the answers gate.
func judgeAnswers(_ float64, look Look, canarySubjects, controlSubjects []Subject) Outcome {
	canaries := witnesses(canarySubjects)
	controls := only(witnesses(controlSubjects), func(w witness) bool { return answers.Enough(w.after) })
	o := Outcome{Finding: api.Finding{Gate: Answers, Measure: answersMeasure, Verdict: api.NoData, Limit: answersLimit}}
	if len(canaries) == 0 {
		return o
	}
	for _, w := range canaries {
		if harmed := blameAnswers(w.suspicion, canaries, controls); harmed != nil {
			return answersFailure(o, harmed, len(canaries), controls)
		}
	}

	cleared := only(canaries, witness.cleared)
	o.Judged = len(cleared)
	if o.Judged > 0 {
		o.Verdict = api.Passed
	}
	if !speakForAll(len(cleared), canarySubjects) && len(cleared) < len(canaries) {
		o.Awaits = "more answers"
		// Other devices would help only if they find things. A later wave is as wide as widening would make the first.
		o.Thin = look.First && slices.ContainsFunc(controls, func(w witness) bool { return answers.Sum(w.after).Sighted() })
	}
	if compared := only(cleared, func(w witness) bool { return len(w.before) > 0 }); len(compared) > 0 {
		yield := &answers.Harm{Unit: answers.PerAnswer}
		o.Unit = yield.Unit
		o.Canaries = typicalAnswers(compared, yield)
		o.Controls = typicalAnswers(controls, yield)
	}
	return o
}

// blameAnswers returns the canaries that show a harm, if the change accounts for it.
// Without controls it might be nightfall, so that too is left to the devices' own trials.
func blameAnswers(harm *answers.Harm, canaries, controls []witness) []witness {
	if harm == nil || len(controls) == 0 {
		return nil
	}
	shows := func(w witness) bool { return harm.Same(w.suspicion) }
	harmed := only(canaries, shows)
	if !StandsOut(len(harmed), len(canaries), len(only(controls, shows)), len(controls)) {
		return nil
	}
	var drifts []float64
	for _, w := range controls {
		drifts = append(drifts, harm.Certainty(w.before, w.after))
	}
	weather := max(stats.Median(drifts), 0)
	sum := 0.0
	for _, w := range only(canaries, func(w witness) bool { return !w.shadowed }) {
		sum += min(max(harm.Certainty(w.before, w.after)-weather, -answers.Certain), answers.Certain)
	}
	if sum < pooledCertainty*math.Sqrt(float64(len(canaries))) {
		return nil
	}
	return harmed
}

func answersFailure(o Outcome, harmed []witness, judged int, controls []witness) Outcome {
	harm := *harmed[0].suspicion
	o.Verdict = api.Failed
	o.Worse = len(harmed)
	o.Judged = judged
	o.Strength = MostStrength * float64(len(harmed))
	o.Unit = harm.Unit
	o.Canaries = typicalAnswers(harmed, &harm)
	o.Controls = typicalAnswers(controls, &harm)
	harm.Before = o.Canaries.Before
	harm.After = o.Canaries.After
	o.Reason = fmt.Sprintf("it %s on %d of %d canaries: typically %s", harm.Name(), o.Worse, o.Judged, harm.Change())
	if o.Controls != nil {
		o.Reason += fmt.Sprintf(", while devices without the change went from %s to %s%s", answers.Round(o.Controls.Before), answers.Round(o.Controls.After), harm.Unit)
	}
	return o
}

// typicalAnswers gives a harm's figure on the device where that has changed by the median amount, or nil for no devices.
func typicalAnswers(group []witness, harm *answers.Harm) *api.Change {
	if len(group) == 0 {
		return nil
	}
	var changes []api.Change
	for _, w := range group {
		changes = append(changes, api.Change{Before: harm.Of(answers.Sum(w.before)), After: harm.Of(answers.Sum(w.after))})
	}
	slices.SortFunc(changes, func(a, b api.Change) int { return cmp.Compare(a.After-a.Before, b.After-b.Before) })
	return &changes[len(changes)/2]
}
