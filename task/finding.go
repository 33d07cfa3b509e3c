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

// findings grows while a task is fitted to a model. A task that embeds it can be given to Findings.
type findings []Finding

func (f findings) settled() []Finding { return f }

// find records a key's value, and returns it.
func (f *findings) find(key, value, evidence string, args ...any) string {
	*f = append(*f, Finding{Key: key, Value: value, Evidence: fmt.Sprintf(evidence, args...)})
	return value
}

// doubt records that a key could be any of choices, and returns the first, which is the likeliest.
func (f *findings) doubt(key string, choices []string, evidence string, args ...any) string {
	*f = append(*f, Finding{Key: key, Value: choices[0], Evidence: fmt.Sprintf(evidence, args...), Choices: choices})
	return choices[0]
}

// doubts returns an *UnsettledError if any key is in doubt.
func (f findings) doubts(table string) error {
	if !slices.ContainsFunc(f, func(found Finding) bool { return found.Choices != nil }) {
		return nil
	}
	return &UnsettledError{Table: table, Findings: f}
}

// Findings lists what a task made of the keys that were left to it.
func Findings(t Task) []Finding {
	if holder, ok := t.(interface{ settled() []Finding }); ok {
		return holder.settled()
	}
	return nil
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
			parts = append(parts, fmt.Sprintf("%s: set %s.%s to %s", f.Evidence, e.Table, f.Key, QuoteChoices(f.Choices)))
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

var (
	// ErrLabels is matched when a model fits its task, but the labels are not as many as its classes.
	ErrLabels = errors.New("the labels do not fit")
	// ErrOutputs is matched when a model's outputs are of no form that the task reads.
	ErrOutputs = errors.New("the outputs do not fit")

	// errNeverLoaded is matched by misfits that every version of edged has refused, so that no device holds such a release.
	errNeverLoaded = errors.New("the release cannot load")
)

// marked is an error that also matches some of those above, without their words.
type marked struct {
	error
	marks []error
}

func mark(err error, marks ...error) error { return marked{err, marks} }

func (m marked) Unwrap() []error { return append([]error{m.error}, m.marks...) }

// refusing stands in for the task of a signed release whose answers would be wrong.
type refusing struct {
	findings
	cause error
}

func (r refusing) Do(context.Context, Request, Run) (Answer, error) { return Answer{}, r.cause }

// Refusal returns the error with which t answers every request, or nil if it serves.
func Refusal(t Task) error {
	r, _ := t.(refusing)
	return r.cause
}

// refuse is the outcome for a model whose outputs would be misread. With nobody present to mend
// it, the release still loads: a device may have it installed, and its tensors are still right.
func refuse(m Model, found findings, cause error) (Task, error) {
	if m.Strict || errors.Is(cause, errNeverLoaded) {
		return nil, cause
	}
	return refusing{found, fmt.Errorf("this release serves only tensors until it is mended and pushed again: %w", cause)}, nil
}
