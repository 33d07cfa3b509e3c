package grammar

import (
	"math/big"
	"slices"
	"strconv"
	"strings"
)

// These limit how a number is spelled. Every number can still be written, in plain digits.
const (
	maxExponentDigits = 3
	maxExponent       = 999
	maxIntegerZeros   = 8 // after an integer's point
	// Digits that only an exponent can bring within bounds end at this many, or a model could add them for ever.
	maxStrayDigits = 24
)

// number is any number of the rules that has not been used.
func (g *Grammar) number(rules []*numberRule, used *[]decimal) *Term {
	var options []*Term
	var bounded []*numberRule
	for _, r := range rules {
		g.steps++
		free := used == nil && r.low == nil && r.high == nil && r.notSteps == nil
		switch {
		case free && r.step == nil:
			options = append(options, g.json.number)
		case free && r.step.compare(whole(1)) == 0:
			options = append(options, g.json.integer)
		case numberSearch{g, r, listOf(used)}.anyBetween(nil, nil):
			bounded = append(bounded, r)
		}
	}
	if bounded != nil {
		options = append(options, g.scanner(numberState{rules: &bounded, used: used}, false))
	}
	return g.Choice(options...)
}

func listOf(used *[]decimal) []decimal {
	if used == nil {
		return nil
	}
	return *used
}

// numberState is the rest of a number, with the rules that its text so far can still meet.
type numberState struct {
	rules *[]*numberRule
	used  *[]decimal
	text  numberText
}

func (s numberState) scan(g *Grammar, b byte) *Term {
	text, ok := s.text.with(b)
	if !ok {
		return nil
	}
	before := s.text.prefix()
	prefix := text.prefix()
	length := len(text.integer) + len(text.fraction)
	g.steps += arithmeticSteps + length*(1+length/256)
	var rules []*numberRule
	complete := false
	for _, rule := range *s.rules {
		g.steps++
		if rule.single && !prefix.mayBegin(rule.significant) {
			continue
		}
		search := numberSearch{g, rule, listOf(s.used)}
		if !search.canFinish(prefix) || search.strays(before, prefix) {
			continue
		}
		rules = append(rules, rule)
		complete = complete || text.mayEnd() && search.allows(prefix.value(text.power()))
	}
	if rules == nil {
		return nil
	}
	g.work += (length + 8*len(rules)) / workBytes
	return g.scanner(numberState{&rules, s.used, text}, complete)
}

// numberText is the start of a JSON number, in its parts.
type numberText struct {
	negative     bool
	integer      string
	hasPoint     bool
	fraction     string
	hasExponent  bool
	exponentSign byte
	exponent     string
}

// with reports false if no JSON number goes on with that byte.
func (t numberText) with(b byte) (numberText, bool) {
	isDigit := '0' <= b && b <= '9'
	switch {
	case isDigit && t.hasExponent && len(t.exponent) < maxExponentDigits:
		t.exponent += string(rune(b))
	case (b == '+' || b == '-') && t.hasExponent && t.exponentSign == 0 && t.exponent == "":
		t.exponentSign = b
	case t.hasExponent:
		return t, false
	case isDigit && t.hasPoint:
		t.fraction += string(rune(b))
	case isDigit && t.integer != "0":
		t.integer += string(rune(b))
	case b == '-' && t == numberText{}:
		t.negative = true
	case b == '.' && t.integer != "" && !t.hasPoint:
		t.hasPoint = true
	case (b == 'e' || b == 'E') && t.mayEnd():
		t.hasExponent = true
	default:
		return t, false
	}
	return t, true
}

func (t numberText) mayEnd() bool {
	return t.integer != "" && t.hasPoint == (t.fraction != "") && t.hasExponent == (t.exponent != "")
}

// power is the exponent so far.
func (t numberText) power() int {
	power, _ := strconv.Atoi(t.exponent) // 0 while it has no digits
	if t.exponentSign == '-' {
		return -power
	}
	return power
}

// powers lists what the exponent, which may not have begun, can still become, as pairs of first and last.
func (t numberText) powers() [][2]int {
	if t.exponentSign == 0 && t.exponent == "" {
		return [][2]int{{-maxExponent, maxExponent}}
	}
	var ranges [][2]int
	first := max(t.power(), -t.power())
	last := first
	for range maxExponentDigits - len(t.exponent) + 1 {
		if t.exponentSign == '-' {
			ranges = append(ranges, [2]int{-last, -first})
		} else {
			ranges = append(ranges, [2]int{first, last})
		}
		first *= 10
		last = last*10 + 9
	}
	return ranges
}

// numberPrefix adds to a text what its digits amount to, with no sign or point.
type numberPrefix struct {
	numberText
	significant string // without zeros in front
	digits      *big.Int
}

func (t numberText) prefix() numberPrefix {
	p := numberPrefix{t, strings.TrimLeft(t.integer+t.fraction, "0"), new(big.Int)}
	if p.significant != "" {
		p.digits.SetString(p.significant, 10)
	}
	return p
}

// mayBegin reports whether a number with those significant digits can be written with these first.
func (p numberPrefix) mayBegin(significant string) bool {
	shared := min(len(p.significant), len(significant))
	return p.significant[:shared] == significant[:shared] && strings.Trim(p.significant[shared:], "0") == ""
}

