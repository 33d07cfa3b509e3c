// Package tomlfile reads hand-written TOML so that every complaint names the
// line and the key. Keys match in any letter case, and with - for _.
package tomlfile

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"

	"edged/internal/plaintext"
)

// MaxBytes bounds a document.
const MaxBytes = 256 << 10

// Table is one table of a document. Its getters note a wrong value and return
// the fallback, so a caller reads every key and then checks Err once.
type Table struct {
	doc    *document
	path   string // such as "variant[2]"; empty at the top
	values map[string]any
	asked  []string
}

type document struct {
	lines  map[string]int
	tables []*Table
	err    error
}

// Parse returns the top table of a document.
func Parse(data []byte) (*Table, error) { return parse(data, syntaxError) }

// ParsePrivate is Parse for a document whose errors are shown to others. It quotes
// nothing of a line that is not TOML, since that may be a secret pasted in the wrong way.
func ParsePrivate(data []byte) (*Table, error) { return parse(data, privateSyntaxError) }

func parse(data []byte, describe func(data []byte, err error) error) (*Table, error) {
	if len(data) > MaxBytes {
		return nil, fmt.Errorf("larger than the limit of %d KiB", MaxBytes>>10)
	}
	data = plaintext.Normalize(data)
	var values map[string]any
	if err := toml.Unmarshal(data, &values); err != nil {
		return nil, describe(data, err)
	}
	doc := &document{lines: keyLines(data)}
	return doc.table("", values), nil
}

func syntaxError(data []byte, err error) error {
	var decode *toml.DecodeError
	if !errors.As(err, &decode) {
		return fmt.Errorf("not valid TOML: %w", err)
	}
	line, _ := decode.Position()
	lines := strings.Split(string(data), "\n")
	text := strings.TrimSpace(lines[min(max(line, 1), len(lines))-1])
	return fmt.Errorf("line %d: %s, in %.80q: write key = value once per key, with text in straight quotes",
		line, strings.TrimPrefix(decode.Error(), "toml: "), text)
}

func privateSyntaxError(_ []byte, err error) error {
	const advice = "write key = value once per key, with text in straight quotes"
	decode, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return errors.New("not valid TOML: " + advice)
	}
	line, column := decode.Position()
	return fmt.Errorf("line %d: not valid TOML at column %d: %s", line, column, advice)
}

func (d *document) table(path string, values map[string]any) *Table {
	t := &Table{doc: d, path: path, values: map[string]any{}}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if t.Has(fold(key)) {
			t.Refuse(fold(key), "is set twice in different spellings: keep one")
		}
		t.values[fold(key)] = values[key]
	}
	d.tables = append(d.tables, t)
	return t
}

func fold(key string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(key)), "-", "_")
}

func join(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}

// Err returns the document's first problem. A key that no getter asked for
// comes first, since a misspelt key also shows up as a missing one.
func (t *Table) Err() error {
	for _, table := range t.doc.tables {
		for _, key := range slices.Sorted(maps.Keys(table.values)) {
			if !slices.Contains(table.asked, key) {
				return table.Errorf(key, "is not a known key: here you can set %s%s", strings.Join(table.asked, ", "), table.suggest(key))
			}
		}
	}
	return t.doc.err
}

// Errorf describes a problem with key, at its line or else at its table's.
func (t *Table) Errorf(key, format string, args ...any) error {
	path := join(t.path, key)
	err := fmt.Errorf("%.80s %w", path, fmt.Errorf(format, args...))
	for _, place := range []string{path, t.path} {
		if line, ok := t.doc.lines[place]; ok {
			return fmt.Errorf("line %d: %w", line, err)
		}
	}
	return err
}

// Refuse notes a problem with key for Err.
func (t *Table) Refuse(key, format string, args ...any) {
	if t.doc.err == nil {
		t.doc.err = t.Errorf(key, format, args...)
	}
}

// Has reports whether key is set.
func (t *Table) Has(key string) bool {
	_, ok := t.values[key]
	return ok
}

// Inherit gives key the value that it has in another table, unless it has one here.
func (t *Table) Inherit(from *Table, key string) {
	if from.Has(key) && !t.Has(key) {
		t.values[key] = from.values[key]
	}
}

// Keys lists the keys that are set, spelt as the getters spell them.
func (t *Table) Keys() []string { return slices.Sorted(maps.Keys(t.values)) }

