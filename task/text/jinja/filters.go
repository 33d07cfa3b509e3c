package jinja

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"edged/task/text/ordered"
)

type (
	filter func(any, arguments) any
	test   func(any, arguments) bool
)

func filterNamed(name string) filter {
	switch name {
	case "trim":
		return func(v any, a arguments) any { return strip(a.text(v), 's', a) }
	case "upper", "lower", "title", "capitalize", "replace":
		return func(v any, a arguments) any { return stringMethod(name)(a.text(v), a) }
	case "string", "safe":
		return func(v any, a arguments) any { return a.text(v) }
	case "format":
		return func(v any, a arguments) any { return fill(a.text(v), "%s", a) }
	case "length", "count":
		return func(v any, a arguments) any { return int64(a.length(v)) }
	case "default", "d":
		return func(v any, a arguments) any {
			if is[undefined](v) || truth(a.get(1, "boolean", false)) && !truth(v) {
				return a.get(0, "default_value", "")
			}
			return v
		}
	case "int":
		return func(v any, a arguments) any { return int64(toNumber(v, a)) }
	case "float":
		return func(v any, a arguments) any { return toNumber(v, a) }
	case "tojson":
		return toJSON
	case "indent":
		return indent
	case "items":
		return pairsOf
	case "dictsort":
		return func(v any, a arguments) any {
			return sorted(pairsOf(v, a).([]any), arguments{run: a.run, named: ordered.Of("attribute", int64(0))})
		}
	}
	apply := listFilterNamed(name)
	return func(v any, a arguments) any { return apply(a.items(v), a) }
}

func listFilterNamed(name string) func([]any, arguments) any {
	switch name {
	case "list":
		return func(items []any, _ arguments) any { return items }
	case "first":
		return func(items []any, a arguments) any { return a.index(items, int64(0)) }
	case "last":
		return func(items []any, a arguments) any { return a.index(items, int64(-1)) }
	case "min":
		return func(items []any, a arguments) any { return a.index(sorted(items, a), int64(0)) }
	case "max":
		return func(items []any, a arguments) any { return a.index(sorted(items, a), int64(-1)) }
	case "reverse":
		return func(items []any, a arguments) any { return a.slice(items, nil, nil, int64(-1)) }
	case "sort":
		return sorted
	case "join":
		return func(items []any, a arguments) any { return a.join(mapped(items, a.attribute), a.string(0, "d", "")) }
	case "unique":
		return func(items []any, a arguments) any {
			seen := []any{}
			for _, item := range items {
				if !a.contains(seen, item) {
					seen = append(seen, item)
				}
			}
			return seen
		}
	case "map":
		return func(items []any, a arguments) any {
			if len(a.placed) == 0 {
				return mapped(items, a.attribute)
			}
			apply := filterNamed(a.string(0, "", ""))
			return mapped(items, func(item any) any { return apply(item, a.skip(1)) })
		}
	case "select", "reject", "selectattr", "rejectattr":
		return func(items []any, a arguments) any { return choose(items, name, a) }
	}
	unsupported("filter", name)
	return nil
}

// attribute is the part of an item that the argument of that name asks for.
func (a arguments) attribute(item any) any {
	path, given := a.named.Lookup("attribute")
	if !given {
		return item
	}
	if item = a.follow(item, path); is[undefined](item) {
		return a.get(math.MaxInt, "default", item)
	}
	return item
}

func (r *run) follow(item, path any) any {
	if !is[string](path) {
		return r.index(item, path)
	}
	for name := range strings.SplitSeq(r.text(path), ".") {
		r.spend(stepCost)
		item = r.index(item, name)
	}
	return item
}

func choose(items []any, name string, a arguments) any {
	part, passes := func(item any) any { return item }, func(v any, _ arguments) bool { return truth(v) }
	if path := a.get(0, "", nil); strings.HasSuffix(name, "attr") {
		part, a = func(item any) any { return a.follow(item, path) }, a.skip(1)
	}
	if len(a.placed) > 0 {
		passes = testNamed(a.string(0, "", ""))
	}
	return slices.DeleteFunc(slices.Clone(items), func(item any) bool { return passes(part(item), a.skip(1)) != (name[0] == 's') })
}

