package ladder

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// networks makes up two classifiers' logits for the views. They share this much of what moves each class's score.
// The rest is each one's own, and comes from a few causes, as it does for real networks on unfamiliar images.
func networks(random *rand.Rand, classes int, shared float64) (a, b [][]float64) {
	part := func() [][]float64 {
		const causes = 8
		rows := make([][]float64, photoViews)
		for view := range rows {
			rows[view] = make([]float64, classes)
		}
		for range causes {
			weights := make([]float64, classes)
			for class := range weights {
				weights[class] = random.NormFloat64()
			}
			for _, row := range rows {
				strength := random.NormFloat64()
				for class := range row {
					row[class] += strength * weights[class]
				}
			}
		}
		return rows
	}
	common := part()
	a = part()
	b = part()
	for _, rows := range [][][]float64{a, b} {
		for view, row := range rows {
			for class := range row {
				row[class] = math.Sqrt(shared)*common[view][class] + math.Sqrt(1-shared)*row[class]
			}
		}
	}
	return a, b
}

func differ(a, b [][]float64) bool {
	best := &table{rows: a, wholeAnswers: true}
	return best.compare(&table{rows: b}) != nil
}

func offByOne(rows [][]float64) [][]float64 {
	var moved [][]float64
	for _, row := range rows {
		moved = append(moved, slices.Concat(row[1:], row[:1]))
	}
	return moved
}

// Of ResNet-50, ResNet-18, MobileNetV3 and ViT, the least alike correlate by 0.27 on crops of the built-in photograph.
func TestDistantNetworksPassInOrderAndFailOffByOne(t *testing.T) {
	for classes, trials := range map[int]int{2: 200, 3: 200, 5: 200, 10: 200, 30: 50, 100: 20, 1000: 2} {
		random := rand.New(rand.NewPCG(uint64(classes), 1))
		refused, caught := 0, 0
		for range trials {
			a, b := networks(random, classes, 0.27)
			if differ(a, b) {
				refused++
			}
			if differ(a, offByOne(b)) {
				caught++
			}
		}
		if refused > trials/100 || classes >= 30 && caught < trials*9/10 {
			t.Errorf("%d classes: of %d ladders, %d were refused in order and %d off by one", classes, trials, refused, caught)
		}
	}
}

// rounded is the softmax of each row, in the 256 steps of a quantised output.
func rounded(rows [][]float64) [][]float64 {
	var result [][]float64
	for _, row := range rows {
		sum := 0.0
		for _, logit := range row {
			sum += math.Exp(logit)
		}
		var probabilities []float64
		for _, logit := range row {
			probabilities = append(probabilities, math.Round(255*math.Exp(logit)/sum)/255)
		}
		result = append(result, probabilities)
	}
	return result
}

func TestRoundedProbabilitiesAreComparedWithLogits(t *testing.T) {
	for _, classes := range []int{2, 10, 100} {
		a, b := networks(rand.New(rand.NewPCG(2, 2)), classes, 0.99)
		if differ(a, rounded(b)) || differ(rounded(a), rounded(b)) {
			t.Errorf("%d classes: a quantised copy was refused", classes)
		}
		if !differ(a, offByOne(rounded(b))) || !differ(rounded(a), offByOne(rounded(b))) {
			t.Errorf("%d classes: a quantised copy passed off by one", classes)
		}
	}
}

func TestAnotherNumberOfClassesIsRefused(t *testing.T) {
	if !differ([][]float64{{1, 2, 3}}, [][]float64{{0, 1, 2, 3}}) {
		t.Error("an added background class passed")
	}
}
