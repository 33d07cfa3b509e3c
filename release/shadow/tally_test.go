package shadow

import (
	"encoding/binary"
	"math"
	"strings"
	"testing"
	"time"

	"edged/engine"
	"edged/internal/protocol/answers"
	"edged/release/manifest"
	"edged/task"
)

var anyRelease = &manifest.Manifest{Detect: &manifest.Detect{MinScore: 0.25}}

// boxes puts one thing of each label in a row, which starts at a new place in each frame.
func boxes(frame int, score float32, labels ...string) Answer {
	var given task.Answer
	for i, label := range labels {
		left := float32(1000*frame + 20*i)
		given.Detections = append(given.Detections, task.Detection{Label: labelled(label, score), Box: task.Box{Left: left, Right: left + 10, Bottom: 10}})
	}
	return OfPrediction(anyRelease, given)
}

func labelled(label string, score float32) task.Label {
	indices := map[string]int{"cat": 0, "Cat": 0, "0": 0, "dog": 1, "1": 1, "fox": 2, "2": 2}
	return task.Label{Label: label, Index: indices[label], Score: score}
}

func choice(labels ...task.Label) Answer {
	return OfPrediction(anyRelease, task.Answer{Labels: labels})
}

func floats(values ...float32) Answer {
	data, _ := binary.Append(nil, binary.LittleEndian, values)
	return OfTensors([]engine.Tensor{{Type: engine.Float32, Data: data}})
}

func indices(value byte) Answer {
	return OfTensors([]engine.Tensor{{Type: engine.Int32, Data: []byte{value, 0, 0, 0}}})
}

func vector(x float32) Answer {
	return OfPrediction(anyRelease, task.Answer{Embeddings: [][]float32{{x, 1}}})
}

