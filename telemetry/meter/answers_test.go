package meter

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"edged/internal/protocol"
	"edged/internal/protocol/answers"
)

func TestSummariesThatDoNotFitInASampleGoInTheNext(t *testing.T) {
	var m Meter
	for model := range protocol.MaxModels {
		summary := protocol.Answers{Name: fmt.Sprint(model), Version: strings.Repeat("<", 200)}
		for label := range 3 * answers.MaxLabels {
			summary.Answer(false, "")
			summary.Find(fmt.Sprint(label, strings.Repeat("<", 200)), 0.5)
		}
		m.Answers(summary)
	}
	sent := map[string]bool{}
	for range protocol.MaxModels {
		sample := m.Take()
		data, err := json.Marshal(sample.Answers)
		if err != nil || len(data) > maxAnswerBytes {
			t.Fatalf("the summaries take %d bytes: %v", len(data), err)
		}
		for _, summary := range sample.Answers {
			sent[summary.Name] = summary.Count == 3*answers.MaxLabels
		}
	}
	if len(sent) != protocol.MaxModels || !sent["63"] {
		t.Errorf("got %v", sent)
	}
}
