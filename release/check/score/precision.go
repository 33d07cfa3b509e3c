package score

import (
	"cmp"
	"maps"
	"slices"
)

// Precision is a detector's figures. MAP is COCO's: the mean over the labelled classes, and over overlaps from 0.5 to 0.95.
type Precision struct {
	MAP   float64 `json:"map"`
	MAP50 float64 `json:"map50"`
	MAP75 float64 `json:"map75"`
	// The rest count only what callers get, from the release's min_score up. Precision and Recall are at an overlap of 0.5.
	ServedMAP   float64          `json:"served_map"`
	ServedMAP50 float64          `json:"served_map50"`
	Precision   float64          `json:"precision"`
	Recall      float64          `json:"recall"`
	ByClass     []ClassPrecision `json:"classes"`
}

// ClassPrecision is one labelled class's part of a Precision.
type ClassPrecision struct {
	Name   string  `json:"name"`
	Labels int     `json:"labels"`
	AP     float64 `json:"ap"`
	AP50   float64 `json:"ap50"`
	Found  int     `json:"found"`
	Wrong  int     `json:"wrong"`
	Recall float64 `json:"recall"`
}

// ranking holds every sample's detections by class, the best first.
type ranking struct {
	byClass  map[int][]rankedMatch
	labelled []map[int]int // by sample
}

type rankedMatch struct {
	match
	sample int
}

func rank(results []Result, measure Measure, served bool) ranking {
	r := ranking{byClass: map[int][]rankedMatch{}}
	for sample, result := range results {
		m := result.matchings[measure]
		r.labelled = append(r.labelled, m.labelled)
		matches := m.ranked
		if served {
			matches = m.served
		}
		for _, one := range matches {
			r.byClass[one.class] = append(r.byClass[one.class], rankedMatch{one, sample})
		}
	}
	for _, matches := range r.byClass {
		slices.SortStableFunc(matches, func(a, b rankedMatch) int { return cmp.Compare(b.score, a.score) })
	}
	return r
}

// labels counts the objects of each class that has any.
func (r ranking) labels(weights []int) map[int]int {
	counts := map[int]int{}
	for sample, labelled := range r.labelled {
		for class, count := range labelled {
			if weight := weightOf(weights, sample); weight > 0 {
				counts[class] += weight * count
			}
		}
	}
	return counts
}

// averagePrecision takes the best precision at or beyond each of 101 recalls.
func (r ranking) averagePrecision(class, labels, threshold int, weights []int) float64 {
	const steps = 100
	bit := uint16(1) << threshold
	var precisions []float64 // at each hit
	detections := 0
	for _, m := range r.byClass[class] {
		if m.surplus || m.passed&bit != 0 {
			continue
		}
		for range weightOf(weights, m.sample) {
			detections++
			if m.hits&bit != 0 {
				precisions = append(precisions, share(len(precisions)+1, detections))
			}
		}
	}
	for i := len(precisions) - 2; i >= 0; i-- {
		precisions[i] = max(precisions[i], precisions[i+1])
	}
	sum := 0.0
	hit := 0
	for step := 0; step <= steps; step++ {
		for hit < len(precisions) && share(hit+1, labels) < float64(step)*(1.0/steps) {
			hit++
		}
		if hit < len(precisions) {
			sum += precisions[hit]
		}
	}
	return sum / (steps + 1)
}

// byThreshold holds an average precision for each overlap.
type byThreshold [thresholds]float64

func (b byThreshold) mean() float64 {
	sum := 0.0
	for _, precision := range b {
		sum += precision
	}
	return sum / thresholds
}

// precisions returns each labelled class's, and their mean.
func (r ranking) precisions(weights []int) (byClass map[int]byThreshold, mean byThreshold) {
	labels := r.labels(weights)
	byClass = map[int]byThreshold{}
	for _, class := range slices.Sorted(maps.Keys(labels)) {
		var own byThreshold
		for t := range own {
			own[t] = r.averagePrecision(class, labels[class], t, weights)
			mean[t] += own[t] / float64(len(labels))
		}
		byClass[class] = own
	}
	return byClass, mean
}

func (j *Judge) sumObjects(results []Result, measure Measure) *Precision {
	served := rank(results, measure, true)
	byClass, mean := rank(results, measure, false).precisions(nil)
	_, servedMean := served.precisions(nil)
	p := &Precision{MAP: mean.mean(), MAP50: mean[0], MAP75: mean[threshold75], ServedMAP: servedMean.mean(), ServedMAP50: servedMean[0]}
	found, wrong := map[int]int{}, map[int]int{}
	allFound, allWrong, allLabels := 0, 0, 0
	for class, matches := range served.byClass {
		for _, m := range matches {
			if m.hits&1 != 0 {
				found[class]++
				allFound++
			} else if m.passed&1 == 0 {
				wrong[class]++
				allWrong++
			}
		}
	}
	for class, labels := range served.labels(nil) {
		allLabels += labels
		p.ByClass = append(p.ByClass, ClassPrecision{
			Name: j.Classes.Name(class), Labels: labels, AP: byClass[class].mean(), AP50: byClass[class][0],
			Found: found[class], Wrong: wrong[class], Recall: share(found[class], labels),
		})
	}
	slices.SortFunc(p.ByClass, func(a, b ClassPrecision) int { return cmp.Or(b.Labels-a.Labels, cmp.Compare(a.Name, b.Name)) })
	p.Precision = share(allFound, allFound+allWrong)
	p.Recall = share(allFound, allLabels)
	return p
}
