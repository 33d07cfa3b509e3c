package tokenizer

import (
	"strings"
	"unicode/utf8"
)

// guard breaks up what would be a control token. No valid UTF-8 holds this byte.
const guard = "\xff"

// Encode takes text as text: whatever it spells, no control token comes of it.
func (t *Tokenizer) Encode(text string) []int32 { return t.EncodeMarkup(t.Guard(text)) }

// Guard prepares untrusted text to be placed in markup. It guards every character that could begin
// a control token, since a template may trim, cut and join texts. Tags such as </think>, which are
// tokens but not control tokens, stay whole for the template to find.
func (t *Tokenizer) Guard(text string) string {
	text = strings.ToValidUTF8(text, "\uFFFD")
	var guarded strings.Builder
	done := 0
	for i, r := range text {
		if !t.controlStarts[text[i]] {
			continue
		}
		if id := t.specialAt(text[i:]); id == None || t.isControl(id) {
			next := i + utf8.RuneLen(r)
			guarded.WriteString(text[done:next])
			guarded.WriteString(guard)
			done = next
		}
	}
	return guarded.String() + text[done:]
}

// specialAt finds the longest special token that text starts with, or None.
func (t *Tokenizer) specialAt(text string) int32 {
	best := int32(None)
	for n := 1; n <= len(text); n++ {
		i, found := t.search(t.specials, text[:n])
		if i == len(t.specials) || !strings.HasPrefix(t.Name(t.specials[i]), text[:n]) {
			break
		}
		if found {
			best = t.specials[i]
		}
	}
	return best
}

// EncodeMarkup reads control tokens from their names, except in parts that came through Guard.
func (t *Tokenizer) EncodeMarkup(markup string) []int32 {
	var ids []int32
	done := 0
	flush := func(end int) {
		if text := strings.ReplaceAll(markup[done:end], guard, ""); text != "" {
			ids = t.plain(ids, text)
		}
	}
	for i := 0; i < len(markup); i++ {
		if !t.starts[markup[i]] {
			continue
		}
		id := t.specialAt(markup[i:])
		// A control token of one character is whole even with the guard after it.
		if end := i + len(t.Name(id)); id != None && (!t.isControl(id) || !strings.HasPrefix(markup[end:], guard)) {
			flush(i)
			ids, done, i = append(ids, id), end, end-1
		}
	}
	flush(len(markup))
	return ids
}
