package jinja

import (
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"edged/task/text/ordered"
)

type arguments struct {
	*run
	placed []any
	named  *ordered.Object
}

func (a arguments) lookup(place int, name string) (any, bool) {
	if place < len(a.placed) {
		return a.placed[place], true
	}
	return a.named.Lookup(name)
}

func (a arguments) get(place int, name string, fallback any) any {
	if value, given := a.lookup(place, name); given {
		return value
	}
	return fallback
}

func (a arguments) string(place int, name, fallback string) string {
	return a.text(as[string](a.get(place, name, fallback)))
}

func (a arguments) skip(count int) arguments {
	a.placed = a.placed[min(count, len(a.placed)):]
	return a
}

func call(callee any, a arguments) any {
	f, ok := callee.(function)
	if !ok {
		fail("cannot call %s", kindOf(callee))
	}
	return f(a)
}

func global(name string) function {
	switch name {
	case "raise_exception":
		return func(a arguments) any { panic(Refusal(a.text(a.get(0, "message", "")))) }
	case "strftime_now":
		return func(a arguments) any { return strftime(time.Now(), a.string(0, "format", ""), a.run) }
	case "range":
		return countRange
	case "dict":
		return func(a arguments) any { return a.dictionary() }
	case "namespace":
		return func(a arguments) any { return namespace{a.dictionary()} }
	}
	return nil
}

func (a arguments) dictionary() *ordered.Object {
	object := &ordered.Object{}
	for _, source := range append(slices.Clone(a.placed), a.named) {
		for _, key := range a.items(as[*ordered.Object](source)) {
			a.spend(8 * stepCost)
			object.Set(key.(string), a.index(source, key))
		}
	}
	return object
}

func countRange(a arguments) any {
	from, to, step := int64(0), as[int64](a.get(0, "", nil)), as[int64](a.get(2, "", int64(1)))
	if len(a.placed) > 1 {
		from, to = to, as[int64](a.placed[1])
	}
	list := []any{}
	for i := from; step > 0 && i < to || step < 0 && i > to; i += step {
		if list = append(list, i); len(list) > maxItems {
			break
		}
	}
	a.reserveItems(len(list))
	return list
}

func strftime(now time.Time, format string, r *run) string {
	r.reserve(8 * len(format))
	pairs := []string{"%%", "%"}
	for code, layout := range map[string]string{"%Y": "2006", "%y": "06", "%m": "01", "%d": "02", "%-d": "2", "%b": "Jan", "%B": "January",
		"%a": "Mon", "%A": "Monday", "%H": "15", "%I": "03", "%M": "04", "%S": "05", "%p": "PM", "%Z": "MST"} {
		pairs = append(pairs, code, now.Format(layout))
	}
	return strings.NewReplacer(pairs...).Replace(format)
}

func callMethod(value any, name string, a arguments) any {
	switch v := value.(type) {
	case string:
		if method := stringMethod(name); method != nil {
			return method(a.text(v), a)
		}
	case *ordered.Object:
		switch name {
		case "get":
			if found, ok := v.Lookup(a.text(a.get(0, "", nil))); ok {
				return found
			}
			return a.get(1, "", nil)
		case "keys":
			return a.items(v)
		case "values":
			return mapped(a.items(v), func(key any) any { return a.index(v, key) })
		case "items":
			return pairsOf(v, a)
		}
	}
	if f, ok := a.index(value, name).(function); ok {
		return f(a)
	}
	fail("%s has no method %.40q", kindOf(value), name)
	return nil
}

func mapped(items []any, change func(any) any) []any {
	list := make([]any, len(items))
	for i, item := range items {
		list[i] = change(item)
	}
	return list
}

func pairsOf(value any, a arguments) any {
	if !is[undefined](value) {
		as[*ordered.Object](value)
	}
	return mapped(a.items(value), func(key any) any { return []any{key, a.index(value, key)} })
}

