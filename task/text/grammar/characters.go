package grammar

import (
	"math/bits"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// character is one character of the set, in any way that a JSON string can spell it.
func (g *Grammar) character(set charset) *Term {
	if len(set) == 0 {
		return nil
	}
	g.steps += len(set)
	g.work += len(set) * packedSpanBytes / workBytes
	return g.scanner(characterStart{set.packed()}, false)
}

type characterStart struct{ set packedCharset }

func (s characterStart) scan(g *Grammar, b byte) *Term {
	length := bits.LeadingZeros8(^b)
	switch {
	case b == '\\' && g.steers && s.isPlain():
		return nil
	case b == '\\':
		return g.scanner(escapeStart(s), false)
	case b < ' ' || b == '"' || length == 1 || length > utf8.UTFMax:
		return nil
	}
	left := max(length-1, 0)
	return partialUTF8{set: s.set, read: rune(b & (0x7F >> length)), left: left, least: leastOfLength[left]}.term(g)
}

// isPlain reports that every character of the set is printable ASCII which needs no escape.
func (s characterStart) isPlain() bool {
	return !s.set.holdsSome(0, ' '-1) && !s.set.holdsSome('"', '"') && !s.set.holdsSome('\\', '\\') && !s.set.holdsSome('~'+1, utf8.MaxRune)
}

// leastOfLength is the first character that needs so many bytes after its first.
var leastOfLength = [...]rune{0, 0x80, 0x800, 0x10000}

// partialUTF8 is a character of which some bits have been read, with some bytes left.
type partialUTF8 struct {
	set   packedCharset
	read  rune
	left  int
	least rune // below which the form is overlong
}

func (s partialUTF8) scan(g *Grammar, b byte) *Term {
	if utf8.RuneStart(b) {
		return nil
	}
	s.read = s.read<<6 | rune(b&0x3F)
	s.left--
	return s.term(g)
}

func (s partialUTF8) term(g *Grammar) *Term {
	first := s.read << (6 * s.left)
	last := (s.read+1)<<(6*s.left) - 1
	some, all := s.set.holds(max(first, s.least), last)
	switch {
	case !some:
		return nil
	case all && first >= s.least: // the bits no longer matter, so most characters share these terms
		return g.Repeat(g.scanner(continuationByte{}, false), s.left, s.left)
	}
	return g.scanner(s, false)
}

type continuationByte struct{}

func (continuationByte) scan(g *Grammar, b byte) *Term {
	if utf8.RuneStart(b) {
		return nil
	}
	return g.empty
}

// escapeStart follows a backslash.
type escapeStart struct{ set packedCharset }

func (s escapeStart) scan(g *Grammar, b byte) *Term {
	if b == 'u' {
		return g.scanner(partialEscape{set: s.set, left: 4}, false)
	}
	i := strings.IndexByte(`"\/bfnrt`, b)
	if i < 0 {
		return nil
	}
	meant := rune("\"\\/\b\f\n\r\t"[i])
	if !s.set.holdsSome(meant, meant) {
		return nil
	}
	return g.empty
}

// partialEscape is within the four digits of \uXXXX.
type partialEscape struct {
	set  packedCharset
	high rune // the surrogate before this one, if any
	read rune
	left int
}

func (s partialEscape) scan(g *Grammar, b byte) *Term {
	digit := strings.IndexByte("0123456789abcdefABCDEF", b)
	if digit < 0 {
		return nil
	}
	if digit >= 16 {
		digit -= 6
	}
	s.read = s.read<<4 | rune(digit)
	s.left--
	switch {
	case !s.possible():
		return nil
	case s.left > 0:
		return g.scanner(s, false)
	case s.high == 0 && utf16.IsSurrogate(s.read):
		return g.Sequence(g.Text(`\u`), g.scanner(partialEscape{set: s.set, high: s.read, left: 4}, false))
	}
	return g.empty
}

func (s partialEscape) possible() bool {
	first := s.read << (4 * s.left)
	last := (s.read+1)<<(4*s.left) - 1
	if s.high != 0 {
		return s.holdsPair(span{s.high, s.high}, span{max(first, firstLowSurrogate), min(last, lastSurrogate)})
	}
	highs := span{max(first, firstHighSurrogate), min(last, firstLowSurrogate-1)}
	return s.set.holdsSome(first, last) || s.holdsPair(highs, span{firstLowSurrogate, lastSurrogate})
}

func (s partialEscape) holdsPair(highs, lows span) bool {
	if highs.first > highs.last || lows.first > lows.last {
		return false
	}
	return s.set.holdsSome(utf16.DecodeRune(highs.first, lows.first), utf16.DecodeRune(highs.last, lows.last))
}