// value is the number, if it has no more digits and that exponent.
func (p numberPrefix) value(power int) decimal {
	value := decimal{p.digits, power - len(p.fraction)}
	if p.negative {
		return value.negated()
	}
	return value
}

// canFinish reports whether some number that is allowed starts with the prefix.
func (s numberSearch) canFinish(p numberPrefix) bool {
	integer := s.rule.integer
	switch {
	// An integer's fraction is zeros and its exponent is not negative. Otherwise a model that began 3.5 would be led on to 3.5e1.
	case integer && (p.exponentSign == '-' || len(p.fraction) > maxIntegerZeros || strings.Trim(p.fraction, "0") != ""):
		return false
	case p.hasExponent || integer && (p.hasPoint || p.integer == "0"):
		return s.canFinishWithExponent(p)
	case s.canFinishPlainly(p):
		return true
	case integer || p.integer == "":
		return false
	case p.significant == "":
		return s.anyOfSize(p, whole(0), &bound{decimal{big.NewInt(1), maxExponent - len(p.fraction)}, true})
	}
	return s.anyWithDigits(p, -maxExponent-len(p.fraction), maxExponent-len(p.fraction))
}

// canFinishPlainly is canFinish without an exponent.
func (s numberSearch) canFinishPlainly(p numberPrefix) bool {
	switch {
	case p.integer == "":
		return s.anyOfSize(p, whole(0), nil)
	case p.hasPoint || p.integer == "0":
		return s.anyAtScale(p, -len(p.fraction))
	}
	return s.anyWithDigits(p, 0, noLimit)
}

// canFinishWithExponent is canFinish with no more digits before the exponent.
func (s numberSearch) canFinishWithExponent(p numberPrefix) bool {
	if p.significant == "" {
		return s.allows(whole(0))
	}
	for _, powers := range p.powers() {
		if s.rule.integer {
			powers[0] = max(powers[0], 0)
		}
		places := len(p.fraction)
		first, last := s.scales(p, powers[0]-places, powers[1]-places)
		if s.anyShift(p.value(places), first, last) {
			return true
		}
	}
	return false
}

// anyShift reports whether x is allowed at some scale from first to last. Ten times a multiple is a multiple, which ends most searches early.
func (s numberSearch) anyShift(x decimal, first, last int) bool {
	s.steps += s.rule.cost
	if first > last || s.rule.step != nil && !x.shifted(last).isMultipleOf(*s.rule.step) {
		return false
	}
	for scale := first; scale <= last && !s.exhausted(); scale++ {
		if slices.ContainsFunc(s.rule.notSteps, x.shifted(scale).isMultipleOf) {
			return false
		}
		if s.allows(x.shifted(scale)) {
			return true
		}
	}
	return false
}

// strays reports a digit that is not needed, after many that only an exponent can bring within bounds.
func (s numberSearch) strays(before, p numberPrefix) bool {
	if len(p.integer)+len(p.fraction) <= maxStrayDigits || p.hasExponent || !before.mayEnd() || s.canFinishPlainly(p) {
		return false
	}
	if p.significant == "" {
		return !p.hasPoint || len(p.fraction) > maxStrayDigits
	}
	return s.canFinishWithExponent(before)
}

// scales narrows the powers of ten by which the prefix's digits might be multiplied, to those that come near the bounds.
func (s numberSearch) scales(p numberPrefix, first, last int) (int, int) {
	near, far := s.rule.low, s.rule.high
	if p.negative {
		near, far = far.negated(), near.negated()
	}
	const margin = 3 // magnitudes are rough
	own := decimal{digits: p.digits}.magnitude()
	if far != nil && far.sign() <= 0 {
		return 0, -1
	}
	if far != nil {
		last = min(last, far.magnitude()-own+margin)
	}
	if near != nil && near.sign() > 0 {
		first = max(first, near.magnitude()-own-margin)
	}
	if s.rule.step != nil {
		first = max(first, s.rule.step.magnitude()-own-margin)
	}
	return first, last
}

// anyWithDigits reports whether an allowed number starts with the prefix's digits, at some scale from first to last.
func (s numberSearch) anyWithDigits(p numberPrefix, first, last int) bool {
	first, last = s.scales(p, first, last)
	if last == noLimit {
		return true
	}
	for scale := last; scale >= first && !s.exhausted(); scale-- {
		if s.anyAtScale(p, scale) {
			return true
		}
	}
	return false
}

func (s numberSearch) anyAtScale(p numberPrefix, scale int) bool {
	digits := decimal{digits: p.digits}
	return s.anyOfSize(p, digits.shifted(scale), &bound{digits.plus(whole(1)).shifted(scale), true})
}

// anyOfSize reports whether an allowed number with the prefix's sign is at least so large, and below a limit.
func (s numberSearch) anyOfSize(p numberPrefix, least decimal, limit *bound) bool {
	from := &bound{decimal: least}
	if p.negative {
		return s.anyBetween(limit.negated(), from.negated())
	}
	return s.anyBetween(from, limit)
}
