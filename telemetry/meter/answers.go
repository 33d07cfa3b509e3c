package meter

import (
	"encoding/json"

	"edged/internal/protocol"
)

// maxAnswerBytes of a sample's JSON go to summaries of answers. The largest summary is smaller.
const maxAnswerBytes = 16 << 10

// Answers adds a summary to the sample.
func (m *Meter) Answers(summary protocol.Answers) {
	if m == nil {
		return
	}
	summary.Bound()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sample.AddAnswers(summary)
}

// fitAnswers divides summaries into those that fit in a sample, and those that go first in the next.
func fitAnswers(all []protocol.Answers) (now, later []protocol.Answers) {
	size := 0
	for i, summary := range all {
		data, _ := json.Marshal(summary) // it holds only text and integers
		size += len(data)
		if size > maxAnswerBytes && i > 0 {
			return all[:i:i], all[i:]
		}
	}
	return all, nil
}
