package grammar

import "slices"

// solve marks the nodes and rules that some value satisfies, and readies those that a text can reach.
func (c *compiler) solve(root *node) {
	nodes := c.reachable(root)
	// A value is finite, so a recursive schema is satisfiable only if that can be shown from the inside out.
	for changed := true; changed; {
		changed = false
		for _, n := range slices.Backward(nodes) {
			changed = c.update(n) || changed
		}
	}
	c.finish(root)
}

// reachable expands a node and all that its rules refer to.
func (c *compiler) reachable(root *node) []*node {
	var nodes []*node
	seen := map[*node]bool{}
	add := func(more ...*node) {
		c.spend(lookupSteps * (1 + len(more)))
		for _, n := range more {
			if !seen[n] {
				seen[n] = true
				nodes = append(nodes, n)
			}
		}
	}
	add(root)
	for i := 0; i < len(nodes); i++ { //nolint:intrange // add lengthens the list
		values := c.valuesOf(nodes[i], true)
		for _, rule := range values.arrays {
			add(rule.items()...)
		}
		for _, rule := range values.objects {
			add(rule.keys)
			add(rule.members()...)
		}
	}
	return nodes
}

// update reports whether more of a node was found to be satisfiable.
func (c *compiler) update(n *node) (changed bool) {
	c.spend(1 + len(n.exact.arrays) + len(n.exact.objects))
	for _, rule := range n.exact.arrays {
		if !rule.satisfiable && c.arraySatisfiable(rule) {
			rule.satisfiable = true
			changed = true
		}
	}
	for _, rule := range n.exact.objects {
		if !rule.satisfiable && c.objectSatisfiable(rule) {
			rule.satisfiable = true
			changed = true
		}
	}
	if !n.satisfiable && (n.exact.hasScalars() || n.exact.hasContainers()) {
		n.satisfiable = true
		changed = true
	}
	return changed
}

// hasContainers reports whether some array or object is known to be in the set.
func (s *set) hasContainers() bool {
	return slices.ContainsFunc(s.arrays, func(r *arrayRule) bool { return r.satisfiable }) ||
		slices.ContainsFunc(s.objects, func(r *objectRule) bool { return r.satisfiable })
}

// finish refuses the inexact rules that a text can reach, and works out the keys of objects.
func (c *compiler) finish(root *node) {
	queue := []*node{root}
	done := map[any]bool{}
	firstVisit := func(item any) bool {
		c.spend(2 * lookupSteps)
		seen := done[item]
		done[item] = true
		return !seen
	}
	for i := 0; i < len(queue); i++ {
		if !firstVisit(queue[i]) {
			continue
		}
		values := queue[i].exact
		c.checkStrings(values.strings)
		for _, rule := range values.arrays {
			if rule.satisfiable && firstVisit(rule) {
				queue = append(queue, finishArray(rule)...)
			}
		}
		for _, rule := range values.objects {
			if rule.satisfiable && firstVisit(rule) {
				queue = append(queue, c.finishObject(rule)...)
			}
		}
	}
}

func (why inexact) check() {
	if why.refusal != nil {
		panic(why.refusal)
	}
}

func (c *compiler) checkStrings(rules []*stringRule) {
	c.spend(len(rules))
	for _, rule := range rules {
		rule.check()
	}
}

func finishArray(r *arrayRule) []*node {
	r.check()
	if r.mustCompare() && !r.canCompare() {
		r.unique.refuse("edged can enforce uniqueItems only where one schema for all items allows no arrays or objects: " +
			`give "items" such a type, or remove it`)
	}
	items := r.items()
	return items[:min(len(items), r.capacity())]
}

func (c *compiler) finishObject(r *objectRule) []*node {
	r.check()
	c.checkStrings(r.keys.exact.strings)
	r.allowedKeys = c.usableKeys(r)
	if r.most != noLimit && len(r.required) > 0 {
		r.requiredKeys = []*stringRule{c.newStringRule(c.listed(sortedKeys(r.required)), anyCount, inexact{})}
	}
	if !r.invites && len(r.unnamed) == 1 && r.unnamed[0].value == c.anything {
		names := slices.Concat(sortedKeys(r.named), sortedKeys(r.required))
		names = slices.DeleteFunc(names, func(name string) bool { return !c.usable(r, name) })
		r.listedKeys = present(c.newStringRule(c.listed(names), anyCount, inexact{}))
	}
	return r.members()
}
