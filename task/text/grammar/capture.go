package grammar

// A continuation is comparable, and says what follows a text. That is never nil, and never holds the empty text.
type continuation interface {
	after(g *Grammar, text string) *Term
}

// capture is a text of inner, and then what next makes of that text: a key decides its value, and bars itself from then on.
// Whatever the text, what follows must start as a text of ahead does, which ends with g.undecided.
func (g *Grammar) capture(inner, ahead *Term, next continuation) *Term {
	if inner == nil {
		return nil
	}
	return g.intern(shape{kind: capture, a: inner, b: ahead, state: next}, false)
}

// captured is what follows a capture that has ended.
type captured struct {
	next continuation
	text string
}

func (c captured) expand(g *Grammar) *Term { return c.next.after(g, c.text) }

func (g *Grammar) deriveCapture(t *Term, b byte) *Term {
	var within, beyond *Term
	if inner := g.derive(t.a, b); inner != nil {
		longer := t.shape
		longer.a = inner
		longer.text += string([]byte{b})
		within = g.intern(longer, false)
	}
	if t.a.complete && g.derive(t.b, b) != nil {
		beyond = g.derive(g.lazy(captured{t.state.(continuation), t.text}), b)
	}
	return g.Choice(within, beyond)
}

// withoutCaptures allows what t does until a capture's text matters, and is g.undecided from there.
// Inside a capture every token would lead to a term of its own, which is too slow for a whole vocabulary.
func (g *Grammar) withoutCaptures(t *Term, done map[*Term]*Term) *Term {
	if !t.captures {
		return t
	}
	result, known := done[t]
	if known {
		return result
	}
	switch t.kind {
	case capture:
		result = g.Sequence(t.a, t.b)
	case sequence:
		result = g.Sequence(g.withoutCaptures(t.a, done), t.b)
	default:
		var options []*Term
		for _, option := range t.choices {
			options = append(options, g.withoutCaptures(option, done))
		}
		result = g.Choice(options...)
	}
	done[t] = result
	return result
}