// Value returns key's value as the TOML library decodes it, or nil.
func (t *Table) Value(key string) any {
	key = fold(key)
	if !slices.Contains(t.asked, key) {
		t.asked = append(t.asked, key)
	}
	return t.values[key]
}

// String returns text without its surrounding spaces.
func (t *Table) String(key, fallback string) string {
	switch v := t.Value(key).(type) {
	case nil:
	case string:
		return strings.TrimSpace(v)
	default:
		t.Refuse(key, "must be text: put it in quotes")
	}
	return fallback
}

// Choice returns one of choices, written in any letter case. The first is the default.
func (t *Table) Choice(key string, choices ...string) string {
	choice := strings.ToLower(t.String(key, choices[0]))
	if !slices.Contains(choices, choice) {
		t.Refuse(key, "is %.40q: use one of %s", choice, strings.Join(choices, ", "))
		return choices[0]
	}
	return choice
}

// Bool returns true or false, which may also be in quotes.
func (t *Table) Bool(key string, fallback bool) bool {
	v := t.Value(key)
	if v == nil {
		return fallback
	}
	value, err := strconv.ParseBool(strings.TrimSpace(fmt.Sprint(v)))
	if err != nil {
		t.Refuse(key, "is %.40q: use true or false", fmt.Sprint(v))
		return fallback
	}
	return value
}

// Number returns a number from low to high.
func (t *Table) Number(key string, fallback, low, high float64) float64 {
	v := t.Value(key)
	if v == nil {
		return fallback
	}
	n, ok := number(v)
	if !ok || n < low || n > high {
		t.Refuse(key, "is %.40q: use a number from %g to %g", fmt.Sprint(v), low, high)
		return fallback
	}
	return n
}

// Int returns a whole number from low to high.
func (t *Table) Int(key string, fallback, low, high int) int {
	n := t.Number(key, float64(fallback), float64(low), float64(high))
	if n != math.Trunc(n) {
		t.Refuse(key, "is %g: use a whole number", n)
	}
	return int(n)
}

// Numbers returns a list of numbers, taking a lone number as a list of one.
func (t *Table) Numbers(key string) []float64 {
	v := t.Value(key)
	items, isList := v.([]any)
	if !isList && v != nil {
		items = []any{v}
	}
	var numbers []float64
	for _, item := range items {
		n, ok := number(item)
		if !ok {
			t.Refuse(key, "holds %.40q: use numbers only, as in [0.5, 0.5, 0.5]", fmt.Sprint(item))
			return nil
		}
		numbers = append(numbers, n)
	}
	return numbers
}

func number(v any) (n float64, ok bool) {
	switch v := v.(type) {
	case int64:
		n, ok = float64(v), true
	case float64:
		n, ok = v, true
	case string:
		parsed, err := strconv.ParseFloat(strings.TrimSpace(v), 64)
		n, ok = parsed, err == nil
	}
	return n, ok && !math.IsNaN(n) && !math.IsInf(n, 0)
}

// Duration returns a time such as "50ms", from low to high.
func (t *Table) Duration(key string, fallback, low, high time.Duration) time.Duration {
	v := t.Value(key)
	if v == nil {
		return fallback
	}
	text := fmt.Sprint(v)
	d, err := time.ParseDuration(strings.ToLower(strings.Join(strings.Fields(text), "")))
	if err != nil || d < low || d > high {
		t.Refuse(key, `is %.40q: use a time with its unit, such as "500ms" or "10s", from %s to %s`, text, low, high)
		return fallback
	}
	return d
}

// Table returns the table under key, which is empty when absent.
func (t *Table) Table(key string) *Table {
	v := t.Value(key)
	values, ok := v.(map[string]any)
	if !ok && v != nil {
		t.Refuse(key, "must be a table: start it with the line [%s]", key)
	}
	return t.doc.table(join(t.path, key), values)
}

// Tables returns the [[key]] tables in order, taking a lone [key] as a list of one.
func (t *Table) Tables(key string) []*Table {
	v := t.Value(key)
	items, isList := v.([]any)
	if !isList && v != nil {
		return []*Table{t.Table(key)}
	}
	var tables []*Table
	for i, item := range items {
		values, ok := item.(map[string]any)
		if !ok {
			t.Refuse(key, "must be a list of tables: start each with the line [[%s]]", key)
			return nil
		}
		tables = append(tables, t.doc.table(indexed(join(t.path, key), i+1), values))
	}
	return tables
}
