package grammar

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	maxPatternBytes = 16 << 10
	maxPatternDepth = 100
	maxRepetitions  = 10000
)

// A fragment of a pattern is an expression, once it is given what follows it.
type fragment func(next *expression) *expression

// patternParser reads ECMA-262's regular expressions, as with the flag u. Go's own package
// has no look-ahead, which zod and pydantic write, and gives \s and the dot other meanings.
type patternParser struct {
	*expressions
	where *part
	rest  string
	depth int
}

// pattern is the strings that hold a match, anywhere in them.
func (c *compiler) pattern(where *part, source string) *automaton {
	c.spend(lookupSteps + len(source)/16)
	if c.patterns[source] != nil {
		return c.patterns[source]
	}
	if len(source) > maxPatternBytes {
		where.refuse("the pattern is longer than the limit of %d KiB: shorten it, or list the values in enum", maxPatternBytes>>10)
	}
	p := &patternParser{expressions: newExpressions(c), where: where, rest: source}
	c.inPattern = where
	match := p.whole()(p.always)
	c.patterns[source] = p.automaton(p.star(p.oneOf(everyCharacter), match))
	c.inPattern = nil
	return c.patterns[source]
}

func (p *patternParser) fail(problem string) {
	if p.rest == "" {
		p.where.refuse("the pattern %s, at its end", problem)
	}
	p.where.refuse("the pattern %s, before %.20q", problem, p.rest)
}

func (p *patternParser) take(prefix string) bool {
	rest, found := strings.CutPrefix(p.rest, prefix)
	p.rest = rest
	return found
}

func (p *patternParser) nextRune() rune {
	if p.rest == "" {
		p.fail("is cut short")
	}
	r, size := utf8.DecodeRuneInString(p.rest)
	p.rest = p.rest[size:]
	return r
}

func (p *patternParser) whole() fragment {
	f := p.alternatives()
	if p.rest != "" {
		p.fail("closes a group that is not open")
	}
	return f
}

func (p *patternParser) alternatives() fragment {
	options := []fragment{p.sequence()}
	for p.take("|") {
		options = append(options, p.sequence())
	}
	return func(next *expression) *expression {
		var parts []*expression
		for _, option := range options {
			parts = append(parts, option(next))
		}
		return p.join(either, parts...)
	}
}

func (p *patternParser) sequence() fragment {
	var parts []fragment
	for p.rest != "" && p.rest[0] != '|' && p.rest[0] != ')' {
		parts = append(parts, p.repeated(p.atom()))
	}
	return func(next *expression) *expression {
		p.spend(len(parts))
		for _, part := range slices.Backward(parts) {
			next = part(next)
		}
		return next
	}
}

func (p *patternParser) repeated(body fragment) fragment {
	least, most, found := p.quantifier()
	if !found {
		return body
	}
	p.take("?") // a lazy quantifier matches the same strings
	return func(next *expression) *expression {
		rest := next
		if most == unbounded {
			rest = p.star(body, next)
		}
		for range most - least {
			rest = p.join(either, next, body(rest))
		}
		for range least {
			rest = body(rest)
		}
		return rest
	}
}

func (p *patternParser) quantifier() (least, most int, found bool) {
	switch {
	case p.take("*"):
		return 0, unbounded, true
	case p.take("+"):
		return 1, unbounded, true
	case p.take("?"):
		return 0, 1, true
	case !strings.HasPrefix(p.rest, "{"):
		return 0, 0, false
	}
	after := strings.TrimLeft(p.rest[1:], "0123456789,")
	counts := p.rest[1 : len(p.rest)-len(after)]
	if counts == "" || !strings.HasPrefix(after, "}") { // a brace that stands for itself
		return 0, 0, false
	}
	first, second, isRange := strings.Cut(counts, ",")
	least = p.repetitions(first)
	most = least
	if isRange && second == "" {
		most = unbounded
	} else if isRange {
		most = p.repetitions(second)
	}
	if most != unbounded && most < least {
		p.fail("has counts that are out of order")
	}
	p.rest = after[1:]
	return least, most, true
}

func (p *patternParser) repetitions(digits string) int {
	count, err := strconv.Atoi(digits)
	if err != nil || count > maxRepetitions {
		p.fail("needs a count from 0 to " + strconv.Itoa(maxRepetitions))
	}
	return count
}

func (p *patternParser) atom() fragment {
	if _, _, found := p.quantifier(); found {
		p.fail("has nothing to repeat")
	}
	switch {
	case p.take("^"):
		return p.assert(p.make(atStart, 0))
	case p.take("$"):
		return p.assert(p.make(atEnd, 0))
	case p.take(`\b`):
		return p.assert(p.wordBoundary())
	case p.take(`\B`):
		return p.assert(p.not(p.wordBoundary()))
	case p.take("("):
		return p.group()
	case p.take("["):
		return p.oneOf(p.class())
	case p.take("."):
		return p.oneOf(lineEnds.complement())
	}
	spans, _ := p.characters()
	return p.oneOf(newCharset(spans...))
}

func (p *patternParser) oneOf(set charset) fragment {
	number := p.setNumber(set)
	return func(next *expression) *expression { return p.make(consume, number, next) }
}

func (p *patternParser) assert(condition *expression) fragment {
	return func(next *expression) *expression { return p.join(both, condition, next) }
}

func (p *patternParser) wordBoundary() *expression {
	behind := p.make(afterWord, 0)
	ahead := p.oneOf(wordCharacters)(p.always)
	return p.join(either, p.join(both, behind, p.not(ahead)), p.join(both, p.not(behind), ahead))
}

func (p *patternParser) group() fragment {
	switch {
	case p.take("?="):
		return p.assert(p.groupBody()(p.always))
	case p.take("?!"):
		return p.assert(p.not(p.groupBody()(p.always)))
	case p.take("?<=") || p.take("?<!"):
		p.fail("has a look-behind, which edged cannot enforce")
	case p.take("?<") || p.take("?P<"):
		_, p.rest, _ = strings.Cut(p.rest, ">")
	case p.take("?:"):
	case p.take("?"):
		p.fail("has flags or a kind of group that edged cannot enforce (for (?i), list both cases, as in [aA])")
	}
	return p.groupBody()
}

func (p *patternParser) groupBody() fragment {
	p.depth++
	if p.depth > maxPatternDepth {
		p.fail("is nested more than " + strconv.Itoa(maxPatternDepth) + " deep")
	}
	body := p.alternatives()
	if !p.take(")") {
		p.fail("leaves a group open")
	}
	p.depth--
	return body
}
