// Package drift notices when a model's answers change for hours on end with no change of release, as when a camera is turned.
package drift

import (
	"fmt"
	"slices"
	"time"

	"edged/internal/protocol/answers"
)

// A history is counted in hours of answering, so one in which the device was off or idle leaves no gap.
const (
	day, week = 24, 7 * 24
	// maxHours always includes the last weekend.
	maxHours  = week + 2*day
	maxLabels = 16
	// shortest is the least time for which a change must last.
	shortest = 3
	// A quiet spell of up to longestNight shows in any day of the past.
	longestNight = 12
)

// spans are the lengths of time that are compared with the past. A scene that is empty at night needs a longer one.
var spans = []int{shortest, 6, longestNight, 18, day, 2 * day, 3 * day}

// history is one model's.
type history struct {
	Hours []answers.Summary `json:"hours"`
	// Drifted is how many of the latest hours differ from the rest, and Span over how many that is judged.
	Drifted int `json:"drifted,omitempty"`
	Span    int `json:"span,omitempty"`

	open  answers.Summary
	began time.Time
	fresh bool // the latest hour has yet to be judged
}

// add reports whether the summary has ended an hour.
func (h *history) add(s answers.Summary, now time.Time) bool {
	if h.open.Count == 0 {
		h.began = now
	}
	h.open.Merge(s)
	if now.Sub(h.began) < time.Hour {
		return false
	}
	h.open.Cut(maxLabels)
	h.Hours = append(h.Hours, h.open)
	h.open = answers.Summary{}
	h.fresh = true
	return true
}

// judge takes in the latest hour. It is apart from add, for which a caller waits.
func (h *history) judge() {
	switch {
	case !h.fresh:
	case h.Drifted > 0:
		h.follow()
	default:
		h.look()
	}
	h.fresh = false
}

func (h *history) look() {
	h.Hours = slices.Delete(h.Hours, 0, max(len(h.Hours)-maxHours, 0))
	for _, span := range spans {
		past := len(h.Hours) - span
		// A longer quiet spell is no news until the past holds a weekend.
		known := past >= max(day, 2*span) && (span <= longestNight || past >= week)
		if known && answers.Compare(h.Hours[:past], h.Hours[past:]) != nil {
			h.Drifted = span
			h.Span = span
			return
		}
	}
}

// follow keeps the drifted hours out of the past that they are compared with, until they end or have become the rule.
func (h *history) follow() {
	h.Drifted++
	past := len(h.Hours) - h.Drifted
	switch {
	case h.harm() == nil:
		h.Hours = h.Hours[:past]
		h.Drifted = 0
	case h.Drifted >= week:
		h.Hours = slices.Delete(h.Hours, 0, past)
		h.Drifted = 0
	}
}

func (h *history) harm() *answers.Harm {
	if h.Drifted == 0 {
		return nil
	}
	return answers.Compare(h.Hours[:len(h.Hours)-h.Drifted], h.Hours[len(h.Hours)-h.Span:])
}

// describe is nil unless the model has drifted.
func (h *history) describe(model string) error {
	harm := h.harm()
	if harm == nil {
		return nil
	}
	return fmt.Errorf("%s has answered unlike before for %d hours: %s", model, h.Drifted, harm.Change())
}
