package grammar

import "cmp"

// arrayRule is arrays with certain leading items, and others after them.
type arrayRule struct {
	counts
	leading []*node
	rest    *node
	unique  *part // the keyword, if the items must differ
	inexact

	// satisfiable is set by solve.
	satisfiable bool
}

func (c *compiler) anyArray() *arrayRule { return &arrayRule{counts: anyCount, rest: c.anything} }

func (r *arrayRule) item(index int) *node {
	if index < len(r.leading) {
		return r.leading[index]
	}
	return r.rest
}

// items lists the nodes that an item may have to satisfy.
func (r *arrayRule) items() []*node {
	var nodes []*node
	for i := range min(r.most, len(r.leading)+1) {
		nodes = append(nodes, r.item(i))
	}
	return nodes
}

func (c *compiler) bothArrays(a, b *arrayRule) *arrayRule {
	r := &arrayRule{
		counts:  a.within(b.counts),
		rest:    c.both(a.rest, b.rest),
		unique:  cmp.Or(a.unique, b.unique),
		inexact: cmp.Or(a.inexact, b.inexact),
	}
	if r.least > r.most {
		return nil
	}
	for i := range max(len(a.leading), len(b.leading)) {
		c.spend(optionSteps)
		r.leading = append(r.leading, c.both(a.item(i), b.item(i)))
	}
	c.work += 8 * len(r.leading) / workBytes
	return r
}

func (c *compiler) otherArrays(r *arrayRule, why inexact) []*arrayRule {
	var others []*arrayRule
	add := func(size counts) *arrayRule {
		other := c.anyArray()
		other.counts = size
		others = append(others, other)
		return other
	}
	for _, size := range r.others() {
		add(size)
	}
	for i, item := range r.leading {
		if item == c.anything {
			continue
		}
		c.work += 8 * i / workBytes
		c.spend(i)
		other := add(counts{i + 1, noLimit})
		for range i {
			other.leading = append(other.leading, c.anything)
		}
		other.leading = append(other.leading, c.not(item))
	}
	if r.rest == c.nothing {
		add(counts{len(r.leading) + 1, noLimit})
	} else if r.rest != c.anything {
		add(counts{len(r.leading) + 1, noLimit}).inexact = why
	}
	if r.unique != nil {
		add(counts{2, noLimit}).inexact = why
	}
	return others
}

// capacity is the most items that can be given, as far as is known, were they free to repeat.
func (r *arrayRule) capacity() int {
	for i, item := range r.items() {
		if !item.satisfiable {
			return i
		}
	}
	return r.most
}

// mustCompare reports whether uniqueItems makes a difference.
func (r *arrayRule) mustCompare() bool { return r.unique != nil && r.capacity() > 1 }

// canCompare reports whether items that must differ are all scalars of one schema.
func (r *arrayRule) canCompare() bool { return len(r.leading) == 0 && !r.rest.exact.hasContainers() }

func (c *compiler) arraySatisfiable(r *arrayRule) bool {
	c.spend(optionSteps * (1 + len(r.leading)))
	if r.capacity() < r.least {
		return false
	}
	return !r.mustCompare() || !r.canCompare() || c.countScalars(r.rest.exact, r.least) == r.least
}

// arrayState is the rest of an array, after its bracket or an item and then white space.
type arrayState struct {
	rule    *arrayRule
	started bool
	count   int
	used    usedValues
}

func (s arrayState) expand(g *Grammar) *Term {
	var end, item *Term
	if s.count >= s.rule.least {
		end = g.Text("]")
	}
	switch {
	case s.count == s.rule.most:
	case s.rule.mustCompare():
		item = g.capture(g.scalar(s.rule.rest.exact, s.used), g.json.afterItem, s)
	default:
		item = g.Sequence(g.value(s.rule.item(s.count)), s.next(g))
	}
	if s.started {
		item = g.Sequence(g.Text(","), g.json.space, item)
	}
	return g.Choice(end, item)
}

func (s arrayState) after(g *Grammar, item string) *Term {
	g.work += len(item) + len(listOf(s.used.numbers))/8
	s.used = s.used.with(item)
	return s.next(g)
}

// next is what follows one more item.
func (s arrayState) next(g *Grammar) *Term {
	s.started = true
	s.count = counts{max(s.rule.least, len(s.rule.leading)), s.rule.most}.next(s.count)
	return g.Sequence(g.json.space, g.lazy(s))
}
