package tokenizer

import (
	"cmp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// byteOf undoes GPT-2's spelling, where a visible Latin-1 character stands for its own
// byte, and the characters from U+0100 stand for the other bytes in order.
var byteOf = func() (table [256 + 68]byte) {
	hidden := 256
	for b := range 256 {
		if table[b] = byte(b); b <= ' ' || b >= 0x7F && b <= 0xA0 || b == 0xAD {
			table[hidden] = byte(b)
			hidden++
		}
	}
	return table
}()

func decodeByteLevel(token string, kind uint8) string {
	if kind != normal {
		return token
	}
	var piece strings.Builder
	for _, r := range token {
		if int(r) < len(byteOf) {
			piece.WriteByte(byteOf[r])
		} else {
			piece.WriteRune(r)
		}
	}
	return piece.String()
}

type rule struct{ left, right, rank, merged int32 }

func byPair(a, b rule) int { return cmp.Or(cmp.Compare(a.left, b.left), cmp.Compare(a.right, b.right)) }

func (t *Tokenizer) readRules(v Vocabulary) []rule {
	ids := make(map[string]int32, len(t.sorted))
	for _, id := range t.sorted {
		ids[v.Tokens[id]] = id
	}
	rules := make([]rule, 0, len(v.Merges))
	for rank, line := range v.Merges {
		a, b, _ := strings.Cut(line, " ")
		left, hasLeft := ids[a]
		right, hasRight := ids[b]
		if merged, ok := ids[a+b]; ok && hasLeft && hasRight {
			rules = append(rules, rule{left, right, int32(rank), merged})
		}
	}
	slices.SortFunc(rules, func(a, b rule) int { return cmp.Or(byPair(a, b), cmp.Compare(a.rank, b.rank)) })
	return rules
}

func (t *Tokenizer) useBPE(v Vocabulary) error {
	pre, err := newSplitter(v.Pre)
	if err != nil {
		return err
	}
	rules := t.readRules(v)
	join := func(left, right symbol) (int32, float64) {
		if i, found := slices.BinarySearchFunc(rules, rule{left: left.id, right: right.id}, byPair); found {
			return rules[i].merged, float64(rules[i].rank)
		}
		return None, 0
	}
	t.AddBOS = pre.addBOS
	t.plain = func(ids []int32, text string) []int32 {
		if pre.composes {
			text = norm.NFC.String(text)
		}
		var symbols []symbol
		for word := range pre.words(text) {
			if pre.wholeWords {
				if id := t.lookUp(word); id != None {
					ids = append(ids, id)
					continue
				}
			}
			symbols = symbols[:0]
			for i := range int32(len(word)) {
				symbols = append(symbols, symbol{id: t.bytes[word[i]], start: i, end: i + 1})
			}
			for _, s := range merge(symbols, join) {
				if s.id != None { // some vocabularies leave out rare control characters
					ids = append(ids, s.id)
				}
			}
		}
		return ids
	}
	return nil
}
