package grammar

import (
	"cmp"
	"maps"
	"slices"
)

// objectRule is objects whose members, in any order, have certain keys and values. No key comes twice.
type objectRule struct {
	counts
	named    map[string]*node
	unnamed  []keyGroup // every other key is in exactly one
	keys     *node      // that every key satisfies
	required map[string]bool
	invites  bool // the schema has additionalProperties, if only to allow them
	inexact

	// The fields below are set by solve.
	satisfiable  bool
	allowedKeys  []*stringRule
	requiredKeys []*stringRule
	listedKeys   []*stringRule // nil if the schema lists none, or speaks of others
}

// keyGroup is keys whose values have one schema.
type keyGroup struct {
	keys  *automaton
	value *node
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func (c *compiler) anyObject() *objectRule {
	return &objectRule{
		counts:   anyCount,
		named:    map[string]*node{},
		unnamed:  []keyGroup{{everyString, c.anything}},
		keys:     c.anything,
		required: map[string]bool{},
	}
}

func (r *objectRule) valueOf(key string) *node {
	if value := r.named[key]; value != nil {
		return value
	}
	last := len(r.unnamed) - 1
	for _, group := range r.unnamed[:last] {
		if group.keys.matches(key) {
			return group.value
		}
	}
	return r.unnamed[last].value
}

// members lists the nodes that a member's value may have to satisfy.
func (r *objectRule) members() []*node {
	var nodes []*node
	for _, name := range sortedKeys(r.named) {
		nodes = append(nodes, r.named[name])
	}
	for _, group := range r.unnamed {
		nodes = append(nodes, group.value)
	}
	return nodes
}

// keySteps is the cost of looking up a key's value.
func (r *objectRule) keySteps(key string) int {
	return 2*lookupSteps + len(key)/16 + len(key)*(len(r.unnamed)-1)
}

func (c *compiler) bothObjects(a, b *objectRule) *objectRule {
	r := &objectRule{
		counts:   a.within(b.counts),
		named:    map[string]*node{},
		keys:     c.both(a.keys, b.keys),
		required: map[string]bool{},
		invites:  a.invites || b.invites,
		inexact:  cmp.Or(a.inexact, b.inexact),
	}
	for _, side := range []*objectRule{a, b} {
		for name := range side.required {
			c.spend(a.keySteps(name) + b.keySteps(name))
			if a.valueOf(name) == c.nothing || b.valueOf(name) == c.nothing {
				return nil
			}
			r.required[name] = true
		}
	}
	if max(r.least, len(r.required)) > r.most {
		return nil
	}
	for _, side := range []*objectRule{a, b} {
		for name := range side.named {
			c.spend(a.keySteps(name) + b.keySteps(name))
			r.named[name] = c.both(a.valueOf(name), b.valueOf(name))
		}
	}
	for _, x := range a.unnamed {
		for _, y := range b.unnamed {
			c.spend(lookupSteps)
			if keys := c.common(x.keys, y.keys); !keys.empty() {
				r.unnamed = append(r.unnamed, keyGroup{keys, c.both(x.value, y.value)})
			}
		}
	}
	c.work += 2 + (len(r.named)+len(r.required)+len(r.unnamed))/4
	return r
}

func (c *compiler) otherObjects(r *objectRule, why inexact) []*objectRule {
	var others []*objectRule
	add := func() *objectRule {
		c.work += 2
		c.spend(4 * lookupSteps)
		others = append(others, c.anyObject())
		return others[len(others)-1]
	}
	for _, size := range r.others() {
		add().counts = size
	}
	for _, name := range sortedKeys(r.required) {
		add().named[name] = c.nothing
	}
	for _, name := range sortedKeys(r.named) {
		if r.named[name] != c.anything {
			other := add()
			other.required[name] = true
			other.named[name] = c.not(r.named[name])
		}
	}
	if r.keys != c.anything || slices.ContainsFunc(r.unnamed, func(group keyGroup) bool { return group.value != c.anything }) {
		other := add()
		other.least = 1
		other.inexact = why
	}
	return others
}

// usable reports whether an object can have that key, as far as is known.
func (c *compiler) usable(r *objectRule, key string) bool {
	keys := r.keys.exact.strings
	c.spend(r.keySteps(key) + len(keys)*(1+len(key)))
	return r.valueOf(key).satisfiable && slices.ContainsFunc(keys, func(rule *stringRule) bool { return rule.allows(key) })
}

// usableKeys is all the keys that an object can have, as far as is known.
func (c *compiler) usableKeys(r *objectRule) []*stringRule {
	var usable, barred []string
	for name := range r.named {
		if c.usable(r, name) {
			usable = append(usable, name)
		} else {
			barred = append(barred, name)
		}
	}
	rules := []*stringRule{c.newStringRule(c.listed(usable), anyCount, inexact{})}
	for _, group := range r.unnamed {
		if !group.value.satisfiable {
			continue
		}
		keys := c.common(group.keys, c.otherThan(c.listed(barred)))
		if keys == everyString && r.keys == c.anything {
			return c.everything.strings
		}
		for _, rule := range r.keys.exact.strings {
			rules = append(rules, c.newStringRule(c.common(keys, rule.automaton), rule.counts, rule.inexact))
		}
	}
	return distinct(rules, c.everything.strings)
}

func (c *compiler) objectSatisfiable(r *objectRule) bool {
	for name := range r.required {
		if !c.usable(r, name) {
			return false
		}
	}
	if max(r.least, len(r.required)) > r.most {
		return false
	}
	return r.least <= len(r.required) || c.countStrings(c.usableKeys(r), r.least) == r.least
}

// objectState is the rest of an object, after its brace or a member and then white space.
type objectState struct {
	rule     *objectRule
	used     *trie
	count    int
	required int // how many of the keys so far are
}

func (s objectState) expand(g *Grammar) *Term {
	var end *Term
	missing := len(s.rule.required) - s.required
	if missing == 0 && s.count >= s.rule.least {
		end = g.Text("}")
	}
	keys := s.rule.allowedKeys
	if s.count+missing == s.rule.most {
		keys = s.rule.requiredKeys
	} else if g.steers && s.rule.listedKeys != nil && (missing > 0 || end != nil) {
		keys = s.rule.listedKeys
	}
	member := g.capture(g.string(keys, s.used), g.json.afterKey, s)
	if s.count > 0 {
		member = g.Sequence(g.Text(","), g.json.space, member)
	}
	return g.Choice(end, member)
}

func (s objectState) after(g *Grammar, quotedKey string) *Term {
	key := unquote(quotedKey)
	g.steps += s.rule.keySteps(key)
	g.work += len(key)
	s.used = s.used.with([]rune(key))
	s.count++
	if s.rule.required[key] {
		s.required++
	}
	space := g.json.space
	return g.Sequence(space, g.Text(":"), space, g.value(s.rule.valueOf(key)), space, g.lazy(s))
}
