// Package grammar holds a model's answer to a JSON schema, token by token.
//
// A Term is a set of texts. Its derivative by a byte is the set of what may follow that
// byte, so matching is taking derivatives, and remembering them builds an automaton on demand.
package grammar

import (
	"cmp"
	"encoding/binary"
	"errors"
	"slices"
)

const (
	// Past forgetAfter, what was remembered is dropped between tokens.
	forgetAfter = 1 << 16
	// One token, or compiling all of a request's schemas, may take no more than this.
	// Work stands for memory, and steps of a few nanoseconds each for time.
	maxWork  = 1 << 19
	maxSteps = 1 << 26
	// A grammar with more work than this takes about a megabyte.
	largeWork = 1 << 12

	tableCost = 16 // against a term's 1

	// Costs in steps.
	lookupSteps = 16 // of a key in a map
	optionSteps = 8  // of a choice, which is sorted

	unbounded = -1
)

// ErrTooComplex means that a schema leaves too many readings of one text open.
var ErrTooComplex = errors.New("the schema is too complex to follow: simplify it, above all its anyOf and its patterns")

type kind uint8

const (
	finished kind = iota
	text
	sequence
	choice
	repetition
	reference
	character
	number
)

// Term is a set of texts. Nil is the empty set.
type Term struct {
	shape
	id       int
	complete bool // holds the empty text
	deriving bool
	choices  []*Term
	next     *[256]*Term
}

// shape is what makes two terms the same.
type shape struct {
	kind     kind
	text     string
	a, b     *Term
	min, max int
	class    *[]rune
	bounds   *bounds
}

type step struct {
	from *Term
	by   byte
}

// Grammar makes terms, and belongs to one goroutine.
type Grammar struct {
	terms    map[shape]*Term
	derived  map[step]*Term
	tabled   []*Term
	made     int
	work     int
	steps    int
	empty    *Term
	json     *jsonTerms
	patterns map[string]*Term
}

// New returns a grammar with no terms yet.
func New() *Grammar {
	return &Grammar{terms: map[shape]*Term{}, derived: map[step]*Term{}, patterns: map[string]*Term{}, empty: &Term{complete: true}}
}

// exhausted reports that results can no longer be trusted, since the work was cut short.
func (g *Grammar) exhausted() bool { return g.work > maxWork || g.steps > maxSteps }

// Large reports, before the first Settle, whether the schemas compiled so far take much memory.
func (g *Grammar) Large() bool { return g.work > largeWork }

func (g *Grammar) intern(s shape, complete bool) *Term {
	g.steps += lookupSteps + len(s.text)/16
	t := g.terms[s]
	if t == nil {
		g.made, g.work = g.made+1, g.work+1
		t = &Term{shape: s, id: g.made, complete: complete}
		g.terms[s] = t
	}
	return t
}

// Text is exactly that text.
func (g *Grammar) Text(s string) *Term {
	if s == "" {
		return g.empty
	}
	return g.intern(shape{kind: text, text: s}, false)
}

// Sequence is one part after another.
func (g *Grammar) Sequence(parts ...*Term) *Term {
	rest := g.empty
	for _, part := range slices.Backward(parts) {
		switch {
		case part == nil:
			return nil
		case rest == g.empty:
			rest = part
		case part != g.empty:
			rest = g.intern(shape{kind: sequence, a: part, b: rest}, part.complete && rest.complete)
		}
	}
	return rest
}

// Choice is any one of them.
func (g *Grammar) Choice(options ...*Term) *Term {
	var flat []*Term
	for _, option := range options {
		if g.exhausted() {
			return nil
		}
		if option != nil && option.kind == choice {
			g.steps += optionSteps * len(option.choices)
			flat = append(flat, option.choices...)
		} else if option != nil {
			g.steps += optionSteps
			flat = append(flat, option)
		}
	}
	slices.SortFunc(flat, func(a, b *Term) int { return cmp.Compare(a.id, b.id) })
	switch flat = slices.Compact(flat); len(flat) {
	case 0:
		return nil
	case 1:
		return flat[0]
	}
	var key []byte
	for _, option := range flat {
		key = binary.AppendUvarint(key, uint64(option.id))
	}
	g.work += len(flat) / 8
	t := g.intern(shape{kind: choice, text: string(key)}, slices.ContainsFunc(flat, (*Term).Complete))
	t.choices = flat
	return t
}

