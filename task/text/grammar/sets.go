package grammar

import (
	"math/bits"
	"slices"
)

// literals is a set of null, true and false.
type literals uint8

const (
	nullLiteral literals = 1 << iota
	trueLiteral
	falseLiteral
	allLiterals = nullLiteral | trueLiteral | falseLiteral
)

func literalOf(word string) literals {
	switch word {
	case "null":
		return nullLiteral
	case "true":
		return trueLiteral
	case "false":
		return falseLiteral
	}
	return 0
}

// set is the values that meet any one of its rules.
type set struct {
	literals literals
	numbers  []*numberRule
	strings  []*stringRule
	arrays   []*arrayRule
	objects  []*objectRule
}

// inexact marks a rule that allows more than its keywords do. The schema is refused if such a rule can ever be used.
type inexact struct{ *refusal }

func (s *set) hasScalars() bool { return s.literals != 0 || len(s.numbers) > 0 || len(s.strings) > 0 }

// countScalars counts the values that are no array or object, up to enough.
func (c *compiler) countScalars(s *set, enough int) int {
	count := bits.OnesCount8(uint8(s.literals)) + c.countNumbers(s.numbers, enough) + c.countStrings(s.strings, enough)
	return min(count, enough)
}

func (c *compiler) union(sets []*set) *set {
	all := &set{}
	for _, s := range sets {
		c.spend(lookupSteps * (1 + len(s.numbers) + len(s.strings) + len(s.arrays) + len(s.objects)))
		all.literals |= s.literals
		all.numbers = append(all.numbers, s.numbers...)
		all.strings = append(all.strings, s.strings...)
		all.arrays = append(all.arrays, s.arrays...)
		all.objects = append(all.objects, s.objects...)
	}
	all.numbers = distinct(all.numbers, c.everything.numbers)
	all.strings = distinct(all.strings, c.everything.strings)
	all.arrays = distinct(all.arrays, c.everything.arrays)
	all.objects = distinct(all.objects, c.everything.objects)
	c.work += (len(all.numbers) + len(all.strings) + len(all.arrays) + len(all.objects)) * 8 / workBytes
	return all
}

// distinct drops nil and repeated rules, and all others if the one rule in everything is there.
func distinct[R any](rules, everything []*R) []*R {
	if slices.Contains(rules, everything[0]) {
		return everything
	}
	seen := map[*R]bool{nil: true}
	return slices.DeleteFunc(rules, func(rule *R) bool {
		repeated := seen[rule]
		seen[rule] = true
		return repeated
	})
}

func (c *compiler) intersection(a, b *set) *set {
	c.spend(lookupSteps)
	return &set{
		literals: a.literals & b.literals,
		numbers:  pairs(c, a.numbers, b.numbers, c.everything.numbers, c.bothNumbers),
		strings:  pairs(c, a.strings, b.strings, c.everything.strings, c.bothStrings),
		arrays:   pairs(c, a.arrays, b.arrays, c.everything.arrays, c.bothArrays),
		objects:  pairs(c, a.objects, b.objects, c.everything.objects, c.bothObjects),
	}
}

// pairs combines each rule of a with each of b, and leaves out those that both gives as nil.
func pairs[R any](c *compiler, a, b, everything []*R, both func(a, b *R) *R) []*R {
	if slices.Equal(a, everything) {
		return b
	}
	if slices.Equal(b, everything) {
		return a
	}
	var rules []*R
	for _, x := range a {
		for _, y := range b {
			c.spend(2 * lookupSteps)
			if rule := both(x, y); rule != nil {
				c.work++
				rules = append(rules, rule)
			}
		}
	}
	return rules
}

// complement is the values outside a set that one keyword made. Where no rule can say that, the result is inexact for that reason.
func (c *compiler) complement(s *set, why inexact) *set {
	return &set{
		literals: allLiterals &^ s.literals,
		numbers:  outside(c, s.numbers, c.everything.numbers, why, c.otherNumbers, c.bothNumbers),
		strings:  outside(c, s.strings, c.everything.strings, why, c.otherStrings, c.bothStrings),
		arrays:   outside(c, s.arrays, c.everything.arrays, why, c.otherArrays, c.bothArrays),
		objects:  outside(c, s.objects, c.everything.objects, why, c.otherObjects, c.bothObjects),
	}
}

// outside breaks every one of the rules, in any of the ways that others lists.
func outside[R any](c *compiler, rules, everything []*R, why inexact, others func(*R, inexact) []*R, both func(a, b *R) *R) []*R {
	if slices.Equal(rules, everything) {
		return nil
	}
	rest := everything
	for _, rule := range rules {
		ways := distinct(others(rule, why), everything)
		c.work += len(ways)
		rest = pairs(c, rest, ways, everything, both)
	}
	return rest
}
