package grammar

import (
	"cmp"
	"encoding/binary"
	"slices"
)

type operator uint8

const (
	never operator = iota
	always
	atEnd
	atStart
	afterWord
	consume // a character of a set, and then its one part
	either
	both
	negated
	loop // its one part, which leads back to it
)

// expression is a condition on the rest of a string, from some position to its end.
// A look-ahead is then only one more condition on the same rest.
type expression struct {
	id       int
	operator operator
	set      int // an index into expressions.sets
	parts    []*expression
}

// position is what an expression can know of the text before it.
type position uint8

const (
	startOfText position = iota
	behindWord
	behindOther
)

type placed struct {
	*expression
	position
}

// expressions makes those of one pattern, each only once.
type expressions struct {
	*compiler
	known         map[string]*expression
	sets          []charset
	setNumbers    map[packedCharset]int
	resolved      map[placed]*expression
	entered       map[*expression]bool // the loops that are being resolved
	cuts          int                  // how often one of them was met again
	count         int
	never, always *expression
}

func newExpressions(c *compiler) *expressions {
	x := &expressions{
		compiler:   c,
		known:      map[string]*expression{},
		setNumbers: map[packedCharset]int{},
		resolved:   map[placed]*expression{},
		entered:    map[*expression]bool{},
	}
	x.never = x.make(never, 0)
	x.always = x.make(always, 0)
	return x
}

func (x *expressions) make(op operator, set int, parts ...*expression) *expression {
	x.spend(2*lookupSteps + optionSteps*len(parts))
	key := binary.AppendUvarint([]byte{byte(op)}, uint64(set))
	for _, part := range parts {
		key = binary.AppendUvarint(key, uint64(part.id))
	}
	e := x.known[string(key)]
	if e == nil {
		x.count++
		x.work += 1 + len(parts)/8
		e = &expression{x.count, op, set, parts}
		x.known[string(key)] = e
	}
	return e
}

func (x *expressions) setNumber(set charset) int {
	x.spend(lookupSteps + len(set))
	key := set.packed()
	number, known := x.setNumbers[key]
	if !known {
		number = len(x.sets)
		x.setNumbers[key] = number
		x.sets = append(x.sets, set)
	}
	return number
}

// join is either or both of the parts.
func (x *expressions) join(op operator, parts ...*expression) *expression {
	x.spend(optionSteps + len(parts))
	neutral, decisive := x.never, x.always
	if op == both {
		neutral, decisive = x.always, x.never
	}
	var flat []*expression
	for _, part := range parts {
		switch {
		case part == decisive:
			return part
		case part.operator == op:
			flat = append(flat, part.parts...)
		case part != neutral:
			flat = append(flat, part)
		}
	}
	x.spend(optionSteps * len(flat))
	slices.SortFunc(flat, func(a, b *expression) int { return cmp.Compare(a.id, b.id) })
	flat = slices.Compact(flat)
	switch len(flat) {
	case 0:
		return neutral
	case 1:
		return flat[0]
	}
	return x.make(op, 0, flat...)
}

func (x *expressions) not(e *expression) *expression {
	switch e.operator {
	case never:
		return x.always
	case always:
		return x.never
	case negated:
		return e.parts[0]
	}
	return x.make(negated, 0, e)
}

func (x *expressions) truth(holds bool) *expression {
	if holds {
		return x.always
	}
	return x.never
}

// star is any number of body, and then next.
func (x *expressions) star(body fragment, next *expression) *expression {
	x.count++
	again := &expression{id: x.count, operator: loop}
	again.parts = []*expression{x.join(either, next, body(again))}
	return again
}

// rebuild changes the parts of an either, a both or a negation.
func (x *expressions) rebuild(e *expression, change func(*expression) *expression) *expression {
	if e.operator == negated {
		return x.not(change(e.parts[0]))
	}
	parts := make([]*expression, len(e.parts))
	for i, part := range e.parts {
		parts[i] = change(part)
	}
	return x.join(e.operator, parts...)
}

