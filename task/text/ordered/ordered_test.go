package ordered

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestKeysKeepTheirOrder(t *testing.T) {
	const text = `{"z": [1, 2.0, 1e-07, null], "a": {"é\n\u0001": true}, "m": {}}`
	if value, err := Parse([]byte(text)); Text(value) != text {
		t.Errorf("got %s, %v", Text(value), err)
	}
	if _, err := Parse([]byte(strings.Repeat("[", 99) + strings.Repeat("]", 99))); err == nil {
		t.Error("took any depth")
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"a": [1, -2.5e30, "\ud83e"], "a": null}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if value, err := Parse(data); err == nil && (!json.Valid(data) || !json.Valid([]byte(Text(value)))) {
			t.Errorf("%q became %q", data, Text(value))
		}
	})
}
