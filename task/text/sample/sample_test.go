package sample

import (
	"math"
	"slices"
	"testing"
)

func logitsOf(odds ...float64) (logits []float32) {
	for _, p := range odds {
		logits = append(logits, float32(math.Log(p)+3))
	}
	return logits
}

func TestEachSamplerGivesItsDistribution(t *testing.T) {
	for _, c := range []struct {
		Settings
		want [4]float64
	}{
		{Settings{}, [4]float64{0, 1, 0, 0}},
		{Settings{Temperature: 1}, [4]float64{0.1, 0.4, 0.2, 0.3}},
		{Settings{Temperature: 0.5}, [4]float64{1. / 30, 16. / 30, 4. / 30, 9. / 30}},
		{Settings{Temperature: 1, TopK: 2}, [4]float64{0, 4. / 7, 0, 3. / 7}},
		{Settings{Temperature: 1, TopP: 0.75}, [4]float64{0, 4. / 9, 2. / 9, 3. / 9}},
		{Settings{Temperature: 1, TopK: 3, TopP: 0.75}, [4]float64{0, 4. / 7, 0, 3. / 7}},
		{Settings{Temperature: 1, MinP: 0.6}, [4]float64{0, 4. / 7, 0, 3. / 7}},
	} {
		const draws = 20000
		var got [4]float64
		s, logits := New(c.Settings, nil), logitsOf(0.1, 0.4, 0.2, 0.3)
		for range draws {
			got[s.Pick(logits)] += 1.0 / draws
		}
		if !slices.EqualFunc(got[:], c.want[:], func(a, b float64) bool { return math.Abs(a-b) < 0.012 && (a == 0) == (b == 0) }) {
			t.Errorf("%+v: got %.3f", c, got)
		}
	}
}

func TestPenaltiesAndBias(t *testing.T) {
	s := New(Settings{Frequency: 0.5, Presence: 0.25, Repetition: 2, Bias: map[int32]float32{3: 7}}, []int32{0, 1})
	s.Accept(2)
	s.Accept(2)
	logits := []float32{4, -4, 4, 1, 1}
	if s.Adjust(logits); !slices.Equal(logits, []float32{2, -8, 0.75, 8, 1}) {
		t.Errorf("got %v", logits)
	}
}

func TestOdds(t *testing.T) {
	normaliser, top := Odds(logitsOf(0.1, 0.4, 0.2, 0.3), 2)
	if math.Abs(normaliser-3) > 1e-6 || len(top) != 2 || top[0].ID != 1 || top[1].ID != 3 || math.Abs(top[1].Value-math.Log(0.3)) > 1e-6 {
		t.Errorf("got %v, %v", normaliser, top)
	}
}