func sorted(items []any, a arguments) any {
	key := func(item any) any {
		if item = a.attribute(item); is[string](item) {
			return recase(item.(string), "lower", a.run)
		}
		return item
	}
	direction := map[bool]int{false: 1, true: -1}[truth(a.get(0, "reverse", false))]
	return slices.SortedStableFunc(slices.Values(items), func(x, y any) int {
		a.spend(stepCost)
		return direction * a.order(key(x), key(y))
	})
}

func toNumber(value any, a arguments) float64 {
	if n, ok := number(value); ok {
		return n
	}
	n, err := strconv.ParseFloat(strings.TrimSpace(a.text(value)), 64)
	if err != nil {
		n, _ = number(a.get(0, "default", nil))
	}
	return n
}

func spaces(width any) string { return strings.Repeat(" ", int(max(0, min(as[int64](width), 64)))) }

func toJSON(value any, a arguments) any {
	style := ordered.Style{Comma: ", ", Colon: ": ", SortKeys: truth(a.get(3, "sort_keys", false)), MaxBytes: MaxOutput}
	if width := a.get(1, "indent", nil); width != nil {
		style.Indent, style.Comma = spaces(width), ","
	}
	if pair := a.get(2, "separators", nil); pair != nil {
		style.Comma, style.Colon = as[string](a.index(pair, int64(0))), as[string](a.index(pair, int64(1)))
	}
	text, err := style.Append(nil, value, 0)
	if err != nil {
		fail("tojson of %s: %w", kindOf(value), err)
	}
	a.reserve(len(text))
	a.spend(len(text))
	return string(text)
}

func indent(value any, a arguments) any {
	margin, lines := spaces(a.get(0, "width", int64(4))), split(a.text(value), arguments{run: a.run, placed: []any{"\n"}}).([]any)
	for i, line := range lines {
		if i == 0 && truth(a.get(1, "first", false)) || i > 0 && (line != "" || truth(a.get(2, "blank", false))) {
			lines[i] = a.calculate("~", margin, line)
		}
	}
	return a.join(lines, "\n")
}

var kindTests = map[string]func(any) bool{
	"defined":   func(v any) bool { return !is[undefined](v) },
	"undefined": is[undefined],
	"none":      func(v any) bool { return v == nil },
	"true":      func(v any) bool { return is[bool](v) && truth(v) },
	"false":     func(v any) bool { return is[bool](v) && !truth(v) },
	"boolean":   is[bool],
	"integer":   is[int64],
	"float":     is[float64],
	"number":    func(v any) bool { return is[int64](v) || is[float64](v) || is[bool](v) },
	"string":    is[string],
	"mapping":   is[*ordered.Object],
	"callable":  is[function],
	"iterable":  isIterable,
	"sequence":  isIterable,
	"odd":       func(v any) bool { return as[int64](v)%2 != 0 },
	"even":      func(v any) bool { return as[int64](v)%2 == 0 },
}

func isIterable(v any) bool {
	return is[string](v) || is[[]any](v) || is[*ordered.Object](v) || is[undefined](v)
}

var comparingTests = map[string]string{"==": "==", "eq": "==", "equalto": "==", "sameas": "==", "!=": "!=", "ne": "!=", "in": "in",
	"<": "<", "lt": "<", "<=": "<=", "le": "<=", ">": ">", "gt": ">", ">=": ">=", "ge": ">="}

func testNamed(name string) test {
	if passes := kindTests[name]; passes != nil {
		return func(v any, _ arguments) bool { return passes(v) }
	}
	op := comparingTests[name]
	if op == "" {
		unsupported("test", name)
	}
	return func(v any, a arguments) bool { return a.compare(op, v, a.get(0, "", nil)) }
}
