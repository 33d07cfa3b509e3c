package grammar

import (
	"math"
	"strconv"
	"strings"
)

// A bounded number is followed as a whole count of its smallest unit.
const (
	decimals     = 6
	maxMagnitude = 1 << 53
)

type bounds struct {
	low, high, step int64
	decimals        int
}

func (g *Grammar) deriveNumber(t *Term, b byte) *Term {
	if b != '-' && b != '.' && (b < '0' || b > '9') {
		return nil
	}
	written := t.text + string(b)
	possible, complete := t.bounds.judge(written)
	if !possible {
		return nil
	}
	return g.intern(shape{kind: number, text: written, bounds: t.bounds}, complete)
}

// judge says whether some number in bounds starts so, and whether this is one.
func (n bounds) judge(written string) (possible, complete bool) {
	digits, negative := strings.CutPrefix(written, "-")
	if negative {
		n.low, n.high = max(-n.high, 1), -n.low
	}
	if digits == "" {
		return n.holds(0, maxMagnitude), false
	}
	whole, fraction, pointed := strings.Cut(digits, ".")
	count, err := strconv.ParseUint(whole+fraction, 10, 63)
	if err != nil || whole == "" || len(whole) > 1 && whole[0] == '0' || len(fraction) > n.decimals || pointed && n.decimals == 0 {
		return false, false
	}
	width := int64(math.Pow10(n.decimals - len(fraction)))
	if count > maxMagnitude/uint64(width) {
		return false, false
	}
	value := int64(count) * width
	complete = n.holds(value, value) && (!pointed || fraction != "")
	for ; value <= maxMagnitude; value, width = value*10, width*10 {
		if possible = n.holds(value, value+width-1); possible || pointed || value == 0 {
			break
		}
	}
	return possible, complete
}

// holds says whether any number from first to last, which are not negative, is allowed.
func (n bounds) holds(first, last int64) bool {
	first, last = max(first, n.low), min(last, n.high)
	return (first+n.step-1)/n.step*n.step <= last
}

// units is the greatest count that is at most f, or less than it.
func (n bounds) units(f float64, exclusive bool) int64 {
	scale := math.Pow10(n.decimals)
	count := math.Round(max(-maxMagnitude, min(f*scale, maxMagnitude)))
	if count/scale > f || exclusive && count/scale == f {
		return int64(count) - 1
	}
	return int64(count)
}

func (c *compiler) number(s schema, whole bool) *Term {
	n := bounds{low: -maxMagnitude, high: maxMagnitude, step: 1, decimals: decimals}
	if whole {
		n.decimals = 0
	}
	free := n
	for key, exclusive := range map[string]bool{"minimum": false, "exclusiveMinimum": true} {
		if f, ok := s.number(key); ok {
			n.low = max(n.low, -n.units(-f, exclusive))
		}
	}
	for key, exclusive := range map[string]bool{"maximum": false, "exclusiveMaximum": true} {
		if f, ok := s.number(key); ok {
			n.high = min(n.high, n.units(f, exclusive))
		}
	}
	if f, ok := s.number("multipleOf"); ok {
		if n.step = n.units(f, false); n.step < 1 || n.step == n.units(f, true) {
			s.refuse("multipleOf must be above 0, with at most %d decimals", n.decimals)
		}
	}
	mirrored := bounds{low: -n.high, high: -n.low, step: n.step}
	switch {
	case n == free && whole:
		return c.json.integer
	case n == free:
		return c.json.number
	case !n.holds(0, maxMagnitude) && !mirrored.holds(0, maxMagnitude):
		return nil
	}
	return c.intern(shape{kind: number, bounds: &n}, false)
}