func stringMethod(name string) func(string, arguments) any {
	switch name {
	case "strip", "lstrip", "rstrip":
		return func(text string, a arguments) any { return strip(text, name[0], a) }
	case "startswith":
		return affixed(strings.HasPrefix)
	case "endswith":
		return affixed(strings.HasSuffix)
	case "upper", "lower", "title", "capitalize":
		return func(text string, a arguments) any { return recase(text, name, a.run) }
	case "split":
		return split
	case "splitlines":
		return func(text string, a arguments) any {
			a.reserveItems(strings.Count(text, "\n"))
			return mapped(a.listOfStrings(slices.Collect(strings.Lines(text))), func(line any) any { return strings.TrimRight(line.(string), "\r\n") })
		}
	case "replace":
		return replace
	case "join":
		return func(text string, a arguments) any { return a.join(a.items(a.get(0, "", nil)), text) }
	case "count":
		return func(text string, a arguments) any { return int64(strings.Count(text, a.string(0, "", ""))) }
	case "find":
		return func(text string, a arguments) any {
			if at := strings.Index(text, a.string(0, "", "")); at >= 0 {
				return int64(utf8.RuneCountInString(text[:at]))
			}
			return int64(-1)
		}
	case "format":
		return func(text string, a arguments) any { return fill(text, "{}", a) }
	}
	return nil
}

func strip(text string, side byte, a arguments) string {
	unwanted := unicode.IsSpace
	if a.get(0, "chars", nil) != nil {
		chars := a.string(0, "chars", "")
		unwanted = func(r rune) bool { return strings.ContainsRune(a.text(chars), r) }
	}
	if side != 'r' {
		text = strings.TrimLeftFunc(text, unwanted)
	}
	if side != 'l' {
		text = strings.TrimRightFunc(text, unwanted)
	}
	return text
}

func affixed(has func(text, affix string) bool) func(string, arguments) any {
	return func(text string, a arguments) any {
		affixes, isList := a.get(0, "", nil).([]any)
		if !isList {
			affixes = []any{a.get(0, "", nil)}
		}
		return slices.ContainsFunc(a.items(affixes), func(affix any) bool { return has(text, a.text(as[string](affix))) })
	}
}

// recase keeps bytes that are not UTF-8, as the tokenizer's guards are.
func recase(text, style string, r *run) string {
	r.reserve(len(text))
	out, inWord := make([]byte, 0, len(text)), false
	for i, c := range text {
		switch {
		case c == utf8.RuneError && !strings.HasPrefix(text[i:], "\uFFFD"):
			out = append(out, text[i])
		case style == "upper" || style == "capitalize" && i == 0 || style == "title" && !inWord:
			out = utf8.AppendRune(out, unicode.ToUpper(c))
		default:
			out = utf8.AppendRune(out, unicode.ToLower(c))
		}
		inWord = unicode.IsLetter(c)
	}
	return string(out)
}

func split(text string, a arguments) any {
	if a.get(0, "sep", nil) == nil {
		return a.listOfStrings(strings.Fields(text))
	}
	limit := as[int64](a.get(1, "maxsplit", int64(-1)))
	if limit < 0 || limit > maxItems {
		limit = maxItems
	}
	separator := a.string(0, "sep", "")
	return a.listOfStrings(strings.SplitN(text, separator, min(int(limit), strings.Count(text, separator))+1))
}

func replace(text string, a arguments) any {
	from, to := a.string(0, "old", ""), a.string(1, "new", "")
	a.reserve(len(text) + strings.Count(text, from)*len(to))
	return strings.Replace(text, from, to, int(as[int64](a.get(2, "count", int64(-1)))))
}

// fill puts the arguments in the places of the marks.
func fill(text, mark string, a arguments) any {
	var parts []any
	for i, part := range strings.SplitN(text, mark, len(a.placed)+1) {
		parts = append(parts, part, a.get(i, "", ""))
	}
	return a.join(parts, "")
}
