package check

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"edged/engine"
	"edged/task"
)

func tallyOf(measure Measure, answers []Answer) *Tally {
	var tally Tally
	for i, a := range answers {
		tally.Add(measure(i, a))
	}
	return &tally
}

func TestTheBoundOfAShareIsClopperAndPearsons(t *testing.T) {
	for _, c := range []struct {
		hits, count int
		want        float64
	}{{0, 0, 0}, {0, 9, 0}, {1, 1, 0.05}, {2, 2, 0.2236}, {59, 59, 0.9505}, {5, 10, 0.2224}, {90, 100, 0.8363}} {
		if got := ShareOf(c.hits, c.count).LowerBound(); math.Abs(got-c.want) > 1e-4 {
			t.Errorf("%d of %d: got %g, want %g", c.hits, c.count, got, c.want)
		}
	}
	if count, possible := ShareOf(2, 2).CountToShow(0.95, 1000); count != 59 || !possible {
		t.Errorf("got %d, %v", count, possible)
	}
	if _, possible := ShareOf(1, 2).CountToShow(0.5, 1000); possible {
		t.Error("a mean can be shown to exceed itself")
	}
}

func TestTheBoundHoldsAsOftenAsItClaims(t *testing.T) {
	const trials = 10_000
	source := rand.NewPCG(1, 1)
	random := rand.New(source)
	for name, c := range map[string]struct {
		mean float64
		draw func() float64
	}{
		"right or wrong": {0.558, func() float64 { return oneIf(random.Float64() < 0.558) }},
		"rare failures":  {0.81, func() float64 { return 0.9 * oneIf(random.Float64() < 0.9) }},
		"uniform":        {0.5, random.Float64},
		"skewed":         {0.8, func() float64 { return 1 - math.Pow(random.Float64(), 4) }},
	} {
		for _, count := range []int{2, 10, 30, 100} {
			source.Seed(1, 1) // the cases come in any order
			held := 0
			for range trials {
				var m Mean
				for range count {
					m.Add(c.draw())
				}
				if m.LowerBound() <= c.mean {
					held++
				}
			}
			if held < Confidence*trials {
				t.Errorf("%s, %d samples: it held %d times of %d", name, count, held, trials)
			}
		}
	}
}

func scored(scores ...float32) Answer {
	var a Answer
	for class, score := range scores {
		a.Labels = append(a.Labels, task.Label{Index: class, Score: score})
	}
	slices.SortStableFunc(a.Labels, func(x, y task.Label) int { return int(1000 * (y.Score - x.Score)) })
	return a
}

func TestAClassifierMustKeepItsScores(t *testing.T) {
	for name, c := range map[string]struct {
		want, got Answer
		credit    float64
	}{
		"close":             {scored(0.99, 0.01, 0), scored(0.93, 0.04, 0.03), 1},
		"0.39 for 0.99":     {scored(0.99, 0.01, 0), scored(0.39, 0.31, 0.3), 0},
		"another class":     {scored(0.51, 0.49), scored(0.49, 0.51), 0},
		"a second tag lost": {scored(0.99, 0.95, 0), scored(0.99, 0.1, 0), 0},
		"one score crosses": {scored(0.53), scored(0.47), 0},
		"raw scores":        {scored(12, 3), scored(11.5, 3.1), 1},
	} {
		if got := Agreement([]Answer{c.want})(0, c.got).Credit; got != c.credit {
			t.Errorf("%s: got %g", name, got)
		}
	}
}

func TestOnlyWhatTheOriginalGetsRightVouchesForAccuracy(t *testing.T) {
	original := []Answer{scored(1, 0), scored(1, 0)}
	tally := tallyOf(WhereRight(Agreement(original), []bool{true, false}), []Answer{scored(1, 0), scored(0, 1)})
	if tally.Credit.Count != 1 || tally.Credit.Estimate() != 1 || tally.Figure() != 1 {
		t.Errorf("got %+v", tally)
	}
}

func box(name string, left, score float32) task.Detection {
	return task.Detection{Label: task.Label{Label: name, Index: len(name), Score: score}, Box: task.Box{Left: left, Right: left + 10, Bottom: 10}}
}

func scene(boxes ...task.Detection) Answer { return Answer{Answer: task.Answer{Detections: boxes}} }

func posed(places ...float32) Answer {
	d := box("face", 0, 1)
	for i, x := range places {
		d.Keypoints = append(d.Keypoints, task.Keypoint{Name: string(rune('a' + i)), X: x, Score: 1})
	}
	return scene(d)
}

func TestADetectorMustKeepItsBoxesAndScores(t *testing.T) {
	face := scene(box("face", 0, 0.99))
	for name, c := range map[string]struct {
		want, got Answer
		credit    float64
		evidence  bool
	}{
		"close":         {face, scene(box("face", 1, 0.95)), 1, true},
		"0.39 for 0.99": {face, scene(box("face", 0, 0.39)), 0, true},
		"elsewhere":     {face, scene(box("face", 6, 0.99)), 0, true},
		"another class": {face, scene(box("cup", 0, 0.99)), 0, true},
		"a moved point": {posed(1, 2, 3, 4), posed(1, 2, 3, 9), 0.75, true},
		"another pose":  {posed(1, 2, 3, 4), posed(9, 9, 9, 4), 0, true},
		"missed":        {face, scene(), 0, true},
		"invented":      {scene(), face, 0, true},
		"empty":         {scene(), scene(), 0, false},
		"only noise":    {scene(box("face", 0, 0.3)), scene(box("face", 0, 0.3)), 1, false},
	} {
		if o := Detections([]Answer{c.want}, 0.25)(0, c.got); o.Credit != c.credit || o.Evidence != c.evidence {
			t.Errorf("%s: got %+v", name, o)
		}
	}
}