// resolve settles all that can be settled before the next character: anchors, and the ways into loops.
func (x *expressions) resolve(e *expression, at position) *expression {
	switch e.operator {
	case never, always, atEnd, consume:
		return e
	case atStart:
		return x.truth(at == startOfText)
	case afterWord:
		return x.truth(at == behindWord)
	}
	x.spend(lookupSteps)
	if known := x.resolved[placed{e, at}]; known != nil {
		return known
	}
	if x.entered[e] { // a round that consumes nothing adds nothing
		x.cuts++
		return x.never
	}
	cuts := x.cuts
	var result *expression
	if e.operator == loop {
		x.entered[e] = true
		result = x.resolve(e.parts[0], at)
		delete(x.entered, e)
	} else {
		result = x.rebuild(e, func(part *expression) *expression { return x.resolve(part, at) })
	}
	// A result that was cut short holds only inside the loop that is being resolved.
	if x.cuts == cuts || len(x.entered) == 0 {
		x.resolved[placed{e, at}] = result
	}
	return result
}

// step is what a resolved expression asks of the text after r.
func (x *expressions) step(e *expression, r rune) *expression {
	x.steps += 2
	switch e.operator {
	case always:
		return e
	case either, both, negated:
		return x.rebuild(e, func(part *expression) *expression { return x.step(part, r) })
	}
	if e.operator != consume || !x.sets[e.set].contains(r) {
		return x.never
	}
	if wordCharacters.contains(r) {
		return x.resolve(e.parts[0], behindWord)
	}
	return x.resolve(e.parts[0], behindOther)
}

// mayEnd reports whether a resolved expression holds at the end of the text.
func (x *expressions) mayEnd(e *expression) bool {
	x.spend(1)
	switch e.operator {
	case either:
		return slices.ContainsFunc(e.parts, x.mayEnd)
	case both:
		return !slices.ContainsFunc(e.parts, func(part *expression) bool { return !x.mayEnd(part) })
	case negated:
		return !x.mayEnd(e.parts[0])
	}
	return e.operator == always || e.operator == atEnd
}

// alphabet cuts all characters into spans. Those that no set tells apart are of one class, and samples has a character of each.
func (x *expressions) alphabet() (spans []edge, samples []rune) {
	x.setNumber(wordCharacters)
	x.setNumber(everyCharacter)
	var cuts []rune
	for _, set := range x.sets {
		x.spend(2 * optionSteps * len(set))
		for _, s := range set {
			cuts = append(cuts, s.first, s.last+1)
		}
	}
	slices.Sort(cuts)
	cuts = slices.Compact(cuts)
	classes := map[string]int32{}
	for i, first := range cuts[:len(cuts)-1] {
		if !everyCharacter.contains(first) {
			continue
		}
		x.spend(lookupSteps + 4*len(x.sets))
		var members []byte
		for number, set := range x.sets {
			if set.contains(first) {
				members = binary.AppendUvarint(members, uint64(number))
			}
		}
		class, known := classes[string(members)]
		if !known {
			class = int32(len(samples))
			classes[string(members)] = class
			samples = append(samples, first)
		}
		spans = append(spans, edge{span{first, cuts[i+1] - 1}, class})
	}
	return spans, samples
}

// automaton is the strings of which e holds.
func (x *expressions) automaton(e *expression) *automaton {
	spans, samples := x.alphabet()
	targets := make([]*expression, len(samples))
	return explore(x.compiler, x.resolve(e, startOfText), func(from *expression, add func(span, *expression)) bool {
		for class, sample := range samples {
			targets[class] = x.step(from, sample)
		}
		x.steps += len(spans)
		for _, s := range spans {
			if targets[s.to] != x.never {
				add(s.span, targets[s.to])
			}
		}
		return x.mayEnd(from)
	})
}
