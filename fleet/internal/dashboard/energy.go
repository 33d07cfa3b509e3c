package dashboard

import (
	"cmp"
	"slices"

	"edged/fleet/internal/archive"
	"edged/internal/human"
	"edged/internal/protocol"
)

// energyRow is what one variant's answers cost over the period shown.
type energyRow struct {
	Model, Version, Variant string
	protocol.Energy
}

// PerAnswer is the mean, with its unit.
func (r energyRow) PerAnswer() string { return human.Joules(r.Joules / float64(r.Answers)) }

// PerToken is empty for a model that writes no text.
func (r energyRow) PerToken() string {
	if r.Tokens == 0 {
		return ""
	}
	return human.Joules(r.Joules / float64(r.Tokens))
}

// Total is with its unit.
func (r energyRow) Total() string { return human.Joules(r.Joules) }

// energyIn lists each model's variants together, in the order in which they first served.
func energyIn(samples []protocol.Sample) (rows []energyRow) {
	for _, m := range archive.Merge(samples).Models {
		if m.Energy.Answers == 0 {
			continue
		}
		i := slices.IndexFunc(rows, func(r energyRow) bool { return r.Model == m.Name && r.Version == m.Version && r.Variant == m.Variant })
		if i < 0 {
			i = len(rows)
			rows = append(rows, energyRow{Model: m.Name, Version: m.Version, Variant: m.Variant})
		}
		rows[i].Add(m.Energy)
	}
	slices.SortStableFunc(rows, func(a, b energyRow) int { return cmp.Compare(a.Model, b.Model) })
	return rows
}
