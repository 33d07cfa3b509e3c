package dashboard

import (
	"fmt"
	"testing"

	"edged/internal/protocol"
	"edged/internal/protocol/answers"
)

func TestADevicesAnswersAreSummedByRelease(t *testing.T) {
	street := protocol.Answers{Name: "street", Version: "1", Summary: answers.Summary{Count: 10, Empty: 2, Found: 20,
		Labels: map[string]int64{"car": 5, "person": 15}, Scores: [answers.ScoreBins]int64{3: 5, 9: 15}}}
	chat := protocol.Answers{Name: "chat", Version: "2", Summary: answers.Summary{Count: 10, Finishes: map[string]int64{"stop": 9, "length": 1}}}
	samples := []protocol.Sample{{Answers: []protocol.Answers{street}}, {Answers: []protocol.Answers{street, chat}}}
	var got []string
	for _, r := range answersIn(samples) {
		got = append(got, fmt.Sprint(r.Name, " ", r.Count, " ", r.EmptyPercent(), " ", r.Commonest(), " ", r.ScoreWords(), " ", findsThings(samples, r.Name)))
	}
	want(t, "the rows", fmt.Sprint(got), "[chat 10 0% [stop 90% length 10%]  false street 20 20% [person 75% car 25%] 25% from 0.3, 75% from 0.9 true]")
}
