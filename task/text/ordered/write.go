package ordered

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
)

// Style is the arguments of Python's json.dumps, and a limit.
type Style struct {
	Indent       string
	Comma, Colon string
	SortKeys     bool
	MaxBytes     int // zero for any
}

// Text writes a value that came from Parse as Python does by default, but with Unicode unescaped.
func Text(value any) string {
	text, _ := Style{Comma: ", ", Colon: ": "}.Append(nil, value, 0)
	return string(text)
}

// Append writes a value that is nested depth deep.
func (s Style) Append(out []byte, value any, depth int) ([]byte, error) {
	if depth > 2*MaxDepth || s.MaxBytes > 0 && len(out) > s.MaxBytes {
		return nil, errors.New("the JSON is too large or too deep")
	}
	switch v := value.(type) {
	case nil:
		return append(out, "null"...), nil
	case bool:
		return strconv.AppendBool(out, v), nil
	case int64:
		return strconv.AppendInt(out, v, 10), nil
	case float64:
		return append(out, Float(v)...), nil
	case json.Number:
		return append(out, v...), nil
	case string:
		return appendString(out, v), nil
	case []any:
		return s.appendAll(out, "[]", len(v), depth, func(out []byte, i int) ([]byte, error) { return s.Append(out, v[i], depth+1) })
	case *Object:
		keys := v.Keys()
		if s.SortKeys {
			keys = slices.Sorted(slices.Values(keys))
		}
		return s.appendAll(out, "{}", len(keys), depth, func(out []byte, i int) ([]byte, error) {
			return s.Append(append(appendString(out, keys[i]), s.Colon...), v.Get(keys[i]), depth+1)
		})
	}
	return nil, errors.New("the value has no form in JSON")
}

func (s Style) appendAll(out []byte, brackets string, count, depth int, item func([]byte, int) ([]byte, error)) (_ []byte, err error) {
	out = append(out, brackets[0])
	for i := range count {
		if i > 0 {
			out = append(out, s.Comma...)
		}
		if out, err = item(s.newLine(out, depth+1), i); err != nil {
			return nil, err
		}
	}
	if count > 0 {
		out = s.newLine(out, depth)
	}
	return append(out, brackets[1]), nil
}

func (s Style) newLine(out []byte, depth int) []byte {
	if s.Indent == "" {
		return out
	}
	out = append(out, '\n')
	for range depth {
		out = append(out, s.Indent...)
	}
	return out
}

// Escape is how a JSON string spells a byte, or empty if it stands for itself.
func Escape(b byte) string {
	if i := slices.Index([]byte("\"\\\n\r\t\b\f"), b); i >= 0 {
		return `\` + `"\nrtbf`[i:i+1]
	}
	if b < ' ' {
		return fmt.Sprintf(`\u%04x`, b)
	}
	return ""
}

// appendString passes on bytes that are not UTF-8, as the tokenizer's guards are.
func appendString(out []byte, text string) []byte {
	out = append(out, '"')
	for _, b := range []byte(text) {
		if escape := Escape(b); escape != "" {
			out = append(out, escape...)
		} else {
			out = append(out, b)
		}
	}
	return append(out, '"')
}
