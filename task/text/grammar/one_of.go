package grammar

import "slices"

// overlapDepth is how far into objects and arrays the branches of oneOf are compared, before they are taken to overlap.
const overlapDepth = 4

// exclusiveBranches takes from each branch of oneOf what it may share with another. Usually that is nothing.
func (c *compiler) exclusiveBranches(choice *node) []*node {
	context := c.valuesOfAll(choice.siblings, false)
	conditions := make([][]*node, len(choice.parts))
	for i, a := range choice.parts {
		conditions[i] = []*node{a}
		own := c.intersection(context, c.valuesOf(a, false))
		for j, b := range choice.parts[:i] {
			shared := c.intersection(own, c.valuesOf(b, false))
			// Arrays and objects that cannot be shared stay as they are, since what breaks a rule of theirs can be inexact.
			var unshared set
			if !c.mayHoldArrays(shared, overlapDepth) {
				unshared.arrays = c.everything.arrays
			}
			if !c.mayHoldObjects(shared, overlapDepth) {
				unshared.objects = c.everything.objects
			}
			if shared.hasScalars() || unshared.arrays == nil || unshared.objects == nil {
				kept := c.leaf(nil, unshared)
				conditions[i] = append(conditions[i], c.node(anyOf, kept, c.not(b)))
				conditions[j] = append(conditions[j], c.node(anyOf, kept, c.not(a)))
			}
		}
	}
	var exclusive []*node
	for _, all := range conditions {
		exclusive = append(exclusive, c.node(allOf, all...))
	}
	return exclusive
}

// mayHold reports false only if surely no value satisfies the node.
func (c *compiler) mayHold(n *node, depth int) bool {
	c.spend(lookupSteps)
	if depth == 0 {
		return true
	}
	values := c.valuesOf(n, false)
	return values.hasScalars() || c.mayHoldArrays(values, depth-1) || c.mayHoldObjects(values, depth-1)
}

func (c *compiler) mayHoldArrays(values *set, depth int) bool {
	return slices.ContainsFunc(values.arrays, func(rule *arrayRule) bool {
		for i := range min(rule.least, len(rule.leading)+1) {
			if !c.mayHold(rule.item(i), depth) {
				return false
			}
		}
		return true
	})
}

func (c *compiler) mayHoldObjects(values *set, depth int) bool {
	return slices.ContainsFunc(values.objects, func(rule *objectRule) bool {
		c.spend(lookupSteps * len(rule.required))
		for _, name := range sortedKeys(rule.required) {
			if !c.mayHold(rule.valueOf(name), depth) {
				return false
			}
		}
		return true
	})
}
