package grammar

import (
	"encoding/json"
	"slices"
)

// White space is bounded, or a model could write it for ever.
const (
	maxBlanks = 2
	maxIndent = 64
)

// jsonTerms are the parts of JSON that no schema changes.
type jsonTerms struct {
	space           *Term
	integer, number *Term
	// How the text goes on after a key and after an item, for Grammar.capture.
	afterKey, afterItem *Term
}

func (g *Grammar) basics() *jsonTerms {
	if g.json != nil {
		return g.json
	}
	blank := g.oneOf(" \t")
	newLine := g.Sequence(g.optional(g.Text("\r")), g.Text("\n"), g.Repeat(blank, 0, maxIndent))
	space := g.Sequence(g.Repeat(blank, 0, maxBlanks), g.optional(newLine))

	digit := g.oneOf("0123456789")
	digits := g.Choice(g.Text("0"), g.Sequence(g.oneOf("123456789"), g.Repeat(digit, 0, unbounded)))
	whole := g.Sequence(g.optional(g.Text("-")), digits)
	fraction := g.Sequence(g.Text("."), g.Repeat(digit, 1, unbounded))
	zeros := g.Sequence(g.Text("."), g.Repeat(g.Text("0"), 1, maxIntegerZeros))
	exponent := func(signs string) *Term {
		return g.optional(g.Sequence(g.oneOf("eE"), g.optional(g.oneOf(signs)), g.Repeat(digit, 1, maxExponentDigits)))
	}
	g.json = &jsonTerms{
		space:     space,
		integer:   g.Sequence(whole, g.optional(zeros), exponent("+")),
		number:    g.Sequence(whole, g.optional(fraction), exponent("+-")),
		afterKey:  g.Sequence(space, g.Text(":"), g.undecided),
		afterItem: g.Sequence(space, g.oneOf(",]"), g.undecided),
	}
	return g.json
}

// Space is the white space allowed between the parts of a value.
func (g *Grammar) Space() *Term { return g.basics().space }

// oneOf is any one of those ASCII characters.
func (g *Grammar) oneOf(characters string) *Term {
	var options []*Term
	for _, r := range characters {
		options = append(options, g.Text(string(r)))
	}
	return g.Choice(options...)
}

// valueStart is a whole value of a set that has been solved and is not empty.
type valueStart struct{ values *set }

func (g *Grammar) value(n *node) *Term {
	if !n.satisfiable {
		return nil
	}
	return g.lazy(valueStart{n.exact})
}

func (v valueStart) expand(g *Grammar) *Term {
	options := []*Term{g.scalar(v.values, usedValues{})}
	for _, rule := range v.values.arrays {
		if rule.satisfiable {
			options = append(options, g.Sequence(g.Text("["), g.json.space, g.lazy(arrayState{rule: rule})))
		}
	}
	for _, rule := range v.values.objects {
		if rule.satisfiable {
			options = append(options, g.Sequence(g.Text("{"), g.json.space, g.lazy(objectState{rule: rule})))
		}
	}
	return g.Choice(options...)
}

// scalar is any value of the set that is no array or object, and has not been used.
func (g *Grammar) scalar(values *set, used usedValues) *Term {
	options := []*Term{g.string(values.strings, used.strings), g.number(values.numbers, used.numbers)}
	for _, word := range []string{"null", "true", "false"} {
		if values.literals&^used.literals&literalOf(word) != 0 {
			options = append(options, g.Text(word))
		}
	}
	return g.Choice(options...)
}

// usedValues are the items so far of an array whose items must differ.
type usedValues struct {
	literals literals
	strings  *trie
	numbers  *[]decimal // in order
}

// with adds a scalar that the grammar has allowed.
func (u usedValues) with(text string) usedValues {
	switch {
	case text[0] == '"':
		u.strings = u.strings.with([]rune(unquote(text)))
	case literalOf(text) != 0:
		u.literals |= literalOf(text)
	default:
		var numbers []decimal
		if u.numbers != nil {
			numbers = slices.Clone(*u.numbers)
		}
		value, _ := parseDecimal(text) // the grammar's exponents are short
		place, _ := slices.BinarySearchFunc(numbers, value, decimal.compare)
		numbers = slices.Insert(numbers, place, value)
		u.numbers = &numbers
	}
	return u
}

func unquote(text string) string {
	var value string
	_ = json.Unmarshal([]byte(text), &value) // the grammar allows only valid strings
	return value
}
