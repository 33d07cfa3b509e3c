package grammar

import (
	"fmt"
	"math/bits"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode"

	"edged/task/text/ordered"
)

// class is one character, in UTF-8, from pairs of first and last.
func (g *Grammar) class(ranges ...rune) *Term {
	if len(ranges) == 0 {
		return nil
	}
	g.work += len(ranges) / 32
	return g.intern(shape{kind: character, class: &ranges}, false)
}

// deriveCharacter keeps in min the bits read so far, and in max the number of bytes to come.
func (g *Grammar) deriveCharacter(t *Term, b byte) *Term {
	ones := bits.LeadingZeros8(^b)
	read, left, floor := int(b&(0x7F>>ones)), max(ones-1, 0), 0
	switch {
	case (t.max > 0) != (ones == 1) || ones > 4:
		return nil
	case t.max > 0:
		read, left = t.min<<6|read, t.max-1
		if t.min == 0 { // the second byte decides whether the form is overlong
			floor = shortest[t.max]
		}
	default:
		floor = shortest[left]
	}
	first, last := rune(max(read<<(6*left), floor)), rune((read+1)<<(6*left)-1)
	g.steps += len(*t.class) / 4
	for i, ranges := 0, *t.class; i < len(ranges); i += 2 {
		if max(first, ranges[i]) > min(last, ranges[i+1]) {
			continue
		}
		if left == 0 {
			return g.empty
		}
		return g.intern(shape{kind: character, class: t.class, min: read, max: left}, false)
	}
	return nil
}

// shortest is the first character that needs so many bytes after its first.
var shortest = [...]int{0, 0x80, 0x800, 0x10000}

// What a JSON string may hold unescaped.
var unescaped = []rune{' ', '!', '#', '[', ']', 0xD7FF, 0xE000, unicode.MaxRune}

// inString is one character of those ranges, as a JSON string spells it.
func (g *Grammar) inString(ranges ...rune) *Term {
	var plain []rune
	var options []*Term
	for i := 0; i < len(ranges); i += 2 {
		for j := 0; j < len(unescaped); j += 2 {
			if first, last := max(ranges[i], unescaped[j]), min(ranges[i+1], unescaped[j+1]); first <= last {
				plain = append(plain, first, last)
			}
		}
		for r := ranges[i]; r <= min(ranges[i+1], '\\'); r++ {
			if escape := ordered.Escape(byte(r)); escape != "" {
				options = append(options, g.Text(escape))
			}
		}
	}
	return g.Choice(append(options, g.class(plain...))...)
}

const maxPatternBytes = 16 << 10

// Parsing a pattern cannot be interrupted, so it is paid for beforehand, in steps.
const (
	patternByteSteps  = 128
	unicodeClassSteps = 1 << 16 // such as \pL, which has hundreds of ranges
	foldedRangeSteps  = 1 << 19 // under (?i), where each character of a range is visited
)

var ignoresCase = regexp.MustCompile(`\(\?[a-zA-Z]*i`)

// pattern is the inside of a string that matches from end to end.
func (c *compiler) pattern(s schema, source string) *Term {
	c.spend(len(source) / 16)
	if known, ok := c.patterns[source]; ok {
		return known
	}
	if len(source) > maxPatternBytes {
		s.refuse("the pattern is longer than the limit of %d KiB: shorten it, or list the values in enum", maxPatternBytes>>10)
	}
	c.spend(patternByteSteps*len(source) + unicodeClassSteps*strings.Count(strings.ToLower(source), `\p`))
	if ignoresCase.MatchString(source) {
		c.spend(foldedRangeSteps * strings.Count(source, "-"))
	}
	tree, err := syntax.Parse(source, syntax.Perl)
	if err == nil {
		c.patterns[source], err = c.expression(tree, true, true)
	}
	if err != nil {
		s.refuse("pattern: %.200s", err)
	}
	return c.patterns[source]
}

func (g *Grammar) expression(e *syntax.Regexp, first, last bool) (_ *Term, err error) {
	parts := make([]*Term, len(e.Sub))
	for i, sub := range e.Sub {
		once := e.Op == syntax.OpAlternate || e.Op == syntax.OpCapture || e.Op == syntax.OpQuest
		inRow := e.Op == syntax.OpConcat
		if parts[i], err = g.expression(sub, first && (once || inRow && i == 0), last && (once || inRow && i == len(e.Sub)-1)); err != nil {
			return nil, err
		}
	}
	switch e.Op {
	case syntax.OpLiteral:
		for _, r := range e.Rune {
			parts = append(parts, g.inString(r, r))
		}
		return g.Sequence(parts...), nil
	case syntax.OpCharClass:
		return g.inString(e.Rune...), nil
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return g.inString(' ', 0x2027, 0x202A, unicode.MaxRune), nil
	case syntax.OpConcat, syntax.OpCapture, syntax.OpEmptyMatch:
		return g.Sequence(parts...), nil
	case syntax.OpAlternate, syntax.OpNoMatch:
		return g.Choice(parts...), nil
	case syntax.OpStar:
		return g.Repeat(parts[0], 0, unbounded), nil
	case syntax.OpPlus:
		return g.Repeat(parts[0], 1, unbounded), nil
	case syntax.OpQuest:
		return g.optional(parts[0]), nil
	case syntax.OpRepeat:
		return g.Repeat(parts[0], e.Min, e.Max), nil
	}
	if first && e.Op == syntax.OpBeginText || last && e.Op == syntax.OpEndText {
		return g.empty, nil
	}
	return nil, fmt.Errorf("%s is not supported there", e)
}

const (
	datePattern = `[12]\d{3}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|20([02468][048]|[13579][26])-02-29`
	timePattern = `([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,6})?(Z|[+-](0\d|1[0-4]):[0-5]\d)`
	bytePattern = `(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)`
	hostPattern = `([a-z0-9]{1,30}(-[a-z0-9]{1,30})?\.){1,4}[a-z]{2,12}`
)

// formats that are not here only describe a string, as JSON Schema allows.
var formats = map[string]string{
	"date":      datePattern,
	"time":      timePattern,
	"date-time": "(" + datePattern + ")T" + timePattern,
	"uuid":      `[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`,
	"ipv4":      bytePattern + `(\.` + bytePattern + `){3}`,
	"hostname":  hostPattern,
	"email":     `[\w+-]{1,20}(\.[\w+-]{1,20}){0,2}@` + hostPattern,
}
