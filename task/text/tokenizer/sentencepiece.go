package tokenizer

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// SentencePiece writes a space as this.
const lowBlock = "\u2581"

func decodeSentencePiece(token string, kind uint8) string {
	switch kind {
	case normal:
		return strings.ReplaceAll(token, lowBlock, " ")
	case singleByte:
		if b, err := strconv.ParseUint(strings.Trim(token, "<>"), 0, 8); err == nil {
			return string([]byte{byte(b)})
		}
	}
	return token
}

func (t *Tokenizer) useSentencePiece(v Vocabulary) error {
	if len(v.Scores) != len(v.Tokens) {
		return fmt.Errorf("the tokenizer has %d tokens and %d scores: convert the model again", len(v.Tokens), len(v.Scores))
	}
	scores, unknownID := slices.Clone(v.Scores), int32(slices.Index(t.kinds, unknown))
	t.AddBOS, t.addSpace = true, v.AddSpace == nil || *v.AddSpace
	t.plain = func(ids []int32, text string) []int32 {
		if text = strings.ReplaceAll(text, lowBlock, " "); t.addSpace {
			text = " " + text
		}
		for _, s := range merge(t.characters(text), func(left, right symbol) (int32, float64) {
			if id := t.lookUp(text[left.start:right.end]); id != None {
				return id, -float64(scores[id])
			}
			return None, 0
		}) {
			ids = t.appendOrSpell(ids, s.id, text[s.start:s.end], unknownID)
		}
		return ids
	}
	return nil
}

func (t *Tokenizer) characters(text string) []symbol {
	symbols := make([]symbol, 0, utf8.RuneCountInString(text))
	for i := 0; i < len(text); {
		_, size := utf8.DecodeRuneInString(text[i:])
		symbols = append(symbols, symbol{id: t.lookUp(text[i : i+size]), start: int32(i), end: int32(i + size)})
		i += size
	}
	return symbols
}

// appendOrSpell falls back on bytes for a character that has no token.
func (t *Tokenizer) appendOrSpell(ids []int32, id int32, text string, unknownID int32) []int32 {
	if id != None {
		return append(ids, id)
	}
	for _, b := range []byte(text) {
		if t.bytes[b] != None {
			ids = append(ids, t.bytes[b])
		} else if unknownID != None {
			return append(ids, unknownID)
		}
	}
	return ids
}
