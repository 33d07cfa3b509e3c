package grammar

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// The classes of ECMA-262.
var (
	digitCharacters = charset{{'0', '9'}}
	wordCharacters  = charset{{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}}
	lineEnds        = charset{{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}}
	spaceCharacters = charset{
		{'\t', '\r'}, {' ', ' '}, {0xA0, 0xA0}, {0x1680, 0x1680}, {0x2000, 0x200A},
		{0x2028, 0x2029}, {0x202F, 0x202F}, {0x205F, 0x205F}, {0x3000, 0x3000}, {0xFEFF, 0xFEFF},
	}
)

// spanSteps is the cost of sorting one span into a set.
const spanSteps = 64

// class reads what follows an opening bracket.
func (p *patternParser) class() charset {
	inverted := p.take("^")
	var all []span
	for !p.take("]") {
		if strings.HasPrefix(p.rest, "[:") && strings.Contains(p.rest, ":]]") {
			p.fail("has a POSIX class, which ECMA-262 lacks: list the characters, as in [a-z]")
		}
		spans, single := p.characters()
		if single && !strings.HasPrefix(p.rest, "-]") && p.take("-") {
			spans = p.rangeFrom(spans[0].first)
		}
		all = append(all, spans...)
	}
	if inverted {
		return newCharset(all...).complement()
	}
	return newCharset(all...)
}

func (p *patternParser) rangeFrom(first rune) []span {
	spans, single := p.characters()
	if !single { // as in [+-\d], where the dash stands for itself
		return append(spans, span{first, first}, span{'-', '-'})
	}
	if spans[0].last < first {
		p.fail("has a range that is out of order")
	}
	return []span{{first, spans[0].last}}
}

// characters reads a single character, or an escape for a class of them.
func (p *patternParser) characters() (spans []span, single bool) {
	p.spend(spanSteps)
	r := p.nextRune()
	if r != '\\' {
		return []span{{r, r}}, true
	}
	letter := p.nextRune()
	var set charset
	switch letter {
	case 'd', 'D':
		set = digitCharacters
	case 'w', 'W':
		set = wordCharacters
	case 's', 'S':
		set = spaceCharacters
	case 'p', 'P':
		set = p.property()
	default:
		r = p.escaped(letter)
		return []span{{r, r}}, true
	}
	p.spend(spanSteps * len(set))
	if unicode.IsUpper(letter) {
		return set.complement(), false
	}
	return slices.Clone(set), false
}

// escaped is the character that a backslash and that letter begin.
func (p *patternParser) escaped(letter rune) rune {
	if i := strings.IndexRune("bfnrtv", letter); i >= 0 {
		return rune("\b\f\n\r\t\v"[i])
	}
	switch {
	case letter == 'x':
		return p.hexadecimal(2)
	case letter == 'u':
		return p.unicodeEscape()
	case letter == 'c' && p.rest != "" && strings.IndexByte("abcdefghijklmnopqrstuvwxyz", p.rest[0]|0x20) >= 0:
		return p.nextRune() % 32
	case letter == '0' && (p.rest == "" || !digitCharacters.contains(rune(p.rest[0]))):
		return 0
	case letter == 'k' || digitCharacters.contains(letter):
		p.fail("has a back-reference, which edged cannot enforce")
	case letter != '_' && wordCharacters.contains(letter):
		p.fail(`has \` + string(letter) + ", which ECMA-262 lacks")
	}
	return letter
}

func (p *patternParser) hexadecimal(digits int) rune {
	if digits < 0 || digits > len(p.rest) {
		p.fail("has an escape that is cut short")
	}
	value, err := strconv.ParseUint(p.rest[:digits], 16, 32)
	if err != nil || value > unicode.MaxRune {
		p.fail("has an escape that names no character")
	}
	p.rest = p.rest[digits:]
	return rune(value)
}

func (p *patternParser) unicodeEscape() rune {
	if p.take("{") {
		r := p.hexadecimal(strings.IndexByte(p.rest, '}'))
		p.take("}")
		return r
	}
	r := p.hexadecimal(4)
	before := p.rest
	if utf16.IsSurrogate(r) && p.take(`\u`) && !p.take("{") {
		if pair := utf16.DecodeRune(r, p.hexadecimal(4)); pair != unicode.ReplacementChar {
			return pair
		}
	}
	p.rest = before
	return r
}

// property reads the braces after \p.
func (p *patternParser) property() charset {
	name, rest, closed := strings.Cut(p.rest, "}")
	if !closed || !strings.HasPrefix(name, "{") {
		p.fail(`needs braces after \p, as in \p{L}`)
	}
	key, value, hasKey := strings.Cut(name[1:], "=")
	if !hasKey {
		key, value = "gc", key
	}
	var table *unicode.RangeTable
	switch key {
	case "gc", "General_Category":
		table = unicode.Categories[cmp.Or(unicode.CategoryAliases[value], value)]
	case "sc", "Script":
		table = unicode.Scripts[value]
	}
	if table == nil {
		p.fail(`has a Unicode property that edged lacks: name a category or a script, as in \p{Lu} or \p{Script=Greek}`)
	}
	p.rest = rest
	var spans []span
	add := func(first, last, stride rune) {
		if stride == 1 {
			spans = append(spans, span{first, last})
			return
		}
		for r := first; r <= last; r += stride {
			spans = append(spans, span{r, r})
		}
	}
	for _, r := range table.R16 {
		add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
	}
	for _, r := range table.R32 {
		add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
	}
	return newCharset(spans...)
}
