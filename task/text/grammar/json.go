package grammar

import "unicode"

// jsonTerms are JSON's own parts. White space and digits are bounded, or a model could write them for ever.
type jsonTerms struct {
	space, comma, colon           *Term
	character, string             *Term
	integer, number, boolean, any *Term
}

func (g *Grammar) basics() *jsonTerms {
	if g.json != nil {
		return g.json
	}
	j := &jsonTerms{any: g.forward(), boolean: g.Choice(g.Text("true"), g.Text("false"))}
	g.json = j
	j.space = g.Choice(g.empty, g.Text(" "), g.Sequence(g.Text("\n"), g.Repeat(g.class(' ', ' ', '\t', '\t'), 0, 24)))
	j.comma, j.colon = g.Sequence(g.Text(","), j.space), g.Sequence(g.Text(":"), g.optional(g.Text(" ")))

	digit, hex := g.class('0', '9'), g.class('0', '9', 'a', 'f', 'A', 'F')
	notSurrogate := g.class('0', '9', 'a', 'c', 'e', 'f', 'A', 'C', 'E', 'F')
	j.character = g.Choice(g.inString(0, unicode.MaxRune), g.Text(`\/`), g.Sequence(g.Text(`\u`), notSurrogate, hex, hex, hex))
	j.string = g.quoted(g.Repeat(j.character, 0, unbounded))

	j.integer = g.Sequence(g.optional(g.Text("-")), g.Choice(g.Text("0"), g.Sequence(g.class('1', '9'), g.Repeat(digit, 0, 17))))
	j.number = g.Sequence(j.integer, g.optional(g.Sequence(g.Text("."), g.Repeat(digit, 1, 17))),
		g.optional(g.Sequence(g.class('e', 'e', 'E', 'E'), g.optional(g.class('+', '+', '-', '-')), g.Repeat(digit, 1, 2))))

	j.any.a = g.Choice(j.string, j.number, j.boolean, g.Text("null"),
		g.enclosed("[", g.several(j.any, 0, unbounded), "]"), g.enclosed("{", g.several(g.member(j.string, j.any), 0, unbounded), "}"))
	return j
}

// Space is the white space allowed between the parts of a value.
func (g *Grammar) Space() *Term { return g.basics().space }

func (g *Grammar) quoted(inside *Term) *Term { return g.Sequence(g.Text(`"`), inside, g.Text(`"`)) }

func (g *Grammar) member(key, value *Term) *Term { return g.Sequence(key, g.json.colon, value) }

func (g *Grammar) enclosed(opening string, inside *Term, closing string) *Term {
	return g.Sequence(g.Text(opening), g.json.space, inside, g.json.space, g.Text(closing))
}

// several is items between commas.
func (g *Grammar) several(item *Term, least, most int) *Term {
	var some *Term
	if most != 0 {
		some = g.Sequence(item, g.Repeat(g.Sequence(g.json.comma, item), max(least-1, 0), most-1))
	}
	if least == 0 {
		return g.optional(some)
	}
	return some
}
