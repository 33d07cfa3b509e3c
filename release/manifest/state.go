package manifest

import (
	"fmt"
	"slices"
	"time"

	"edged/internal/tomlfile"
)

const maxStates = 256

// State is a [[state]] table: an output that feeds an input of the caller's next request.
type State struct {
	Entry, Input, Output string
	// Shape is that of the zeros that come first, with -1 for the request's batch size. nil leaves it to the input.
	Shape []int
}

// StatesOf lists those of one entry.
func (m *Manifest) StatesOf(entry string) []State {
	return slices.DeleteFunc(slices.Clone(m.States), func(s State) bool { return s.Entry != entry })
}

func (m *Manifest) readStates(top *tomlfile.Table) {
	m.SequenceIdle = top.Duration("sequence_idle", time.Minute, 100*time.Millisecond, 24*time.Hour)
	tables := top.Tables("state")
	if len(tables) > maxStates {
		top.Refuse("state", "appears %d times, and the limit is %d", len(tables), maxStates)
		return
	}
	for _, t := range tables {
		s := readState(t, m.Variants)
		if slices.ContainsFunc(m.StatesOf(s.Entry), func(other State) bool { return other.Input == s.Input }) {
			t.Refuse("input", "repeats %.80q: only one output can feed it", s.Input)
		}
		m.States = append(m.States, s)
	}
	if len(tables) > 0 && m.Task != TaskTensor {
		top.Refuse("state", "has no effect on the task %q, whose requests stand alone: remove it, or set task = %q", m.Task, TaskTensor)
	}
}

func readState(t *tomlfile.Table, variants []Variant) State {
	s := State{Entry: t.String("entry", ""), Input: t.String("input", ""), Output: t.String("output", "")}
	if s.Input == "" {
		t.Refuse("input", "is missing: name the model's input that takes the state")
	}
	if s.Output == "" {
		t.Refuse("output", "is missing: name the model's output that gives the next state")
	}
	for _, size := range t.Numbers("shape") {
		if size < -1 || size > 1<<24 || size != float64(int(size)) {
			t.Refuse("shape", "is %.40q: use whole numbers, and -1 for the request's batch size", fmt.Sprint(t.Value("shape")))
		}
		s.Shape = append(s.Shape, int(size))
	}
	if len(variants) == 0 {
		return s
	}
	entries := variants[0].EntryNames()
	if s.Entry == "" && len(entries) == 1 {
		s.Entry = entries[0]
	}
	if !slices.Contains(entries, s.Entry) {
		t.Refuse("entry", "must say which of %q has this state", entries)
	}
	return s
}
