// Package wordpiece tokenises text for the BERT family, as Hugging Face's tokenizer.json describes.
package wordpiece

import (
	"math"
	"slices"
	"unicode/utf8"
)

// Tokenizer may be used by any number of goroutines.
type Tokenizer struct {
	verbatim, normalized addedTokens
	steps                []step
	classify             func(rune) class

	vocab    map[string]int32
	prefix   string // of a piece that continues a word
	maxRunes int    // of a word; a longer one is unknown

	before, after             []int32
	unknown, padding, highest int32
}

// PaddingID is the token that fills a sequence out.
func (t *Tokenizer) PaddingID() int32 { return t.padding }

// HighestID is the last token that the model must know.
func (t *Tokenizer) HighestID() int32 { return t.highest }

// CountPrefix counts the tokens that a prefix takes at the start of a text, the special ones before it included.
func (t *Tokenizer) CountPrefix(prefix string) int {
	ids, _ := t.Encode(prefix, math.MaxInt)
	return len(ids) - len(t.after)
}

// LowercaseFirst makes every text lower case before it is normalised. Call it before the tokenizer is used.
func (t *Tokenizer) LowercaseFirst() { t.steps = slices.Insert(t.steps, 0, lowercase) }

// Encode returns at most limit IDs, the special ones around the text included, and whether they are the whole text's.
func (t *Tokenizer) Encode(text string, limit int) (ids []int32, whole bool) {
	room := max(limit-len(t.after), 0)
	ids = appendAround(slices.Clone(t.before), text, room, &t.verbatim, func(ids []int32, text string) []int32 {
		return appendAround(ids, t.normalize(text), room, &t.normalized, func(ids []int32, text string) []int32 {
			for word := range words(text, t.classify) {
				if ids = t.appendWord(ids, word); len(ids) > room {
					break
				}
			}
			return ids
		})
	})
	whole = len(ids) <= room
	ids = append(ids[:min(len(ids), room)], t.after...)
	return ids[:min(len(ids), limit)], whole
}

// appendAround leaves the text between added tokens to between. It stops once ids is past room.
func appendAround(ids []int32, text string, room int, added *addedTokens, between func([]int32, string) []int32) []int32 {
	for text != "" && len(ids) <= room {
		before, id, after := added.cut(text)
		if ids, text = between(ids, before), after; id >= 0 {
			ids = append(ids, id)
		}
	}
	return ids
}

// appendWord takes the longest piece that fits, again and again. If none does, the whole word is unknown.
func (t *Tokenizer) appendWord(ids []int32, word string) []int32 {
	if utf8.RuneCountInString(word) > t.maxRunes {
		return append(ids, t.unknown)
	}
	start, prefix := len(ids), ""
	for word != "" {
		piece := prefix + word
		id, known := t.vocab[piece]
		for !known {
			_, size := utf8.DecodeLastRuneInString(piece[len(prefix):])
			if piece = piece[:len(piece)-size]; len(piece) == len(prefix) {
				return append(ids[:start], t.unknown)
			}
			id, known = t.vocab[piece]
		}
		ids, word, prefix = append(ids, id), word[len(piece)-len(prefix):], t.prefix
	}
	return ids
}
