package answers

import (
	"fmt"
	"math"
	"strconv"
)

// Kind is a way for answers to go wrong.
type Kind string

// The kinds of Harm.
const (
	Blind  Kind = "blind"
	Floods Kind = "floods"
	Loses  Kind = "loses"
	Swaps  Kind = "swaps"
	RunsOn Kind = "runs on"
)

// The units of a Harm's figures.
const (
	PerAnswer = " an answer"
	Percent   = "%"
)

// Harm is how a model's answers have changed for the worse, and by how much.
type Harm struct {
	Kind           Kind
	Label, Instead string // the class that is lost, and the one that takes its place
	Before, After  float64
	Unit           string
}

// Same reports whether both are the same trouble, whatever its size. A nil harm is like no other.
func (h *Harm) Same(other *Harm) bool {
	return h != nil && other != nil && h.Label == other.Label && (h.Kind == other.Kind || h.Label != "")
}

// Name says what the release does, as in "goes blind".
func (h *Harm) Name() string {
	switch h.Kind {
	case Blind:
		return "goes blind"
	case Loses:
		return fmt.Sprintf("loses the class %q", h.Label)
	case Swaps:
		return fmt.Sprintf("swaps the class %q for %q", h.Label, h.Instead)
	case Floods, RunsOn:
	}
	return string(h.Kind)
}

// Figure says what was measured, as in "things found".
func (h *Harm) Figure() string {
	switch {
	case h.Label != "":
		return fmt.Sprintf("the share of %q in what is found", h.Label)
	case h.Kind == RunsOn:
		return "answers cut off at their limit"
	case h.Unit == Percent:
		return "empty answers"
	}
	return "things found"
}

// Change gives the figure before and after.
func (h *Harm) Change() string {
	return fmt.Sprintf("%s went from %s to %s%s", h.Figure(), Round(h.Before), Round(h.After), h.Unit)
}

// Of measures this harm's figure on other answers.
func (h *Harm) Of(s Summary) float64 {
	switch {
	case h.Label != "":
		return 100 * s.Share(h.Label)
	case h.Kind == RunsOn:
		return 100 * cutShare(s)
	case h.Unit == Percent:
		return 100 * s.EmptyShare()
	}
	return s.Yield()
}

// Round writes a figure with the two digits or so that it is good for.
func Round(figure float64) string {
	scale := 100.0
	if figure >= 10 {
		scale = 1
	} else if figure >= 1 {
		scale = 10
	}
	return strconv.FormatFloat(math.Round(figure*scale)/scale, 'f', -1, 64)
}
