// Package grammar holds a model's answer to a JSON schema, token by token.
//
// A Term is a set of texts. Its derivative by a byte is the set of what may follow that
// byte, so matching is taking derivatives, and remembering them builds an automaton on demand.
//
// A schema is read into nodes (schema.go), which expand into rules for each JSON type (sets.go).
// Rules that nothing satisfies are dropped (solve.go), and the rest become terms as the text reaches them.
// So every term but nil can be finished: no text that is allowed is a dead end.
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

	workBytes = 128 // of memory, for each unit of work
	tableCost = 16  // against a term's 1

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
	lazy    // a state that stands for another term, which is made when it is needed
	scanner // a state that reads bytes itself
	capture // a, and then what its text decides
	unknown // see Grammar.undecided
)

// A lazyState is comparable, and never stands for nil or for a term that holds the empty text.
type lazyState interface {
	expand(g *Grammar) *Term
}

// A scannerState is comparable.
type scannerState interface {
	scan(g *Grammar, b byte) *Term
}

// Term is a set of texts. Nil is the empty set.
type Term struct {
	shape
	id       int
	complete bool // holds the empty text
	captures bool // is in the middle of a capture
	choices  []*Term
	next     *[256]*Term
}

// shape is what makes two terms the same.
type shape struct {
	kind     kind
	text     string
	a, b     *Term
	min, max int
	state    any
}

type step struct {
	from *Term
	by   byte
}

// Grammar makes terms, and belongs to one goroutine.
type Grammar struct {
	terms    map[shape]*Term
	derived  map[step]*Term
	expanded map[*Term]*Term
	masks    map[maskKey]*mask
	tabled   []*Term
	made     int
	work     int
	steps    int
	steers   bool // see Steer
	empty    *Term
	// undecided stands for whatever follows a capture whose text was not kept.
	undecided *Term
	json      *jsonTerms
	patterns  map[string]*automaton
}

// New returns a grammar with no terms yet.
func New() *Grammar {
	return &Grammar{
		terms:     map[shape]*Term{},
		derived:   map[step]*Term{},
		expanded:  map[*Term]*Term{},
		masks:     map[maskKey]*mask{},
		patterns:  map[string]*automaton{},
		empty:     &Term{complete: true},
		undecided: &Term{shape: shape{kind: unknown}},
	}
}

// exhausted reports that results can no longer be trusted, since the work was cut short.
func (g *Grammar) exhausted() bool { return g.work > maxWork || g.steps > maxSteps }

// Large reports, before the first Settle, whether the schemas compiled so far take much memory.
func (g *Grammar) Large() bool { return g.work > largeWork }

func (g *Grammar) intern(s shape, complete bool) *Term {
	g.steps += lookupSteps + len(s.text)/16
	t := g.terms[s]
	if t == nil {
		g.made++
		g.work += 1 + len(s.text)/workBytes
		t = &Term{shape: s, id: g.made, complete: complete}
		t.captures = s.kind == capture || s.kind == sequence && s.a.captures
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
		case rest == g.empty || part == g.undecided:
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
		if option == g.undecided {
			return option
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
	t.captures = slices.ContainsFunc(flat, func(option *Term) bool { return option.captures })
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

func (g *Grammar) lazy(state lazyState) *Term {
	return g.intern(shape{kind: lazy, state: state}, false)
}

func (g *Grammar) scanner(state scannerState, complete bool) *Term {
	return g.intern(shape{kind: scanner, state: state}, complete)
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
	case choice:
		return g.deriveChoice(t, b)
	case lazy:
		return g.derive(g.expand(t), b)
	case scanner:
		return t.state.(scannerState).scan(g, b)
	case capture:
		return g.deriveCapture(t, b)
	case unknown:
		return t
	}
	return nil
}

func (g *Grammar) expand(t *Term) *Term {
	g.steps += lookupSteps
	expansion, known := g.expanded[t]
	if !known {
		expansion = t.state.(lazyState).expand(g)
		g.expanded[t] = expansion
	}
	return expansion
}

// deriveChoice remembers its results, since many paths may share one choice.
func (g *Grammar) deriveChoice(t *Term, b byte) *Term {
	g.steps += lookupSteps
	rest, known := g.derived[step{t, b}]
	if known {
		return rest
	}
	var rests []*Term
	for _, option := range t.choices {
		if rest := g.derive(option, b); rest != nil {
			rests = append(rests, rest)
		}
	}
	rest = g.Choice(rests...)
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
		g.forget()
	}
	return nil
}

// Steer is for a model whose own choice has broken the schema, and which therefore does not know it. From here on, an
// object has only the keys that its schema lists, unless that invites others, and a plain character that is demanded
// cannot be spelt as an escape. Left those ways out, such a model takes them and writes for ever.
func (g *Grammar) Steer() {
	if !g.steers && !g.exhausted() {
		g.steers = true
		g.forget()
	}
}

func (g *Grammar) forget() {
	for _, t := range g.tabled {
		t.next = nil
	}
	g.terms = map[shape]*Term{}
	g.derived = map[step]*Term{}
	g.expanded = map[*Term]*Term{}
	g.masks = map[maskKey]*mask{}
	g.tabled = nil
	g.work = 0
}
