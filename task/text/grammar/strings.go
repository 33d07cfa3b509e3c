package grammar

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"unicode/utf8"
)

// noLimit is the most of a count that has none.
const noLimit = math.MaxInt32

// counts are the lengths or sizes that a rule allows.
type counts struct{ least, most int }

var anyCount = counts{0, noLimit}

func (a counts) within(b counts) counts { return counts{max(a.least, b.least), min(a.most, b.most)} }

// others are all the counts that are not in a.
func (a counts) others() []counts {
	var rest []counts
	if a.least > 0 {
		rest = append(rest, counts{0, a.least - 1})
	}
	if a.most != noLimit {
		rest = append(rest, counts{a.most + 1, noLimit})
	}
	return rest
}

// next is the count after n. It stays the same once no bound can tell the difference, so that terms are met again.
func (a counts) next(n int) int {
	if a.most == noLimit && n >= a.least {
		return n
	}
	return n + 1
}

// stringRule is the strings of an automaton that have certain lengths. There is at least one.
type stringRule struct {
	*automaton
	counts
	// needed[k-1][state] is the fewest characters, and at least k, that lead from a state to the end of a string.
	needed [][]int32
	inexact
}

// newStringRule gives nil if no string is left.
func (c *compiler) newStringRule(a *automaton, length counts, why inexact) *stringRule {
	if a.empty() || length.least > length.most {
		return nil
	}
	rule := &stringRule{automaton: a, counts: length, inexact: why}
	for k := 0; k < length.least && a != everyString; k++ {
		c.work += 1 + 4*len(a.states)/workBytes
		row := make([]int32, len(a.states))
		for from, s := range a.states {
			c.steps += 1 + len(s.edges)
			fewest := noLimit
			for _, e := range s.edges {
				fewest = min(fewest, rule.fewest(e.to, k))
			}
			row[from] = int32(min(fewest, noLimit-1) + 1)
		}
		rule.needed = append(rule.needed, row)
		c.spend(1)
	}
	if !rule.canEnd(0, 0) {
		return nil
	}
	return rule
}

// fewest is the fewest characters, and at least so many, from a state to the end of a string. It is noLimit if there is no way.
func (r *stringRule) fewest(from int32, atLeast int) int {
	switch {
	case atLeast <= 0:
		return int(r.states[from].distance)
	case r.automaton == everyString:
		return atLeast
	}
	return int(r.needed[atLeast-1][from])
}

// canEnd reports whether a string of that length so far, in that state, can be finished.
func (r *stringRule) canEnd(from int32, length int) bool {
	more := r.fewest(from, r.least-length)
	return more != noLimit && more <= r.most-length
}

func (r *stringRule) allows(s string) bool {
	length := utf8.RuneCountInString(s)
	return r.least <= length && length <= r.most && r.matches(s)
}

func (c *compiler) bothStrings(a, b *stringRule) *stringRule {
	return c.newStringRule(c.common(a.automaton, b.automaton), a.within(b.counts), cmp.Or(a.inexact, b.inexact))
}

func (c *compiler) otherStrings(r *stringRule, _ inexact) []*stringRule {
	if r.refusal != nil {
		return []*stringRule{c.newStringRule(everyString, anyCount, r.inexact)}
	}
	others := []*stringRule{c.newStringRule(c.otherThan(r.automaton), anyCount, inexact{})}
	for _, length := range r.others() {
		others = append(others, c.newStringRule(everyString, length, inexact{}))
	}
	return others
}

// countStrings counts the different strings that the rules allow, up to enough.
func (c *compiler) countStrings(rules []*stringRule, enough int) int {
	if enough <= 1 {
		return min(len(rules), enough)
	}
	found := map[string]bool{}
	for _, rule := range rules {
		if rule.automaton == everyString && rule.most > 1 {
			return enough
		}
		c.collectStrings(rule, 0, nil, found, enough)
	}
	return len(found)
}

func (c *compiler) collectStrings(r *stringRule, at int32, prefix []rune, found map[string]bool, enough int) {
	c.work += 2
	c.spend(len(prefix) + optionSteps*len(r.states[at].edges))
	if r.states[at].distance == 0 && len(prefix) >= r.least && len(found) < enough {
		found[string(prefix)] = true
	}
	length := len(prefix) + 1
	// Taking the shortest ways first keeps the search out of endless ones.
	edges := slices.SortedFunc(slices.Values(r.states[at].edges), func(a, b edge) int {
		return cmp.Compare(r.fewest(a.to, r.least-length), r.fewest(b.to, r.least-length))
	})
	for _, e := range edges {
		for next := e.first; next <= e.last && len(found) < enough && r.canEnd(e.to, length); next++ {
			c.collectStrings(r, e.to, append(prefix, next), found, enough)
		}
	}
}

// string is any string of the rules that has not been used.
func (g *Grammar) string(rules []*stringRule, used *trie) *Term {
	var options []*Term
	for _, rule := range rules {
		options = append(options, stringState{rule: rule, used: used}.term(g))
	}
	return g.Sequence(g.Text(`"`), g.Choice(options...))
}

// stringState is the rest of a string, with its closing quote.
type stringState struct {
	rule   *stringRule
	at     int32
	length int
	used   *trie // the ways on that are barred
}

func (s stringState) term(g *Grammar) *Term {
	if !s.canEnd(g) {
		return nil
	}
	return g.lazy(s)
}

func (s stringState) mayEndHere() bool {
	return s.rule.states[s.at].distance == 0 && s.length >= s.rule.least && (s.used == nil || !s.used.ends)
}

func (s stringState) moved(to int32, used *trie) stringState {
	return stringState{s.rule, to, s.rule.counts.next(s.length), used}
}

func (s stringState) canEnd(g *Grammar) bool {
	if g.exhausted() || !s.rule.canEnd(s.at, s.length) {
		return false
	}
	if s.used == nil || s.mayEndHere() {
		return true
	}
	for _, e := range s.rule.states[s.at].edges {
		g.steps += optionSteps
		branches := s.used.between(e.span)
		if len(branches) <= int(e.last-e.first) && s.moved(e.to, nil).canEnd(g) {
			return true
		}
		for _, b := range branches {
			if s.moved(e.to, b.rest).canEnd(g) {
				return true
			}
		}
	}
	return false
}

func (s stringState) expand(g *Grammar) *Term {
	var options []*Term
	if s.mayEndHere() {
		options = append(options, g.Text(`"`))
	}
	unused := map[int32]charset{} // for each next state, the characters that no used string goes on with
	for _, e := range s.rule.states[s.at].edges {
		g.steps += optionSteps
		first := e.first
		for _, b := range s.used.between(e.span) {
			options = append(options, g.Sequence(g.character(charset{{b.character, b.character}}), s.moved(e.to, b.rest).term(g)))
			if first < b.character {
				unused[e.to] = append(unused[e.to], span{first, b.character - 1})
			}
			first = b.character + 1
		}
		if first <= e.last {
			unused[e.to] = append(unused[e.to], span{first, e.last})
		}
	}
	for _, to := range slices.Sorted(maps.Keys(unused)) {
		options = append(options, g.Sequence(g.character(unused[to]), s.moved(to, nil).term(g)))
	}
	return g.Choice(options...)
}
