package grammar

import (
	"slices"
	"strconv"
)

// arithmeticSteps is the cost of a few operations on short decimals.
const arithmeticSteps = 64

// bound is one end of an interval. A nil one is infinite.
type bound struct {
	decimal
	open bool
}

func (b *bound) negated() *bound {
	if b == nil {
		return nil
	}
	return &bound{b.decimal.negated(), b.open}
}

// admits reports whether x is on the allowed side: above for side 1, and below for side -1.
func (b *bound) admits(x decimal, side int) bool {
	if b == nil {
		return true
	}
	order := x.compare(b.decimal)
	return order == side || order == 0 && !b.open
}

// tighter is the bound that admits less, on that side.
func tighter(a, b *bound, side int) *bound {
	if b == nil || a != nil && b.admits(a.decimal, side) {
		return a
	}
	return b
}

// numberRule is the numbers of an interval that are multiples of step, if there is one, and of none of notSteps.
type numberRule struct {
	low, high *bound
	step      *decimal
	notSteps  []decimal

	// The fields below are set by newNumberRule.
	integer     bool   // it allows only integers
	single      bool   // it allows only low
	significant string // the digits of a single number
	cost        int    // in steps, of one test
}

// newNumberRule gives nil if no number is left.
func (c *compiler) newNumberRule(r numberRule) *numberRule {
	size := 0
	if r.low != nil {
		size += r.low.size()
	}
	if r.high != nil {
		size += r.high.size()
	}
	for _, step := range r.notSteps {
		size += step.size()
	}
	if r.step != nil {
		size += r.step.size()
	}
	r.cost = arithmeticSteps*(1+len(r.notSteps)) + size
	c.spend(2 * r.cost)
	if r.step != nil && slices.ContainsFunc(r.notSteps, r.step.isMultipleOf) {
		return nil
	}
	if !(numberSearch{Grammar: c.Grammar, rule: &r}).anyBetween(nil, nil) {
		return nil
	}
	r.single = r.low != nil && r.high != nil && r.low.compare(r.high.decimal) == 0
	r.integer = r.step != nil && r.step.isMultipleOf(whole(1))
	if r.single {
		r.significant = r.low.significant()
		r.integer = r.low.isMultipleOf(whole(1))
	}
	return &r
}

// size is about how many digits d has when it is written out.
func (d decimal) size() int { return d.digits.BitLen()/3 + max(d.exponent, -d.exponent) }

func (c *compiler) bothNumbers(a, b *numberRule) *numberRule {
	c.spend(a.cost + b.cost)
	r := numberRule{
		low:      tighter(a.low, b.low, 1),
		high:     tighter(a.high, b.high, -1),
		step:     a.step,
		notSteps: slices.Concat(a.notSteps, b.notSteps),
	}
	if a.step == nil {
		r.step = b.step
	} else if b.step != nil {
		r.step = new(leastCommonMultiple(*a.step, *b.step))
	}
	return c.newNumberRule(r)
}

// otherNumbers is given only rules that a keyword made, which have no notSteps.
func (c *compiler) otherNumbers(r *numberRule, _ inexact) []*numberRule {
	var others []*numberRule
	if r.low != nil {
		others = append(others, c.newNumberRule(numberRule{high: &bound{r.low.decimal, !r.low.open}}))
	}
	if r.high != nil {
		others = append(others, c.newNumberRule(numberRule{low: &bound{r.high.decimal, !r.high.open}}))
	}
	if r.step != nil {
		others = append(others, c.newNumberRule(numberRule{notSteps: []decimal{*r.step}}))
	}
	return others
}

// countNumbers counts the different numbers that the rules allow, up to enough.
func (c *compiler) countNumbers(rules []*numberRule, enough int) int {
	found := map[string]bool{}
	add := func(x decimal) {
		c.work++
		magnitude := len(x.digits.String()) + x.exponent
		found[x.significant()+"e"+strconv.Itoa(magnitude*x.sign())+" "+strconv.Itoa(x.sign())] = true
	}
	for _, r := range rules {
		if r.single {
			add(r.low.decimal)
			continue
		}
		if r.step == nil || r.low == nil || r.high == nil {
			return enough
		}
		search := numberSearch{Grammar: c.Grammar, rule: r}
		for x := r.low.roundedUp(*r.step); r.high.admits(x, -1) && len(found) < enough; x = x.plus(*r.step) {
			c.spend(r.cost)
			if search.allows(x) {
				add(x)
			}
		}
	}
	return min(len(found), enough)
}

// numberSearch looks for numbers that a rule allows and that have not been used.
type numberSearch struct {
	*Grammar
	rule *numberRule
	used []decimal // in order
}

func (s numberSearch) allows(x decimal) bool {
	r := s.rule
	s.steps += r.cost + x.digits.BitLen()/8
	if !r.low.admits(x, 1) || !r.high.admits(x, -1) || r.step != nil && !x.isMultipleOf(*r.step) {
		return false
	}
	_, used := slices.BinarySearchFunc(s.used, x, decimal.compare)
	return !used && !slices.ContainsFunc(r.notSteps, x.isMultipleOf)
}

func (s numberSearch) anyBetween(low, high *bound) bool {
	r := s.rule
	s.steps += r.cost
	low = tighter(low, r.low, 1)
	high = tighter(high, r.high, -1)
	if low == nil || high == nil {
		return true
	}
	s.steps += low.size() + high.size()
	order := low.compare(high.decimal)
	switch {
	case order > 0:
		return false
	case order == 0:
		return !low.open && !high.open && s.allows(low.decimal)
	case r.step == nil:
		return true
	}
	for x := low.roundedUp(*r.step); high.admits(x, -1) && !s.exhausted(); x = x.plus(*r.step) {
		if low.admits(x, 1) && s.allows(x) {
			return true
		}
	}
	return false
}
