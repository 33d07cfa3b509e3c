package chat

import (
	"strings"
	"unicode/utf8"
)

// holder keeps back text that may prove to be part of a character or a stop string.
type holder struct {
	stops   []string
	held    string
	stopped bool
}

// add returns the text that can now be shown.
func (h *holder) add(piece string) string {
	if h.stopped {
		return ""
	}
	h.held += piece
	if stop := earliest(h.held, h.stops); stop < len(h.held) {
		h.held = h.held[:stop]
		h.stopped = true
		return h.take(stop)
	}
	return h.take(len(h.held) - max(unfinishedBytes(h.held), overlap(h.held, h.stops)))
}

// flush returns all that is held, but for an unfinished character.
func (h *holder) flush() string {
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