func TestBoxesAtTheThresholdCostCreditButLoseNoClass(t *testing.T) {
	chair := box("chair", 0, 0.8)
	original := slices.Repeat([]Answer{scene(chair, box("book", 20, 0.3))}, 3)
	tally := tallyOf(Detections(original, 0.25), slices.Repeat([]Answer{scene(chair)}, 3))
	if !slices.Equal(tally.Classes(), []Class{{"chair", 3, 3}}) || tally.Credit.Estimate() > 0.85 {
		t.Errorf("got %v, and a credit of %g", tally.Classes(), tally.Credit.Estimate())
	}
}

func TestALostClassShowsBesideAGoodF1(t *testing.T) {
	chairs := scene(box("chair", 0, 0.8), box("chair", 20, 0.8))
	original, got := slices.Repeat([]Answer{chairs}, 40), slices.Repeat([]Answer{chairs}, 40)
	for i := range 3 {
		original[i] = scene(append(slices.Clone(chairs.Detections), box("cup", 40, 0.6))...)
	}
	tally := tallyOf(Detections(original, 0.25), got)
	classes := tally.Classes()
	if !slices.Equal(classes, []Class{{"chair", 80, 80}, {"cup", 3, 0}}) || tally.Figure() < 0.98 || classes[0].IsLost(0.5) || !classes[1].IsLost(0.5) {
		t.Errorf("got %v, and an F1 of %g", classes, tally.Figure())
	}
	if !(Class{Found: 20, Kept: 3}).IsLost(0.5) || (Class{Found: 4, Kept: 1}).IsLost(0.5) {
		t.Error("a class is lost when surely under half of it is kept, and not by bad luck")
	}
}

func TestOneVectorForEveryTextEarnsNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var original, constant, near []Answer
	vector := func(v []float32) Answer { return Answer{Answer: task.Answer{Embeddings: [][]float32{v}}} }
	for range 50 {
		want, rounded := make([]float32, 64), make([]float32, 64)
		for i := range want {
			want[i] = 1 + 0.3*float32(random.NormFloat64())
			rounded[i] = want[i] + 0.01*float32(random.NormFloat64())
		}
		original = append(original, vector(want))
		near = append(near, vector(rounded))
		constant = append(constant, vector(slices.Repeat([]float32{1}, 64)))
	}
	if tally := tallyOf(Vectors(original), constant); tally.Figure() < 0.95 || tally.Credit.Estimate() > 0.1 {
		t.Errorf("a constant has the cosine %g and the credit %g", tally.Figure(), tally.Credit.Estimate())
	}
	if bound := tallyOf(Vectors(original), near).Credit.LowerBound(); bound < 0.93 {
		t.Errorf("rounding leaves %g", bound)
	}
}

// head is a detector's output of boxes in pixels and one score, which is low but for one place in every tenth sample.
func head(sample int, peak, noise float32, channelsFirst bool) Answer {
	const places, channels = 500, 5
	random := rand.New(rand.NewPCG(uint64(sample), 1))
	t := engine.Tensor{Type: engine.Float32, Shape: []int{1, places, channels}, Data: make([]byte, 4*places*channels)}
	if channelsFirst {
		t.Shape = []int{1, channels, places}
	}
	for place := range places {
		for channel := range channels {
			value := 640*random.Float32() + noise
			if channel == 4 {
				value = 0.01 * random.Float32()
			}
			if channel == 4 && place == sample && sample%10 == 0 {
				value = peak
			}
			at := place*channels + channel
			if channelsFirst {
				at = channel*places + place
			}
			binary.LittleEndian.PutUint32(t.Data[4*at:], math.Float32bits(value))
		}
	}
	return Answer{Tensors: []engine.Tensor{t}}
}

func TestAFewDecisiveValuesFailATensor(t *testing.T) {
	for _, channelsFirst := range []bool{false, true} {
		answers := func(peak, noise float32) (all []Answer) {
			for sample := range 50 {
				all = append(all, head(sample, peak, noise, channelsFirst))
			}
			return all
		}
		measure := Tensors(answers(0.99, 0), []string{"out"})
		for _, peak := range []float32{0, 0.39, float32(math.NaN())} {
			if tally := tallyOf(measure, answers(peak, 0)); tally.Credit.Estimate() != 0 || tally.Credit.Count != 5 {
				t.Errorf("%g for 0.99 gives %+v", peak, tally.Credit)
			}
		}
		if credit := tallyOf(measure, answers(0.97, 1)).Credit; credit.Estimate() < 0.99 || credit.Count != 5 {
			t.Errorf("rounding gives %+v", credit)
		}
	}
}

func TestWholeNumbersMustBeEqualAndTheBackgroundEarnsNothing(t *testing.T) {
	mask := func(id byte) []Answer {
		t := engine.Tensor{Type: engine.Int64, Shape: []int{1, 1000}, Data: make([]byte, 8000)}
		t.Data[0] = id
		return []Answer{{Tensors: []engine.Tensor{t}}}
	}
	measure := Tensors(mask(100), []string{"mask"})
	for id, want := range map[byte]float64{100: 1, 101: 0, 0: 0} {
		if o := measure(0, mask(id)[0]); o.Credit != want || !o.Evidence {
			t.Errorf("%d for 100 gives %+v", id, o)
		}
	}
}
