package jinja

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"edged/task/text/ordered"
)

func (r *run) compare(op string, a, b any) bool {
	switch op {
	case "==", "!=":
		return r.equal(a, b, 0) == (op == "==")
	case "in", "not":
		return r.contains(b, a) == (op == "in")
	}
	order := r.order(a, b)
	return order < 0 && op[0] == '<' || order > 0 && op[0] == '>' || order == 0 && len(op) == 2
}

func (r *run) order(a, b any) int {
	if is[string](a) && is[string](b) {
		return strings.Compare(r.text(a), r.text(b))
	}
	x, y := numbers("compare", a, b)
	return cmp.Compare(x, y)
}

func numbers(verb string, a, b any) (x, y float64) {
	x, isX := number(a)
	y, isY := number(b)
	if !isX || !isY {
		fail("cannot %s %s and %s", verb, kindOf(a), kindOf(b))
	}
	return x, y
}

func (r *run) equal(a, b any, depth int) bool {
	if r.spend(stepCost); depth > maxDepth {
		fail("a value is too deep to compare")
	}
	switch x := a.(type) {
	case nil:
		return b == nil
	case undefined:
		return is[undefined](b)
	case string:
		return is[string](b) && r.text(x) == b
	case []any:
		y, ok := b.([]any)
		return ok && slices.EqualFunc(x, y, func(a, b any) bool { return r.equal(a, b, depth+1) })
	case *ordered.Object:
		y, ok := b.(*ordered.Object)
		return ok && len(x.Keys()) == len(y.Keys()) && !slices.ContainsFunc(x.Keys(), func(key string) bool {
			other, has := y.Lookup(key)
			return !has || !r.equal(x.Get(key), other, depth+1)
		})
	}
	x, isX := number(a)
	y, isY := number(b)
	return isX && isY && x == y
}

func (r *run) contains(whole, part any) bool {
	switch w := whole.(type) {
	case string:
		return strings.Contains(r.text(w), as[string](part))
	case *ordered.Object:
		_, has := w.Lookup(r.text(part))
		return has
	}
	return slices.ContainsFunc(r.items(whole), func(item any) bool { return r.equal(item, part, 0) })
}

func (r *run) calculate(op string, a, b any) any {
	switch times, _ := b.(int64); {
	case op == "~" || op == "+" && is[string](a) && is[string](b):
		x, y := r.text(a), r.text(b)
		r.reserve(len(x) + len(y))
		return x + y
	case op == "+" && is[[]any](a) && is[[]any](b):
		r.reserveItems(r.length(a) + r.length(b))
		return append(slices.Clip(a.([]any)), b.([]any)...)
	case op == "*" && is[string](a) && is[int64](b):
		count := int(max(0, min(times, MaxOutput+1)))
		r.reserve(count * len(a.(string)))
		return strings.Repeat(a.(string), count)
	}
	x, y := numbers("calculate "+op+" of", a, b)
	result := arithmetic(op, x, y)
	if op == "/" || is[float64](a) || is[float64](b) || result != math.Trunc(result) || math.Abs(result) > 1<<53 {
		return result
	}
	return int64(result)
}

func arithmetic(op string, x, y float64) float64 {
	switch op {
	case "+":
		return x + y
	case "-":
		return x - y
	case "*":
		return x * y
	case "**":
		return math.Pow(x, y)
	}
	if y == 0 {
		fail("it divides by zero")
	}
	switch op {
	case "//":
		return math.Floor(x / y)
	case "%":
		return x - y*math.Floor(x/y)
	}
	return x / y
}