// Repeat is from least to most of a term. A negative most means any number.
func (g *Grammar) Repeat(t *Term, least, most int) *Term {
	switch {
	case most >= 0 && least > most || t == nil && least > 0:
		return nil
	case most == 0 || t == nil || t == g.empty:
		return g.empty
	}
	return g.intern(shape{kind: repetition, a: t, min: least, max: max(most, unbounded)}, least == 0 || t.complete)
}

func (g *Grammar) optional(t *Term) *Term { return g.Choice(t, g.empty) }

// forward stands for a term, set later in its field a, that never holds the empty text.
func (g *Grammar) forward() *Term {
	g.made++
	return &Term{shape: shape{kind: reference}, id: g.made}
}

// Complete says whether the text may end here.
func (t *Term) Complete() bool { return t != nil && t.complete }

// Finished says whether the text must end here.
func (t *Term) Finished() bool { return t != nil && t.kind == finished }

func (g *Grammar) derive(t *Term, b byte) *Term {
	g.steps++
	if t == nil || g.exhausted() {
		return nil
	}
	switch t.kind {
	case text:
		if t.text[0] == b {
			return g.Text(t.text[1:])
		}
	case sequence:
		within := g.Sequence(g.derive(t.a, b), t.b)
		if t.a.complete {
			return g.Choice(within, g.derive(t.b, b))
		}
		return within
	case repetition:
		if within := g.derive(t.a, b); within != nil {
			return g.Sequence(within, g.Repeat(t.a, max(t.min-1, 0), t.max-1))
		}
	case choice, reference:
		return g.deriveOnce(t, b)
	case character:
		return g.deriveCharacter(t, b)
	case number:
		return g.deriveNumber(t, b)
	}
	return nil
}

// deriveOnce is for the terms that many paths share. A reference that leads back to itself adds nothing.
func (g *Grammar) deriveOnce(t *Term, b byte) *Term {
	g.steps += lookupSteps
	rest, known := g.derived[step{t, b}]
	if known || t.deriving {
		return rest
	}
	t.deriving = true
	rests := []*Term{g.derive(t.a, b)}
	for _, option := range t.choices {
		if rest := g.derive(option, b); rest != nil {
			rests = append(rests, rest)
		}
	}
	rest, t.deriving = g.Choice(rests...), false
	g.derived[step{t, b}] = rest
	g.work++
	return rest
}

// rejected marks a table's entry as known to be nil.
var rejected = &Term{}

func (g *Grammar) follow(t *Term, b byte) *Term {
	if t.next == nil {
		t.next, g.tabled, g.work = new([256]*Term), append(g.tabled, t), g.work+tableCost
	}
	if t.next[b] == nil {
		t.next[b] = cmp.Or(g.derive(t, b), rejected)
	}
	if t.next[b] == rejected {
		return nil
	}
	return t.next[b]
}

// After is what may follow that text, or nil if t cannot start with it.
func (g *Grammar) After(t *Term, s string) *Term {
	for i := 0; i < len(s) && t != nil; i++ {
		t = g.follow(t, s[i])
	}
	return t
}

// Settle must follow each token. It bounds memory, and reports whether the answers since the last call were cut short.
func (g *Grammar) Settle() error {
	if g.exhausted() {
		return ErrTooComplex
	}
	g.steps = 0
	if g.work > forgetAfter {
		for _, t := range g.tabled {
			t.next = nil
		}
		g.terms, g.derived, g.tabled, g.work = map[shape]*Term{}, map[step]*Term{}, nil, 0
	}
	return nil
}

// Vocabulary is a tokenizer's.
type Vocabulary interface {
	Sorted() []int32
	Piece(id int32) string
}

// Allowed calls allow with every token that t can start with. Tokens
// in order share their beginnings, which are followed only once.
func (g *Grammar) Allowed(t *Term, v Vocabulary, allow func(id int32)) {
	path, previous := []*Term{t}, ""
	for _, id := range v.Sorted() {
		piece, shared := v.Piece(id), 0
		for shared < len(path)-1 && shared < len(piece) && piece[shared] == previous[shared] {
			shared++
		}
		for path, previous = path[:shared+1], piece; len(path) <= len(piece) && path[len(path)-1] != nil; {
			path = append(path, g.follow(path[len(path)-1], piece[len(path)-1]))
		}
		if path[len(path)-1] != nil {
			allow(id)
		}
	}
}
