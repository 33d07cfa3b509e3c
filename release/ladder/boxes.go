package ladder

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	"edged/engine"
	"edged/task"
	"edged/task/media/picture"
)

const (
	sureScore = 0.5
	sameThing = 0.5 // the overlap of two boxes
	// leastViews must show a sure box, for the boxes to count as evidence.
	leastViews = 8
	// leastMistakes of one class for another, with no sample of it right, are no slip.
	leastMistakes = 2
)

// observeBoxes keeps the raw outputs too, since they show the order of classes that no view holds.
func observeBoxes(ctx context.Context, views []picture.Image, t task.Task, model task.Model) (evidence, error) {
	e := evidence{outputs: map[string]*table{}}
	var weights int
	var isNoted bool // the whole view comes first, and any tiles of it would add little
	run := func(ctx context.Context, call task.Call) ([]engine.Tensor, error) {
		outputs, err := model.Run(ctx, call)
		if err == nil && !isNoted {
			ports, scores, count := withoutPrototypes(model.Outputs, call.Inputs, outputs)
			e.note(ports, scores, ofImage)
			weights = count
			isNoted = true
		}
		return outputs, err
	}
	for _, view := range views {
		isNoted = false
		answer, err := task.Do(ctx, t, task.Request{Image: view}, run)
		if err != nil {
			return evidence{}, err
		}
		e.findings = append(e.findings, answer.Detections)
		e.form = cmp.Or(e.form, formOf(answer))
	}
	for _, output := range e.outputs {
		output.dropColumns(weights)
	}
	return e, nil
}

// compareBoxes asks what the other variant makes of the things that the best is sure of.
// A lighter one misses some and mistakes a few, but does not miss them all, or mistake most.
func compareBoxes(best, other [][]task.Detection) error {
	var views, agreed, mistaken int
	var example error
	for i, detections := range best {
		counted := false
		for _, thing := range detections {
			if thing.Score < sureScore {
				continue
			}
			counted = true
			match, found := counterpart(thing, other[i])
			switch {
			case found && match.Index == thing.Index:
				agreed++
			case found && match.Score >= sureScore:
				mistaken++
				example = fmt.Errorf("it finds class %d (%.40q) where the other finds class %d (%.40q)", match.Index, match.Label.Label, thing.Index, thing.Label.Label)
			}
		}
		if counted {
			views++
		}
	}
	switch {
	case mistaken >= leastViews && mistaken > 2*agreed:
		return example
	case views >= leastViews && agreed+mistaken == 0:
		return fmt.Errorf("it finds none of the things that the other is sure of in %d images", views)
	}
	return nil
}

// compareSamples looks for classes that the other variant exchanges in the operator's own images.
// Only on those does a sure answer mean much.
func compareSamples(best, other [][]task.Detection) error {
	type pair struct{ best, other int }
	counts := map[pair]int{}
	places := map[int]int{}
	for i, things := range best {
		for _, thing := range things {
			match, found := counterpart(thing, other[i])
			if !found || match.Index != thing.Index && min(thing.Score, match.Score) < sureScore {
				continue
			}
			seen := pair{thing.Index, match.Index}
			counts[seen]++
			if counts[seen] >= leastMistakes {
				places[thing.Index] = match.Index
			}
		}
	}
	maps.DeleteFunc(places, func(class, _ int) bool { return counts[pair{class, class}] > 0 })
	if from, found := findCycle(places); found {
		return fmt.Errorf("in the samples it has class %d in the place of class %d", from, places[from])
	}
	return nil
}

// counterpart is the best box in the same place, of the same class if there is one.
func counterpart(thing task.Detection, others []task.Detection) (match task.Detection, found bool) {
	place := thing
	place.Keypoints = nil // which compareKeypoints judges
	for _, other := range others {
		switch {
		case place.Overlap(other) < sameThing:
		case other.Index == thing.Index:
			return other, true
		case !found:
			match = other
			found = true
		}
	}
	return match, found
}
