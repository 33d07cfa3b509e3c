package grammar

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sort"
	"unicode"
)

// Surrogates are halves of an escape, and no characters.
const (
	firstHighSurrogate = 0xD800
	firstLowSurrogate  = 0xDC00
	lastSurrogate      = 0xDFFF
)

// span is the characters from first to last.
type span struct{ first, last rune }

// charset is spans in order that do not touch, with no surrogates.
type charset []span

var everyCharacter = charset{{0, firstHighSurrogate - 1}, {lastSurrogate + 1, unicode.MaxRune}}

// newCharset takes any spans, and reorders them.
func newCharset(spans ...span) charset {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.first, b.first) })
	var set charset
	for _, half := range everyCharacter {
		for _, s := range spans {
			s = span{max(s.first, half.first), min(s.last, half.last)}
			if s.first > s.last {
				continue
			}
			if n := len(set); n > 0 && s.first <= set[n-1].last+1 {
				set[n-1].last = max(set[n-1].last, s.last)
			} else {
				set = append(set, s)
			}
		}
	}
	return set
}

func (set charset) complement() charset {
	var gaps []span
	next := rune(0)
	for _, s := range set {
		gaps = append(gaps, span{next, s.first - 1})
		next = s.last + 1
	}
	return newCharset(append(gaps, span{next, unicode.MaxRune})...)
}

func (set charset) contains(r rune) bool {
	i := sort.Search(len(set), func(i int) bool { return set[i].last >= r })
	return i < len(set) && set[i].first <= r
}

// packed is the set as a value that can be compared.
func (set charset) packed() packedCharset {
	var bytes []byte
	for _, s := range set {
		bytes = binary.BigEndian.AppendUint32(bytes, uint32(s.first))
		bytes = binary.BigEndian.AppendUint32(bytes, uint32(s.last))
	}
	return packedCharset(bytes)
}

type packedCharset string

const packedSpanBytes = 8

func (p packedCharset) span(i int) span {
	bytes := []byte(p[i*packedSpanBytes : (i+1)*packedSpanBytes])
	return span{rune(binary.BigEndian.Uint32(bytes)), rune(binary.BigEndian.Uint32(bytes[4:]))}
}

// holds reports whether the set has some, and all, of the characters from first to last.
func (p packedCharset) holds(first, last rune) (some, all bool) {
	count := len(p) / packedSpanBytes
	i := sort.Search(count, func(i int) bool { return p.span(i).last >= first })
	if i == count || first > last {
		return false, false
	}
	s := p.span(i)
	return s.first <= last, s.first <= first && last <= s.last
}

func (p packedCharset) holdsSome(first, last rune) bool {
	some, _ := p.holds(first, last)
	return some
}
