package jinja

import "slices"

// parser turns tokens straight into the functions that render them.
type parser struct {
	tokens      []token
	line, depth int
	names       map[string]bool // of the variables that are read
}

func (p *parser) peek(ahead int) token {
	if ahead < len(p.tokens) {
		return p.tokens[ahead]
	}
	return token{text: "the end", line: p.line}
}

func (p *parser) take() token {
	t := p.peek(0)
	p.tokens, p.line = p.tokens[min(1, len(p.tokens)):], t.line
	return t
}

func (p *parser) at(words ...string) bool {
	t := p.peek(0)
	return t.kind == word && slices.Contains(words, t.text)
}

func (p *parser) accept(text string) bool {
	found := p.at(text)
	if found {
		p.take()
	}
	return found
}

func (p *parser) expect(text string) {
	if !p.accept(text) {
		fail("expected %s, not %.40s", text, p.take().text)
	}
}

func (p *parser) atName() bool { return p.peek(0).kind == word && isLetter(p.peek(0).text[0]) }

func (p *parser) name() string {
	if !p.atName() {
		fail("expected a name, not %.40s", p.take().text)
	}
	return p.take().text
}

// list reads items between commas, up to and including closing.
func (p *parser) list(closing string, item func()) {
	for !p.accept(closing) {
		if item(); !p.at(closing) {
			p.expect(",")
		}
	}
}

func (p *parser) nest() (leave func()) {
	if p.depth++; p.depth > maxDepth {
		fail("it is nested more than %d deep", maxDepth)
	}
	return func() { p.depth-- }
}
