package selftest

import (
	"errors"
	"testing"

	"edged/internal/format"
	"edged/release/manifest"
	"edged/task"
)

func thing(class int, left, score float32) task.Detection {
	return task.Detection{Label: task.Label{Index: class, Score: score}, Box: task.Box{Left: left, Right: left + 10, Bottom: 10}}
}

func finds(things ...task.Detection) Answerer {
	return func(task.Request) (task.Answer, error) { return task.Answer{Detections: things}, nil }
}

// signedExamples is format 1 as it was first written.
const signedExamples = `{"v":1,"images":["/9g="],"answers":{"a":[{"findings":[
	{"class":1,"score":0.9,"box":{"left":0,"top":0,"right":10,"bottom":10}},
	{"class":2,"score":0.6,"box":{"left":20,"top":0,"right":30,"bottom":10}},
	{"class":2,"score":0.3,"box":{"left":40,"top":0,"right":50,"bottom":10}}],"floor":0.25}]}}`

func TestExamplesAllowForRoundingAndNoMore(t *testing.T) {
	m, err := manifest.Parse([]byte("name = 'm'\nversion = '1'\ntask = 'detect'\nvariant = [{file = 'a.onnx'}]"))
	if err != nil {
		t.Fatal(err)
	}
	examples, err := ParseExamples([]byte(signedExamples))
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		answer Answerer
		passes bool
	}{
		"rounded":              {finds(thing(1, 1, 0.85), thing(2, 20, 0.7), thing(2, 40, 0.3)), true},
		"others at the margin": {finds(thing(1, 0, 0.9), thing(2, 20, 0.6), thing(5, 70, 0.3)), true},
		"blind":                {finds(), false},
		"unsure":               {finds(thing(1, 0, 0.5), thing(2, 20, 0.3)), false},
		"elsewhere":            {finds(thing(1, 5, 0.9), thing(2, 25, 0.6)), false},
		"other classes":        {finds(thing(2, 0, 0.9), thing(1, 20, 0.6)), false},
		"inventing":            {finds(thing(1, 0, 0.9), thing(2, 20, 0.6), thing(1, 60, 0.9), thing(1, 80, 0.9)), false},
		"overflowing":          {func(task.Request) (task.Answer, error) { return task.Answer{}, task.ErrNotFinite }, false},
	} {
		err := examples.Check(m, "a", c.answer)
		if c.passes && err != nil || !c.passes && !errors.Is(err, ErrWrong) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if _, err := ParseExamples([]byte(`{"v":2}`)); !errors.Is(err, format.ErrNewer) {
		t.Errorf("of a later format, got %v", err)
	}
}

func FuzzExamples(f *testing.F) {
	f.Add(signedExamples)
	f.Add(`{"v":1,"images":[""],"answers":{"a":[{"findings":[{"class":1,"score":1,"box":{"right":9,"bottom":9},"polygon":[],"mask":{"size":[1,1],"counts":"1"}}]}]}}`)
	seen := thing(1, 0, 1)
	seen.Polygon = seen.Box.Polygon()
	seen.Mask = &task.Mask{Size: [2]int{1, 1}, Counts: "01"}
	f.Fuzz(func(t *testing.T, text string) {
		examples, err := ParseExamples([]byte(text))
		if err != nil {
			return
		}
		if err := examples.Check(&manifest.Manifest{}, "a", finds(seen)); err != nil && !errors.Is(err, ErrWrong) {
			t.Error(err)
		}
	})
}
