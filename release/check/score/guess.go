package score

import (
	"maps"
	"slices"

	"edged/release/check/dataset"
)

// guess is what the model answered where a label has a name that it lacks. The class is dataset.Unknown if it saw nothing there.
type guess struct {
	name  string
	class int
}

// Suggestion is a likely class for a name that the model lacks.
type Suggestion struct {
	Label string `json:"label"`
	Class string `json:"class"`
	// The model answered Class for Agreeing of the Count things with that label.
	Agreeing int `json:"agreeing"`
	Count    int `json:"count"`
}

// Suggest finds names that the model seems to spell otherwise: it gives one class to half of those things or more, and no label has that class.
func (j *Judge) Suggest(results []Result) []Suggestion {
	const leastAgreeing = 2
	votes := map[string]map[int]int{}
	for _, r := range results {
		for _, g := range r.guesses {
			if votes[g.name] == nil {
				votes[g.name] = map[int]int{}
			}
			votes[g.name][g.class]++
		}
	}
	var suggestions []Suggestion
	for _, name := range j.Set.Matching(dataset.NoMatch) {
		for _, class := range slices.Sorted(maps.Keys(votes[name.Name])) {
			agreeing := votes[name.Name][class]
			if class != dataset.Unknown && !j.Set.Covered[class] && agreeing >= leastAgreeing && 2*agreeing >= name.Count {
				suggestions = append(suggestions, Suggestion{Label: name.Name, Class: j.Classes.Name(class), Agreeing: agreeing, Count: name.Count})
				break
			}
		}
	}
	return suggestions
}
