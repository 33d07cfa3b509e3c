package client

import (
	"slices"
	"time"
)

// Severity says how soon a Problem needs a person.
type Severity string

// The severities, the gravest first.
const (
	SeverityError   Severity = "error"   // something does not work
	SeverityWarning Severity = "warning" // it works, but less well than it could, or not for long
	SeverityNote    Severity = "note"    // worth knowing, and often as it should be
)

// Problem is one thing wrong with a device. The manual lists the codes; later releases may add more.
type Problem struct {
	Code     string    `json:"code"`              // never changes its meaning, unlike the words below
	Subject  string    `json:"subject,omitempty"` // the model, setting or file, where a code can apply to several
	Severity Severity  `json:"severity"`
	Since    time.Time `json:"since"`
	Title    string    `json:"title"` // a few words, the same for every problem with this code
	Text     string    `json:"text"`  // what is wrong
	Remedy   string    `json:"remedy"`
}

// unnamedProblems gathers those of a daemon from before Status.Health, which must not pass for healthy. They have no start.
func unnamedProblems(s *Status) []Problem {
	texts := slices.Concat(s.Problems, s.Board.Notes)
	for _, m := range s.Models {
		if m.Problem != "" {
			texts = append(texts, m.Name+": "+m.Problem)
		}
	}
	if s.Fleet != nil {
		if s.Fleet.Problem != "" {
			texts = append(texts, s.Fleet.Problem)
		}
		for _, u := range s.Fleet.Updates {
			if u.State == "refused" || u.State == "failed" {
				texts = append(texts, u.Model+" "+u.Version+" "+u.State+": "+u.Reason)
			}
		}
	}
	problems := []Problem{}
	for _, text := range texts {
		problems = append(problems, Problem{Code: "unnamed", Severity: SeverityWarning, Title: "Problem", Text: text, Remedy: "see 'journalctl -u edged'"})
	}
	return problems
}
