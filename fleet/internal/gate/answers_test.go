package gate

import (
	"fmt"
	"slices"
	"testing"

	"edged/internal/protocol/answers"
)

// seeing is a device whose camera finds so many people in 100 answers, before a change of release and after it.
func seeing(before, after, shadowed int64) Subject {
	stretch := func(people, shadowed int64) []answers.Summary {
		s := answers.Summary{Count: 100, Empty: 100 - people, Found: people, Shadowed: shadowed}
		if people > 0 {
			s.Labels = map[string]int64{"person": people}
		}
		return slices.Repeat([]answers.Summary{s}, 12)
	}
	return Subject{Before: Figures{Requests: 1200, Answers: stretch(before, 0), AnswersOf: "1"}, After: Figures{Requests: 1200, Answers: stretch(after, shadowed), AnswersOf: "2"}}
}

func TestTheAnswersGate(t *testing.T) {
	three := func(s Subject) []Subject { return []Subject{s, s, s} }
	steady, blind, empty := seeing(80, 70, 0), seeing(80, 0, 0), seeing(0, 0, 0)
	sameRelease := seeing(80, 0, 200)
	sameRelease.After.AnswersOf = "1"
	const halted = "failed 3 false: it goes blind on 3 of 3 canaries: typically things found went from 0.8 to 0 an answer, while devices without the change went from 0.8 to 0.7 an answer"
	for _, c := range []struct {
		name               string
		canaries, controls []Subject
		want               string
	}{
		{"steady", three(steady), three(steady), "passed 3 false: "},
		{"blind", three(blind), three(steady), halted},
		{"a new build under a release that once passed shadow runs", three(sameRelease), three(steady), halted},
		{"nightfall", three(blind), three(blind), "no data 0 false: more answers"},
		{"nightfall after shadow runs", three(seeing(80, 0, 200)), three(steady), "passed 3 false: "},
		{"no controls", three(blind), nil, "no data 0 false: more answers"},
		{"one canary", []Subject{blind}, three(steady), "no data 0 true: more answers"},
		{"nothing to find", three(empty), three(steady), "no data 0 true: more answers"},
		{"no summaries", three(Subject{}), three(steady), "no data 0 false: "},
	} {
		o := judgeAnswers(0, Look{First: true}, c.canaries, c.controls)
		if got := fmt.Sprintf("%s %d %v: %s%s", o.Verdict, o.Judged, o.Thin, o.Reason, o.Awaits); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