func TestVerdicts(t *testing.T) {
	const passes, unsettled = "passes", "unsettled"
	animals := []string{"cat", "dog", "fox"}
	for _, c := range []struct {
		name   string
		pair   func(n int) (served, shadow Answer)
		want   string
		within time.Duration
	}{
		{"the same boxes", func(n int) (Answer, Answer) { return boxes(n, 0.9, "cat"), boxes(n, 0.4, "Cat") }, passes, 10 * time.Second},
		{"a still scene", func(int) (Answer, Answer) { return boxes(0, 0.9, "cat"), boxes(0, 0.9, "cat") }, passes, enoughTime},
		{"labels at last", func(n int) (Answer, Answer) { return boxes(n, 0.9, "0", "1"), boxes(n, 0.9, "cat", "dog") }, passes, 10 * time.Second},
		{"twice as much", func(n int) (Answer, Answer) { return boxes(n, 0.9, "cat"), boxes(n, 0.9, "cat", "cat", "dog") }, passes, 10 * time.Second},
		{"fewer false alarms", func(n int) (Answer, Answer) { return boxes(n, 0.3, "cat"), boxes(n, 0) }, unsettled, Limit},
		{"the same doubtful boxes", func(n int) (Answer, Answer) { return boxes(n, 0.3, "cat"), boxes(n, 0.3, "cat") }, passes, 10 * time.Second},
		{"an empty scene", func(n int) (Answer, Answer) { return boxes(n, 0), boxes(n, 0) }, unsettled, Limit},
		{"a cure for blindness", func(n int) (Answer, Answer) {
			return boxes(n, 0), boxes(n, 0.9, strings.Fields(strings.Repeat("cat ", 9))...)
		}, unsettled, Limit},
		{"blind", func(n int) (Answer, Answer) { return boxes(n, 0.6, "cat"), boxes(n, 0) }, "it goes blind: in 101 shadow runs it missed 100% of what version 1 was sure of", leastFailTime},
		{"boxes elsewhere", func(n int) (Answer, Answer) { return boxes(n, 0.6, "cat"), boxes(n+1, 0.6, "cat") }, "it goes blind", leastFailTime},
		{"blind to a certain thing", func(int) (Answer, Answer) { return boxes(0, 0.99, "cat"), boxes(0, 0) }, "it goes blind", stillFailTime},
		{"blind to a likely thing", func(int) (Answer, Answer) { return boxes(0, 0.6, "cat"), boxes(0, 0) }, "it goes blind", Limit},
		{"a flood", func(n int) (Answer, Answer) {
			return boxes(n, 0.9, "cat"), boxes(n, 0.9, strings.Fields(strings.Repeat("cat ", 9))...)
		},
			"it floods: in 101 shadow runs it found 9 things an answer, where version 1 found 1", leastFailTime},
		{"a lost class", func(n int) (Answer, Answer) { return boxes(n, 0.9, "cat", "cat", "dog"), boxes(n, 0.9, "cat", "cat") },
			`it loses the class "dog": in 101 shadow runs it missed 100%`, leastFailTime},
		{"swapped boxes", func(n int) (Answer, Answer) {
			return boxes(n, 0.9, "cat", "cat", "dog"), boxes(n, 0.9, "dog", "dog", "cat")
		},
			`it swaps the class "cat" for "dog"`, leastFailTime},
		{"a classifier that differs on one in five", func(n int) (Answer, Answer) {
			return choice(labelled(animals[n%3], 0.9)), choice(labelled(animals[(n+n%5/4)%3], 0.9))
		}, passes, 10 * time.Second},
		{"a classifier with two labels swapped", func(n int) (Answer, Answer) {
			return choice(labelled(animals[n%3], 0.9)), choice(labelled([]string{"cat", "fox", "dog"}[n%3], 0.9))
		}, `it swaps the class "dog" for "fox"`, leastFailTime},
		{"a classifier that has no idea", func(n int) (Answer, Answer) {
			return choice(labelled(animals[1+n%2], 0.9)), choice(labelled("cat", 0.34), labelled("dog", 0.33), labelled("fox", 0.33))
		}, "it goes blind", leastFailTime},
		{"other tensors", func(n int) (Answer, Answer) { return floats(float32(n), 1), floats(1, float32(n)) }, passes, 10 * time.Second},
		{"a steadier index", func(n int) (Answer, Answer) { return indices(byte(1 + n%2)), indices(1) }, passes, 10 * time.Second},
		{"zeros", func(int) (Answer, Answer) { return floats(1), floats(0) }, "it gave empty answers to 101 of 101", leastFailTime},
		{"NaN", func(int) (Answer, Answer) { return floats(1), floats(float32(math.NaN())) }, "it gave empty answers", leastFailTime},
		{"one vector for all", func(n int) (Answer, Answer) { return vector(float32(n)), vector(1) }, "it repeated its last answer for 100 of 100", leastFailTime},
		{"refusals", func(int) (Answer, Answer) { return floats(1), Answer{Failed: true} }, "it refuses its callers' inputs", leastFailTime},
		{"endless text", func(int) (Answer, Answer) { return Answer{Finish: "stop"}, Answer{Finish: "length"} }, "it runs on", leastFailTime},
	} {
		var tally Tally
		var verdict Verdict
		var took time.Duration
		for n := 0; !verdict.Settled() && !verdict.Overdue(took, Limit); n++ {
			took = time.Duration(n) * Spacing
			served, shadow := c.pair(n)
			tally.Add(served, shadow, took)
			verdict = tally.Judge("1", false)
		}
		got := verdict.Harm
		if verdict.Passed {
			got = passes
		} else if !verdict.Settled() {
			got = unsettled
		}
		if !strings.Contains(got, c.want) || (took-c.within).Abs() > Spacing {
			t.Errorf("%s: %q after %s, want %q after %s", c.name, got, took, c.want, c.within)
		}
	}
}

func TestOneParkedThingThatIsMissedIsOneCase(t *testing.T) {
	var tally Tally
	var verdict Verdict
	for n := 0; !verdict.Settled(); n++ {
		passing := boxes(1+n/20, 0.9, "cat")
		served := Answer{Things: append(boxes(0, 0.9, "cat").Things, passing.Things...)}
		tally.Add(served, passing, time.Duration(n)*Spacing)
		verdict = tally.Judge("1", false)
	}
	if !verdict.Passed {
		t.Errorf("got %+v", verdict)
	}
}

func TestALoneScoreIsCountedAsItsDecision(t *testing.T) {
	var s answers.Summary
	for _, score := range []float32{0.05, 0.95} {
		Count(&s, task.Answer{Labels: []task.Label{labelled("cat", score)}})
	}
	Count(&s, task.Answer{Labels: []task.Label{}})
	if s.Count != 3 || s.Empty != 1 || s.Labels["cat"] != 1 || s.Labels["not cat"] != 1 || s.Scores[9] != 2 {
		t.Errorf("got %+v", s)
	}
}
