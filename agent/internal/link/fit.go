package link

import (
	"slices"

	"edged/internal/protocol"
	"edged/internal/protocol/problem"
)

// trim is how much of a status is kept.
type trim struct {
	reason   int  // characters of each update's reason, and of why the assignment was rejected
	problems int  // entries in the list
	text     int  // characters of each problem's text
	extras   bool // the earlier orders, the roots, and the figures on tokens
}

// trims are tried in turn. Problems give way first, since rollouts depend on the rest.
var trims = []trim{
	{reason: 2000, problems: protocol.MaxProblems, text: 2000, extras: true},
	{reason: 2000, problems: 16, text: 200, extras: true},
	{reason: 2000, problems: 4, text: 80, extras: true},
	{reason: 80, problems: 16, text: 80},
	{reason: 15, problems: 4, text: 80},
	{reason: 15, problems: 1, text: 80},
}

// encodeToFit encodes as much of a status as one message holds.
func encodeToFit(status protocol.Status) (payload []byte, err error) {
	for _, t := range trims {
		payload, err = protocol.Encode(t.apply(status))
		if err == nil {
			break
		}
	}
	return payload, err
}

// apply leaves the lists of the status that it is given as they are.
func (t trim) apply(status protocol.Status) protocol.Status {
	status.Problem = shorten(status.Problem, t.reason)
	status.Updates = slices.Clone(status.Updates)
	for i := range status.Updates {
		status.Updates[i].Reason = shorten(status.Updates[i].Reason, t.reason)
	}
	status.Health = slices.Clone(problem.Cut(status.Health, t.problems))
	for i := range status.Health {
		status.Health[i].Text = shorten(status.Health[i].Text, t.text)
	}
	if t.extras {
		return status
	}

	held := map[string][]protocol.Held{}
	for name, orders := range status.Held {
		held[name] = orders[:1]
	}
	status.Held = held
	status.Metadata.Roots = nil // other devices have them too
	status.Models = slices.Clone(status.Models)
	for i := range status.Models {
		m := &status.Models[i]
		m.FirstTokenP50Ms = 0
		m.FirstTokenP99Ms = 0
		m.TokensPerSecond = 0
		m.GeneratedTokens = 0
	}
	return status
}

func shorten(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit]) + "…"
	}
	return text
}
