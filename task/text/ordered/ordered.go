// Package ordered reads and writes JSON whose keys keep their order, which a model was trained on.
// A value is nil, a bool, an int64, a float64, a string, a []any or an *Object.
package ordered

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
)

// MaxDepth bounds the nesting of a value.
const MaxDepth = 64

// Object is a JSON object. A nil one is empty.
type Object struct {
	keys   []string
	values map[string]any
}

// Of makes an object of alternating keys and values.
func Of(pairs ...any) *Object {
	o := &Object{}
	for i := 0; i < len(pairs); i += 2 {
		o.Set(pairs[i].(string), pairs[i+1])
	}
	return o
}

// Keys must not be changed.
func (o *Object) Keys() []string {
	if o == nil {
		return nil
	}
	return o.keys
}

// Lookup tells a missing key from a null.
func (o *Object) Lookup(key string) (value any, ok bool) {
	if o != nil {
		value, ok = o.values[key]
	}
	return value, ok
}

// Get gives nil for a missing key.
func (o *Object) Get(key string) any {
	value, _ := o.Lookup(key)
	return value
}

// Set adds a key at the end, or replaces its value.
func (o *Object) Set(key string, value any) {
	if o.values == nil {
		o.values = map[string]any{}
	}
	if _, ok := o.values[key]; !ok {
		o.keys = append(o.keys, key)
	}
	o.values[key] = value
}

// Parse reads one value.
func Parse(data []byte) (any, error) { return parse(data, false) }

// ParseExact is Parse, except that a number which a float64 might round stays a json.Number.
func ParseExact(data []byte) (any, error) { return parse(data, true) }

// float64Digits is how many decimal digits survive in a float64.
const float64Digits = 15

func parse(data []byte, exact bool) (any, error) {
	tokens := json.NewDecoder(bytes.NewReader(data))
	tokens.UseNumber()
	value, err := read(tokens, 0, exact)
	if err != nil {
		return nil, err
	}
	if _, err := tokens.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("there is more after the JSON value")
	}
	return value, nil
}

func read(tokens *json.Decoder, depth int, exact bool) (any, error) {
	token, err := tokens.Token()
	if number, ok := token.(json.Number); ok {
		if n, err := number.Int64(); err == nil {
			return n, nil
		}
		if exact && len(number) > float64Digits {
			return number, nil
		}
		return number.Float64()
	}
	if token != json.Delim('[') && token != json.Delim('{') {
		return token, err
	}
	if depth == MaxDepth {
		return nil, fmt.Errorf("the JSON is nested more than %d deep", MaxDepth)
	}
	items := []any{}
	for tokens.More() {
		item, err := read(tokens, depth+1, exact)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	if _, err = tokens.Token(); err != nil || token == json.Delim('[') {
		return items, err
	}
	return Of(items...), nil
}

// MapStrings copies a value, with change applied to every string and key.
func MapStrings(value any, change func(string) string) any {
	switch v := value.(type) {
	case string:
		return change(v)
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = MapStrings(item, change)
		}
		return list
	case *Object:
		object := &Object{}
		for _, key := range v.Keys() {
			object.Set(change(key), MapStrings(v.Get(key), change))
		}
		return object
	}
	return value
}

// Float writes a number as Python does.
func Float(f float64) string {
	if size := math.Abs(f); size != 0 && (size < 1e-4 || size >= 1e16) || math.IsNaN(f) {
		return strconv.FormatFloat(f, 'e', -1, 64)
	}
	text := strconv.FormatFloat(f, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}
