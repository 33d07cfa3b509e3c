package task

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Finding is what one key that model.toml left open has become.
type Finding struct {
	Key      string `json:"key"` // within the task's table
	Value    any    `json:"value"`
	Evidence string `json:"evidence"`
	// Choices is set if the evidence does not decide. Value is then only the likeliest of them.
	Choices []string `json:"choices,omitempty"`
}

// WordChoices gives the choices as model.toml takes them.
func (f Finding) WordChoices() string {
	if _, isText := f.Value.(string); !isText {
		return strings.Join(f.Choices, " or ")
	}
	return QuoteChoices(f.Choices)
}

// Findings grows while a task is fitted to a model. A task embeds it for its Settled method.
type Findings []Finding

// Settled implements Task.
func (f Findings) Settled() []Finding { return f }

// Find records a key's value, and returns it.
func (f *Findings) Find(key, value, evidence string, args ...any) string {
	*f = append(*f, Finding{Key: key, Value: value, Evidence: fmt.Sprintf(evidence, args...)})
	return value
}

// Doubt records that a key could be any of choices, and returns the first, which is the likeliest.
func (f *Findings) Doubt(key string, choices []string, evidence string, args ...any) string {
	*f = append(*f, Finding{Key: key, Value: choices[0], Evidence: fmt.Sprintf(evidence, args...), Choices: choices})
	return choices[0]
}

// Doubts returns an *UnsettledError if any key is in doubt.
func (f Findings) Doubts(table string) error {
	if !slices.ContainsFunc(f, func(found Finding) bool { return found.Choices != nil }) {
		return nil
	}
	return &UnsettledError{Table: table, Findings: f}
}

// UnsettledError says that a person must set some keys, since the evidence does not decide them.
type UnsettledError struct {
	Table    string
	Findings []Finding // both those in doubt and the rest
}

func (e *UnsettledError) Error() string {
	var parts []string
	for _, f := range e.Findings {
		if f.Choices != nil {
			parts = append(parts, fmt.Sprintf("%s: set %s.%s to %s", f.Evidence, e.Table, f.Key, f.WordChoices()))
		}
	}
	return strings.Join(parts, "; and ")
}

// QuoteChoices words a key's choices as `"a", "b" or "c"`.
func QuoteChoices(choices []string) string {
	quoted := make([]string, len(choices))
	for i, choice := range choices {
		quoted[i] = fmt.Sprintf("%.60q", choice)
	}
	last := len(quoted) - 1
	if last == 0 {
		return quoted[0]
	}
	return strings.Join(quoted[:last], ", ") + " or " + quoted[last]
}

// refusing stands in for the task of a signed release whose answers would be wrong.
type refusing struct {
	Findings
	cause error
}

func (r refusing) Prepare(context.Context, Request) (Job, error) { return nil, r.cause }

// Refusal returns the error with which t answers every request, or nil if it serves.
func Refusal(t Task) error {
	r, _ := t.(refusing)
	return r.cause
}

// Refuse is the outcome for a model whose outputs would be misread. With nobody present to mend
// it, the release still loads: a device may have it installed, and its tensors are still right.
func Refuse(m Model, found Findings, cause error) (Task, error) {
	if m.Strict || errors.Is(cause, ErrNeverLoaded) {
		return nil, cause
	}
	return refusing{found, fmt.Errorf("this release serves only tensors until it is mended and pushed again: %w", cause)}, nil
}
