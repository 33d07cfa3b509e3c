package answers

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
)

// stretch is ten summaries of 100 answers, each with so many things of each label.
func stretch(labels map[string]int64) []Summary {
	s := Summary{Count: 100, Labels: labels}
	for _, n := range labels {
		s.Found += n
	}
	s.Empty = max(s.Count-s.Found, 0)
	return slices.Repeat([]Summary{s}, 10)
}

func texts(empty, cut int64) []Summary {
	return slices.Repeat([]Summary{{Count: 100, Empty: empty, Finishes: map[string]int64{"stop": 100 - cut, "length": cut}}}, 10)
}

func TestCompare(t *testing.T) {
	type counts = map[string]int64
	street := stretch(counts{"person": 140, "car": 40, "bicycle": 20})
	nothing := stretch(nil)
	for _, c := range []struct {
		name          string
		before, after []Summary
		want          string
	}{
		{"the same", street, street, ""},
		{"a third as much", street, stretch(counts{"person": 46, "car": 14, "bicycle": 7}), ""},
		{"three times as much", street, stretch(counts{"person": 420, "car": 120, "bicycle": 60}), ""},
		{"a new class", street, stretch(counts{"person": 140, "car": 40, "bicycle": 20, "sign": 500}), ""},
		{"labels at last", stretch(counts{"0": 140, "1": 60}), street, ""},
		{"people arrive", nothing, street, ""},
		{"a lull like an earlier one", slices.Concat(street, nothing, street), nothing[:5], ""},
		{"too short to tell", street, nothing[:2], ""},
		{"too rare to miss", stretch(counts{"fox": 1}), nothing, ""},
		{"blind", street, nothing, "goes blind: things found went from 2 to 0 an answer"},
		{"longer than any lull", slices.Concat(street, nothing[:3], street), nothing, "goes blind"},
		{"a flood", street, stretch(counts{"person": 4000}), "floods: things found went from 2 to 40 an answer"},
		{"a flood at night", nothing, stretch(counts{"person": 4000}), "floods"},
		{"a lost class", street, stretch(counts{"person": 140, "bicycle": 20}), `loses the class "car": the share of "car" in what is found went from 20 to 0%`},
		{"the commonest class lost", street, stretch(counts{"car": 40, "bicycle": 20}), `loses the class "person"`},
		{"swapped", street, stretch(counts{"person": 40, "car": 140, "bicycle": 20}), `swaps the class "person" for "car": the share of "person" in what is found went from 70 to 20%`},
		{"a lesser class renamed", street, stretch(counts{"person": 140, "bicycle": 60}), `swaps the class "car" for "bicycle"`},
		{"longer texts", texts(0, 10), texts(0, 40), ""},
		{"endless texts", texts(0, 10), texts(0, 100), "runs on: answers cut off at their limit went from 10 to 100%"},
		{"empty texts", texts(2, 0), texts(95, 0), "goes blind: empty answers went from 2 to 95%"},
	} {
		got := ""
		if harm := Compare(c.before, c.after); harm != nil {
			got = harm.Name() + ": " + harm.Change()
			if Clear(c.before, c.after) {
				t.Errorf("%s: harm is cleared", c.name)
			}
		}
		if !strings.HasPrefix(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestNoSummaryIsOfFewAnswersOrManyLabels(t *testing.T) {
	var closed []Summary
	r := Recorder{Closed: func(s Summary) { closed = append(closed, s) }}
	now := time.Now()
	for n := range 2000 {
		now = now.Add(time.Hour)
		r.Record(now, func(s *Summary) {
			s.Answer(false, "")
			s.Find("common", float32(math.NaN()))
			for i, score := range []float32{-3, 0.15, 1, float32(math.Inf(1))} {
				s.Find(fmt.Sprint(n, "/", i), score)
			}
		})
	}
	want := [ScoreBins]int64{0: 20, 1: 10, 9: 20}
	for _, s := range closed {
		if s.Count != Least || s.Found != 50 || len(s.Labels) != MaxLabels || s.Labels["common"] != Least || s.Scores != want {
			t.Fatalf("got %+v", s)
		}
	}
	if len(closed) != 200 || len(r.Recent()) != maxRecent {
		t.Errorf("%d were closed, and %d kept", len(closed), len(r.Recent()))
	}
}
