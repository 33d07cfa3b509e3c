package jinja

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"edged/task/text/ordered"
)

// A value is one of package ordered's, a namespace, a *loopState, a function, or undefined.
type (
	undefined string // holds the name that was not found
	function  func(arguments) any
)

func kindOf(value any) string {
	switch v := value.(type) {
	case nil:
		return "none"
	case undefined:
		return "the undefined " + strconv.Quote(string(v[:min(len(v), 40)]))
	case bool:
		return "a boolean"
	case int64, float64:
		return "a number"
	case string:
		return "a string"
	case []any:
		return "a list"
	case *ordered.Object:
		return "a mapping"
	}
	return "an object"
}

func is[T any](value any) bool {
	_, ok := value.(T)
	return ok
}

func as[T any](value any) T {
	v, ok := value.(T)
	if !ok {
		fail("expected %s, not %s", kindOf(v), kindOf(value))
	}
	return v
}

func truth(value any) bool {
	switch v := value.(type) {
	case nil, undefined:
		return false
	case string:
		return v != ""
	case []any:
		return len(v) > 0
	case *ordered.Object:
		return len(v.Keys()) > 0
	}
	n, isNumber := number(value)
	return !isNumber || n != 0
}

func number(value any) (float64, bool) {
	switch v := value.(type) {
	case int64:
		return float64(v), true
	case float64:
		return v, true
	case bool:
		if v {
			return 1, true
		}
		return 0, true
	}
	return 0, false
}

// text is Python's str.
func (r *run) text(value any) string {
	switch v := value.(type) {
	case string:
		r.spend(len(v) / 16) // for whatever now reads it
		return v
	case undefined:
		return ""
	}
	var out strings.Builder
	r.represent(&out, value, 0)
	return out.String()
}

// represent is Python's repr.
func (r *run) represent(out *strings.Builder, value any, depth int) {
	if r.spend(stepCost); depth > maxDepth || out.Len() > MaxOutput {
		fail("a value is too large or too deep to write")
	}
	switch v := value.(type) {
	case nil:
		out.WriteString("None")
	case bool:
		out.WriteString(map[bool]string{true: "True", false: "False"}[v])
	case int64, float64:
		out.WriteString(ordered.Text(v))
	case string:
		r.reserve(len(v))
		quote := "'"
		if strings.Contains(v, "'") && !strings.Contains(v, `"`) {
			quote = `"`
		}
		out.WriteString(quote + strings.NewReplacer(`\`, `\\`, quote, `\`+quote, "\n", `\n`, "\r", `\r`, "\t", `\t`).Replace(v) + quote)
	case []any, *ordered.Object:
		object, isObject := v.(*ordered.Object)
		brackets := map[bool]string{true: "{}", false: "[]"}[isObject]
		out.WriteByte(brackets[0])
		for i, item := range r.items(v) {
			if i > 0 {
				out.WriteString(", ")
			}
			if r.represent(out, item, depth+1); isObject {
				out.WriteString(": ")
				r.represent(out, object.Get(item.(string)), depth+1)
			}
		}
		out.WriteByte(brackets[1])
	default:
		fail("cannot write %s", kindOf(value))
	}
}

// maxItems bounds a list that is made from a string, a range or other lists.
const maxItems = 1 << 18

func (r *run) reserveItems(count int) {
	if count > maxItems || count < 0 {
		fail("it makes a list of more than %d items", maxItems)
	}
	r.spend(2 * stepCost * count)
}

func (r *run) listOfStrings(texts []string) []any {
	r.reserveItems(len(texts))
	list := make([]any, len(texts))
	for i, text := range texts {
		list[i] = text
	}
	return list
}

// items is what a loop over the value sees. The caller must not change it.
func (r *run) items(value any) []any {
	switch v := value.(type) {
	case undefined:
		return nil
	case string:
		r.reserveItems(utf8.RuneCountInString(v))
		return r.listOfStrings(strings.Split(v, ""))
	case *ordered.Object:
		return r.listOfStrings(v.Keys())
	}
	list := as[[]any](value)
	r.spend(stepCost * len(list))
	return list
}

func (r *run) length(value any) int {
	switch v := value.(type) {
	case string:
		return utf8.RuneCountInString(r.text(v))
	case []any:
		return len(v)
	}
	return len(r.items(value))
}

func (r *run) index(value, key any) any {
	name, _ := key.(string)
	switch v := value.(type) {
	case undefined:
		fail("cannot look into %s", kindOf(v))
	case namespace:
		return r.index(v.Object, key)
	case *loopState:
		return v.field(name)
	case *ordered.Object:
		if found, ok := v.Lookup(r.text(key)); ok {
			return found
		}
	case string, []any:
		i, isIndex := key.(int64)
		if !isIndex {
			break
		}
		n := int64(r.length(v))
		if i < 0 {
			i += n
		}
		if list, isList := v.([]any); i >= 0 && i < n && isList {
			return list[i]
		} else if i >= 0 && i < n {
			return r.slice(v, i, i+1, nil)
		}
	}
	return undefined(name)
}

func (r *run) slice(value, from, to, by any) any {
	n, step := int64(r.length(value)), int64(1)
	if by != nil {
		step = max(min(as[int64](by), n+1), -n-1)
	}
	low, high, start, end := int64(0), n, int64(0), n
	if step == 0 {
		fail("a slice has a step of zero")
	} else if step < 0 {
		low, high, start, end = -1, n-1, n-1, -1
	}
	for bound, given := range map[*int64]any{&start: from, &end: to} {
		if given != nil {
			if *bound = as[int64](given); *bound < 0 {
				*bound += n
			}
			*bound = max(low, min(*bound, high))
		}
	}
	text, isText := value.(string)
	if isText && step == 1 {
		return text[offsetOf(text, start):offsetOf(text, max(start, end))]
	}
	items, picked := r.items(value), []any{}
	for i := start; step > 0 && i < end || step < 0 && i > end; i += step {
		picked = append(picked, items[i])
	}
	if isText {
		return r.join(picked, "")
	}
	return picked
}

func offsetOf(text string, character int64) int {
	for offset := range text {
		if character--; character < 0 {
			return offset
		}
	}
	return len(text)
}

func (r *run) join(items []any, separator string) string {
	var out strings.Builder
	for i, item := range items {
		if i > 0 {
			out.WriteString(separator)
		}
		if out.WriteString(r.text(item)); out.Len() > MaxOutput {
			break
		}
	}
	r.reserve(out.Len())
	return out.String()
}
