package shadow

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"edged/internal/protocol/answers"
	"edged/release/manifest"
	"edged/task"
)

func TestTextIsJudgedAndNeverQuoted(t *testing.T) {
	page := func(run int, texts ...string) (a task.Answer) {
		top := float32(50 * (run % 40))
		for i, text := range texts {
			left, right := float32(400*i/len(texts)), float32(400*(i+1)/len(texts))
			a.Lines = append(a.Lines, task.Line{Text: text, Score: 0.98, Polygon: task.Polygon{{left, top}, {right, top}, {right, top + 30}, {left, top + 30}}})
		}
		return a
	}
	const secret = "patient Okonkwo 5512"
	m := &manifest.Manifest{OCR: &manifest.OCR{}}
	for _, c := range []struct {
		texts   []string
		harmful bool
	}{{[]string{"Patient", "0konkwo", "5512"}, false}, {[]string{"qbujfou Plpolxp 6623"}, true}, {nil, true}} {
		var tally Tally
		var summary answers.Summary
		for run := range plentyRuns {
			Count(&summary, page(run, secret))
			tally.Add(OfPrediction(m, page(run, secret)), OfPrediction(m, page(run, c.texts...)), time.Duration(run)*time.Second)
		}
		verdict := tally.Judge("1", true)
		if (verdict.Harm != "") != c.harmful || verdict.Passed == c.harmful {
			t.Errorf("%q: %+v", c.texts, verdict)
		}
		sent, err := json.Marshal([]any{summary, verdict})
		if err != nil || strings.Contains(string(sent), "konkwo") || strings.Contains(string(sent), "Plpolxp") || summary.Share(lineLabel) == 0 {
			t.Errorf("the device would send %s, %v", sent, err)
		}
	}
}
