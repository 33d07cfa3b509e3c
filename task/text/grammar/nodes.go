package grammar

import (
	"cmp"
	"encoding/binary"
	"slices"
)

type nodeKind uint8

const (
	leaf nodeKind = iota
	allOf
	anyOf
	oneOf
	negation
	conjunction // like allOf, but made by compiler.both
)

// node is a condition on a value. Rules refer to nodes for their items and members, so a schema can be recursive.
type node struct {
	id     int
	kind   nodeKind
	parts  []*node
	values *set  // of a leaf
	where  *part // the schema that the node is, or the keyword that made a leaf

	// siblings, of a oneOf, are the conditions that always hold beside it.
	siblings []*node
	opposite *node
	// exact is the node's values. outline may hold more, since it reads oneOf as anyOf.
	exact, outline       *set
	expanding, outlining bool
	// satisfiable is set by solve.
	satisfiable bool
}

func (c *compiler) node(kind nodeKind, parts ...*node) *node {
	c.nodes++
	c.work += 1 + len(parts)/8
	c.spend(lookupSteps + len(parts))
	return &node{id: c.nodes, kind: kind, parts: parts}
}

func (c *compiler) leaf(where *part, values set) *node {
	n := c.node(leaf)
	n.where = where
	n.values = &values
	return n
}

func (c *compiler) not(n *node) *node {
	if n.opposite == nil {
		n.opposite = c.node(negation, n)
		n.opposite.opposite = n
	}
	return n.opposite
}

// both gives one node for the same conditions in any order, so that combining recursive schemas comes to an end.
func (c *compiler) both(a, b *node) *node {
	switch {
	case a == b || b == c.anything || a == c.nothing:
		return a
	case a == c.anything || b == c.nothing:
		return b
	}
	var parts []*node
	for _, n := range []*node{a, b} {
		if n.kind == conjunction {
			parts = append(parts, n.parts...)
		} else {
			parts = append(parts, n)
		}
	}
	c.spend(lookupSteps + optionSteps*len(parts))
	slices.SortFunc(parts, func(a, b *node) int { return cmp.Compare(a.id, b.id) })
	parts = slices.Compact(parts)
	var key []byte
	for _, n := range parts {
		key = binary.AppendUvarint(key, uint64(n.id))
	}
	if c.conjunctions[string(key)] == nil {
		c.conjunctions[string(key)] = c.node(conjunction, parts...)
	}
	return c.conjunctions[string(key)]
}

// valuesOf works out the rules of a node, but not those of its items or members.
func (c *compiler) valuesOf(n *node, exact bool) *set {
	result, busy := &n.outline, &n.outlining
	if exact {
		result, busy = &n.exact, &n.expanding
	}
	if *result != nil {
		return *result
	}
	outer := c.current
	if n.kind == negation && n.parts[0].where != nil {
		c.current = n.parts[0].where
	} else if n.where != nil {
		c.current = n.where
	}
	if *busy {
		c.current.refuse("the schema refers to itself with no object or array in between, so no value satisfies it")
	}
	c.depth++
	if c.depth > maxNodeDepth {
		c.current.refuse("the schema is too large: $ref, allOf, anyOf, oneOf and not are nested more than %d deep", maxSchemaDepth)
	}
	*busy = true
	*result = c.evaluate(n, exact)
	*busy = false
	c.depth--
	c.current = outer
	return *result
}

func (c *compiler) evaluate(n *node, exact bool) *set {
	switch {
	case n.kind == leaf:
		return n.values
	case n.kind == negation:
		return c.evaluateOpposite(n.parts[0], exact)
	case n.kind == oneOf && exact:
		return c.valuesOfAny(c.exclusiveBranches(n), exact)
	case n.kind == oneOf || n.kind == anyOf:
		return c.valuesOfAny(n.parts, exact)
	}
	return c.valuesOfAll(n.parts, exact)
}

func (c *compiler) evaluateOpposite(n *node, exact bool) *set {
	if n.kind == leaf {
		return c.complement(n.values, inexact{n.where.refusal(
			"edged cannot enforce that a value breaks this keyword, as not, if and overlapping branches of oneOf need: " +
				"use anyOf, or tell the branches apart by a required const")})
	}
	var opposites []*node
	for _, part := range n.parts {
		opposites = append(opposites, c.not(part))
	}
	switch n.kind {
	case anyOf:
		return c.valuesOfAll(opposites, exact)
	case oneOf: // no branch holds, or two do
		ways := []*node{c.node(allOf, opposites...)}
		for i, a := range n.parts {
			for _, b := range n.parts[:i] {
				ways = append(ways, c.node(allOf, a, b))
			}
		}
		return c.valuesOfAny(ways, exact)
	}
	return c.valuesOfAny(opposites, exact)
}

func (c *compiler) valuesOfAny(nodes []*node, exact bool) *set {
	var sets []*set
	for _, n := range nodes {
		sets = append(sets, c.valuesOf(n, exact))
	}
	return c.union(sets)
}

func (c *compiler) valuesOfAll(nodes []*node, exact bool) *set {
	values := c.everything
	for _, n := range nodes {
		values = c.intersection(values, c.valuesOf(n, exact))
	}
	return values
}
