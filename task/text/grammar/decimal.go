package grammar

import (
	"cmp"
	"math"
	"math/big"
	"strconv"
	"strings"
)

// decimal is exactly digits × 10^exponent. It never changes.
type decimal struct {
	digits   *big.Int
	exponent int
}

func whole(n int64) decimal { return decimal{digits: big.NewInt(n)} }

// parseDecimal reads a JSON number, unless its exponent is enormous.
func parseDecimal(text string) (decimal, bool) {
	mantissa, power, hasPower := strings.Cut(strings.ToLower(text), "e")
	before, fraction, _ := strings.Cut(mantissa, ".")
	digits, ok := new(big.Int).SetString(before+fraction, 10)
	d := decimal{digits, -len(fraction)}
	if !hasPower {
		return d, ok
	}
	exponent, err := strconv.ParseInt(power, 10, 16)
	d.exponent += int(exponent)
	return d, ok && err == nil
}

func (d decimal) sign() int { return d.digits.Sign() }

func (d decimal) negated() decimal { return decimal{new(big.Int).Neg(d.digits), d.exponent} }

// shifted is d × 10^places.
func (d decimal) shifted(places int) decimal { return decimal{d.digits, d.exponent + places} }

// magnitude is within 1 of the logarithm of a number that is not zero.
func (d decimal) magnitude() int {
	return d.exponent + int(float64(d.digits.BitLen())*(math.Ln2/math.Ln10))
}

// significant is the digits from the first that is not 0 to the last.
func (d decimal) significant() string { return strings.Trim(d.digits.String(), "-0") }

// scaledTo is the digits that d has with a smaller exponent.
func (d decimal) scaledTo(exponent int) *big.Int {
	places := d.exponent - exponent
	if places == 0 {
		return d.digits
	}
	var power big.Int
	if places <= 18 {
		power.SetInt64(int64(math.Pow10(places)))
	} else {
		power.Exp(big.NewInt(10), big.NewInt(int64(places)), nil)
	}
	return new(big.Int).Mul(&power, d.digits)
}

// aligned gives both numbers one exponent.
func aligned(a, b decimal) (x, y *big.Int, exponent int) {
	exponent = min(a.exponent, b.exponent)
	return a.scaledTo(exponent), b.scaledTo(exponent), exponent
}

func (d decimal) compare(other decimal) int {
	if d.sign() != other.sign() || d.sign() == 0 {
		return cmp.Compare(d.sign(), other.sign())
	}
	if gap := d.magnitude() - other.magnitude(); gap > 2 || gap < -2 {
		return d.sign() * cmp.Compare(gap, 0)
	}
	x, y, _ := aligned(d, other)
	return x.Cmp(y)
}

func (d decimal) plus(other decimal) decimal {
	x, y, exponent := aligned(d, other)
	return decimal{new(big.Int).Add(x, y), exponent}
}

func (d decimal) isMultipleOf(step decimal) bool {
	if d.sign() == 0 {
		return true
	}
	if d.magnitude() < step.magnitude()-2 {
		return false
	}
	// Further tens cannot help, once they cover all the twos and fives that the step can have.
	d.exponent = min(d.exponent, step.exponent+step.digits.BitLen())
	x, y, _ := aligned(d, step)
	return new(big.Int).Rem(x, y).Sign() == 0
}

// roundedUp is the first multiple of step that is not below d.
func (d decimal) roundedUp(step decimal) decimal {
	x, y, _ := aligned(d, step)
	count, remainder := new(big.Int).DivMod(x, y, new(big.Int))
	if remainder.Sign() != 0 {
		count.Add(count, big.NewInt(1))
	}
	return decimal{count.Mul(count, step.digits), step.exponent}
}

func leastCommonMultiple(a, b decimal) decimal {
	x, y, exponent := aligned(a, b)
	multiple := new(big.Int).GCD(nil, nil, x, y)
	multiple.Quo(x, multiple)
	return decimal{multiple.Mul(multiple, y), exponent}
}
