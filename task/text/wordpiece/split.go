package wordpiece

import (
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// class says how a character joins its neighbours: a run of letters is a word, and so is a run of signs.
type class int

const (
	space class = iota
	letter
	sign
	alone
)

var splitters = map[string]func(rune) class{
	"BertPreTokenizer": func(r rune) class {
		return classOf(r, unicode.IsPunct(r) || r <= unicode.MaxASCII && unicode.IsSymbol(r), alone)
	},
	"Whitespace":      func(r rune) class { return classOf(r, !inWord(r), sign) },
	"WhitespaceSplit": func(r rune) class { return classOf(r, false, letter) },
}

func classOf(r rune, special bool, kind class) class {
	switch {
	case unicode.IsSpace(r):
		return space
	case special:
		return kind
	}
	return letter
}

func inWord(r rune) bool {
	return unicode.In(r, unicode.L, unicode.M, unicode.Nd, unicode.Nl, unicode.Pc)
}

func words(text string, classify func(rune) class) iter.Seq[string] {
	return func(yield func(string) bool) {
		start, current := 0, space
		for i, r := range text {
			if next := classify(r); next != current || next == alone {
				if current != space && !yield(text[start:i]) {
					return
				}
				start, current = i, next
			}
		}
		if current != space {
			yield(text[start:])
		}
	}
}

// addedTokens are found in a text before it is split into words. They are kept by first byte, longest first.
type addedTokens [256][]addedToken

func (a *addedTokens) add(token addedToken) {
	if token.Content == "" {
		return
	}
	list := &a[token.Content[0]]
	at, _ := slices.BinarySearchFunc(*list, token, func(a, b addedToken) int { return len(b.Content) - len(a.Content) })
	*list = slices.Insert(*list, at, token)
}

// cut returns the text around the first added token, whose ID is negative if there is none.
func (a *addedTokens) cut(text string) (before string, id int32, after string) {
	for i := range len(text) {
		for _, token := range a[text[i]] {
			if rest, ok := strings.CutPrefix(text[i:], token.Content); ok {
				previous, _ := utf8.DecodeLastRuneInString(text[:i])
				next, _ := utf8.DecodeRuneInString(rest)
				if !token.SingleWord || !inWord(previous) && !inWord(next) {
					return text[:i], token.ID, rest
				}
			}
		}
	}
	return text, -1, ""
}
