package segment

import "edged/task"

// Legend says what the indices in a semantic model's answers mean.
type Legend struct {
	Labels     []string // with the background, even if model.toml leaves it out
	Background int      // the class that answers leave out, or negative
	IsBinary   bool     // there is one class, which a pixel has or has not
}

// LegendOf reports false for a task that is not a semantic model's.
func LegendOf(t task.Task) (Legend, bool) {
	s, isSemantic := t.(*semantic)
	if !isSemantic {
		return Legend{}, false
	}
	return Legend{Labels: s.labels, Background: s.background, IsBinary: s.isBinary}, true
}
