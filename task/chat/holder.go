package chat

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// holder keeps back text that may prove to be part of a character, a stop string or a tool call.
type holder struct {
	stops, triggers []string
	dropSpace       bool // that the answer starts with
	allOrNothing    bool // a call can only be the whole answer

	held            string
	stopped, inCall bool
}

// add returns the text that can now be shown.
func (h *holder) add(piece string) string {
	if h.dropSpace && piece != "" {
		piece, h.dropSpace = strings.TrimPrefix(piece, " "), false
	}
	if h.held += piece; h.inCall {
		return ""
	}
	if h.allOrNothing && h.held != "" {
		h.triggers = slices.DeleteFunc(slices.Clone(h.triggers), func(trigger string) bool {
			return !strings.HasPrefix(trigger, h.held) && !strings.HasPrefix(h.held, trigger)
		})
	}
	stop, call := earliest(h.held, h.stops), earliest(h.held, h.triggers)
	switch {
	case call < stop:
		h.inCall = true
		return h.take(call)
	case stop < len(h.held):
		h.held, h.stopped = h.held[:stop], true
		return h.take(stop)
	}
	return h.take(len(h.held) - max(unfinishedBytes(h.held), overlap(h.held, h.stops), overlap(h.held, h.triggers)))
}

// release gives up on a call.
func (h *holder) release() string {
	h.inCall = false
	return h.take(len(h.held) - unfinishedBytes(h.held))
}

func (h *holder) take(count int) string {
	shown := h.held[:count]
	h.held = h.held[count:]
	return strings.ToValidUTF8(shown, "\uFFFD")
}

// earliest is where the first of the marks is, or else the end of text.
func earliest(text string, marks []string) int {
	first := len(text)
	for _, mark := range marks {
		if at := strings.Index(text, mark); at >= 0 {
			first = min(first, at)
		}
	}
	return first
}

// overlap is the length of the longest ending of text that begins a mark.
func overlap(text string, marks []string) (longest int) {
	for _, mark := range marks {
		for n := min(len(mark), len(text)); n > longest; n-- {
			if strings.HasSuffix(text, mark[:n]) {
				longest = n
			}
		}
	}
	return longest
}

// unfinishedBytes counts those at the end of text that are the start of a character.
func unfinishedBytes(text string) int {
	for n := 1; n <= min(len(text), utf8.UTFMax-1); n++ {
		if tail := text[len(text)-n:]; utf8.RuneStart(tail[0]) && !utf8.FullRuneInString(tail) {
			return n
		}
	}
	return 0
}
