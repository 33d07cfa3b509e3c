package grammar

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"edged/task/text/ordered"
)

// zodEmail and pydanticDecimal are the patterns that those libraries write.
const (
	zodEmail        = `^(?!\\.)(?!.*\\.\\.)([A-Za-z0-9_'+\\-\\.]*)[A-Za-z0-9_+-]@([A-Za-z0-9][A-Za-z0-9\\-]*\\.)+[A-Za-z]{2,}$`
	pydanticDecimal = `^(?!^[-+.]*$)[+-]?0*\\d*\\.?\\d*$`
)

// Each schema has texts that it must accept, and after "!" some that it must not.
var schemas = map[string][]string{
	`true`: {
		`{"a": [1.5e-3, null, {}], "b": "\u00e9\/"}`, "[\r\n\t1 ,\n2\n]", `"\ud83e\uDD99"`, `0.1234567890123456789012345678901234567890E+300`, "!",
		`01`, `[1,]`, `"\ud800"`, `"\udc00"`, "\"\n\"", "\"\xed\xa0\x80\"", "\"\xe0\x80\x80\"", "\"\xc0\xa0\"", "\"\xf4\x90\x80\x80\"", "[\n\n\n]", "[     ]"},

	// Objects.
	`{"type": "object"}`: {`{}`, `{"a": 1, "ab": {"a": 1}, "": 2}`, "!", `[]`, `{"a": 1, "a": 1}`, `{"a": 1, "\u0061": 2}`},
	`{"type": "object", "properties": {}, "additionalProperties": true}`: {`{"any": 1}`, "!"},
	`{"properties": {"a": {"type": "boolean"}, "b": {"type": "null"}, "c": {"const": "x"}}, "required": ["b"], "additionalProperties": false}`: {
		`{"b": null}`, `{"b":null,"a":true}`, `{"c":"\u0078","\u0062":null}`, `7`, "!", `{}`, `{"a": true}`, `{"b": null,}`, `{"b": null, "d": 1}`},
	`{"type": "object", "properties": {"a": {"enum": [1, "x", null, [1]]}, "b": false}}`: {`{"a": [1.0], "bb": 1}`, "!", `{"a": 2}`, `{"b": 1}`},
	`{"type": "object", "additionalProperties": {"type": "integer"}, "required": ["n"], "maxProperties": 2}`: {
		`{"m": 2, "n": 1}`, "!", `{"n": "1"}`, `{"l": 1, "m": 2, "n": 3}`},
	`{"type": "object", "propertyNames": {"pattern": "^[ab]$"}, "minProperties": 2}`: {`{"b": 1, "a": 2}`, "!", `{"a": 1}`, `{"a": 1, "c": 2}`},
	`{"type": "object", "patternProperties": {"^x": {"type": "integer"}, "y$": {"minimum": 3}}, "additionalProperties": false}`: {
		`{"xy": 3, "x": 1, "y": "s"}`, "!", `{"xy": 2}`, `{"xy": 3.5}`, `{"z": 1}`},
	`{"type": "object", "dependentRequired": {"a": ["b"]}}`: {`{"b": 1}`, `{"a": 1, "b": 2}`, "!", `{"a": 1}`},
	`{"const": {"a": [1, {"b": "é"}], "c": null}}`:          {`{"c":null,"a":[1e0,{"b":"\u00E9"}]}`, "!", `{"c":null}`},

	// Strings.
	`{"type": "string", "minLength": 2, "maxLength": 3}`:                         {`"猫🦙"`, `"\n\"é"`, `"\ud83e\udd99ab"`, "!", `"猫"`, `"\ud83e\udd99"`, `"abcd"`},
	`{"type": "string", "enum": ["a", "b/", 3], "minLength": 2}`:                 {`"b/"`, `"b\/"`, "!", `"a"`, `3`},
	`{"type": "string", "pattern": "^https://"}`:                                 {`"https://example.com/a"`, `"https:\/\/"`, "!", `" https://"`},
	`{"type": "string", "pattern": "^([a-cé-猫]{2}|\"\\\\)-\\d+$"}`:               {`"aé-10"`, `"\"\\-1"`, "!", `"ad-1"`, `"aa-"`, `"aa-1\n"`},
	`{"type": "string", "pattern": "^(abc)*$", "minLength": 4, "maxLength": 10}`: {`"abcabc"`, `"abcabcabc"`, "!", `"abc"`, `"abcabcabcabc"`},
	`{"type": "string", "format": "email", "pattern": "` + zodEmail + `"}`:       {`"a.b@example.com"`, "!", `".a@example.com"`, `"a..b@example.com"`},
	`{"type": "string", "format": "cuid2", "pattern": "^[0-9a-z]+$"}`:            {`"a1"`, "!", `"A"`},
	`{"type": "string", "format": "uri", "maxLength": 20}`:                       {`"https://a.b/c?d#e"`, "!", `"a b"`, `"/a"`, `"https://example.com/long"`},
	`{"type": "array", "prefixItems": [{"format": "date-time"}, {"format": "uuid"}, {"format": "ipv6"}, {"format": "date"}, {"format": "ipv4"}],
		"allOf": [{"items": {"type": "string"}}], "minItems": 5, "items": false}`: {
		`["0400-02-29t23:59:60.5z", "0A000000-0000-0000-0000-00000000000f", "::1.2.3.4", "2024-02-29", "1.2.3.4"]`, "!"},

	// Numbers.
	`{"type": "integer"}`:                                                  {`123456789012345678901234567890`, `-1.0`, `1e3`, "!", `1.5`, `1e-1`},
	`{"type": "number", "minimum": 0}`:                                     {`1767225600000`, `1e-300`, `0.12345678901234567890123456789012`, `-0.0`, "!", `-1e-300`},
	`{"type": "integer", "minimum": -15, "exclusiveMaximum": 120}`:         {`-15`, `0`, `119`, `1.0`, `1e2`, "!", `-16`, `120`, `007`, `2e2`},
	`{"type": "integer", "maximum": 18446744073709551615}`:                 {`18446744073709551615`, "!", `18446744073709551616`},
	`{"type": "integer", "minimum": 95, "maximum": 1000, "multipleOf": 7}`: {`98`, `994`, `7e2`, "!", `91`, `99`, `1001`},
	`{"type": "number", "exclusiveMinimum": 0.1, "maximum": 0.35}`: {
		`0.1000000000000000000000000000000001`, `0.35`, `35E-2`, `0.002e+002`, "!", `0.1`, `0.3500000000000000000000001`, `0.`, `0`},
	`{"type": "number", "maximum": -2.5, "multipleOf": 0.01}`: {`-2.5`, `-19.99`, `-1e300`, "!", `-2.25`, `-3.001`, `3`},
	`{"type": "number", "not": {"type": "integer"}}`:          {`1.5`, `1e-1`, "!", `1`, `1.0`, `1.5e1`},

	// Arrays.
	`{"type": "array", "items": {"type": ["integer", "null"]}, "minItems": 1, "maxItems": 2}`:            {`[1]`, `[null, 2]`, "!", `[]`, `[1,2,3]`},
	`{"prefixItems": [{"const": 1}, {"const": 2}], "items": {"const": 3}, "minItems": 1, "maxItems": 3}`: {`[1]`, `[1,2,3]`, "!", `[]`, `[1,3]`, `[1,2,3,3]`},
	`{"type": "array", "items": {"type": "string"}, "uniqueItems": true}`:                                {`["a", "ab", ""]`, "!", `["a", "b", "\u0061"]`},
	`{"type": "array", "items": {"type": "number"}, "uniqueItems": true}`:                                {`[1, 10, 1.5]`, "!", `[10, 1e1]`, `[0, -0.0]`},
	`{"type": "array", "items": {"enum": ["a", "ab", 1, 10, true]}, "uniqueItems": true, "minItems": 5}`: {`[10, "ab", true, 1, "a"]`, "!", `[1, 10]`},

	// Combinations.
	`{"$ref": "#/$defs/tree", "$defs": {"tree": {"type": "object", "properties": {"kids": {"items": {"$ref": "#/$defs/tree"}, "maxItems": 2}}, "required": ["kids"]}}}`: {
		`{"kids": [{"kids": []}]}`, "!", `{"kids": [{}]}`},
	`{"type": "object", "properties": {"endless": {"$ref": "#/$defs/e"}}, "$defs": {"e": {"type": "array", "minItems": 1, "items": {"$ref": "#/$defs/e"}}}}`: {`{}`, "!"},
	`{"allOf": [{"properties": {"a": {"type": "integer"}}, "required": ["a"]}, {"properties": {"a": {"minimum": 5}}}]}`:                                      {`{"a": 5}`, "!", `{"a": 4}`, `{}`},
	`{"type": "integer", "oneOf": [{"multipleOf": 2}, {"multipleOf": 3}]}`:                                                                                   {`2`, `9`, "!", `6`, `5`, `0`},
	`{"type": "object", "oneOf": [
		{"properties": {"op": {"const": "not"}, "x": {"$ref": "#"}}, "required": ["op", "x"], "additionalProperties": false},
		{"properties": {"op": {"const": "is"}, "x": {"type": "boolean"}}, "required": ["op", "x"], "additionalProperties": false}]}`: {
		`{"x": {"x": true, "op": "is"}, "op": "not"}`, "!", `{"x": true, "op": "not"}`},
	`{"anyOf": [{"not": {}}, {"type": "string"}]}`:                                                 {`"a"`, "!", `null`},
	`{"anyOf": [{"type": "number"}, {"type": "string", "pattern": "` + pydanticDecimal + `"}]}`:    {`1`, `"-1.50"`, "!", `"-."`, `""`},
	`{"type": "integer", "if": {"minimum": 10}, "then": {"multipleOf": 10}, "else": {"const": 1}}`: {`1`, `20`, "!", `2`, `21`},
}

// dialects are spellings from OpenAPI and early drafts, which the other validator does not read.
var dialects = map[string][]string{
	`{"type": "string", "enum": ["a"], "nullable": true}`:            {`"a"`, `null`, "!", `"b"`},
	`{"type": "number", "minimum": 1, "exclusiveMinimum": true}`:     {`1.1`, "!", `1`},
	`{"type": "integer", "format": "int32", "maximum": null}`:        {`1`, "!"},
	`{"items": [{"type": "null"}], "additionalItems": {"const": 1}}`: {`[null, 1]`, "!", `[null, 2]`},
	`{"format": "uuid4"}`: {`"00000000-0000-4000-8000-000000000000"`, "!", `"00000000-0000-1000-8000-000000000000"`},

	`{"format": "ipvanyaddress"}`: {`"10.0.0.1"`, `"::1"`, "!", `"10.0.0"`},
	`{"format": "base64"}`:        {`""`, `"aGk+"`, `"aGk="`, `"aA=="`, "!", `"aGk"`, `"aGk-"`},
	`{"format": "base64url"}`:     {`"aGk-"`, "!", `"aGk+"`},

	// As zod writes startsWith("a").endsWith("z").
	`{"format": "ends_with", "allOf": [{"pattern": "^a.*"}, {"pattern": ".*z$"}]}`: {`"abz"`, "!", `"ab"`, `"bz"`},

	// As Pydantic writes a union whose tags have defaults.
	`{"discriminator": {"propertyName": "kind"}, "oneOf": [
		{"type": "object", "properties": {"kind": {"const": "a", "default": "a"}, "x": {"items": {"type": "integer"}}}, "required": ["x"]},
		{"type": "object", "properties": {"kind": {"const": "b", "default": "b"}, "y": {"items": {"type": "string"}}}, "required": ["y"]}]}`: {
		`{"x": [1], "kind": "a"}`, `{"kind": "b", "y": []}`, "!", `{"x": [1]}`, `{"kind": "b", "x": [1]}`,
	},
}

func compile(source string) (*Grammar, *Term, error) {
	g := New()
	t, err := g.Schema(context.Background(), json.RawMessage(source))
	return g, t, err
}

func accepts(t testing.TB, g *Grammar, start *Term, text string) bool {
	t.Helper()
	end := g.After(start, text)
	if err := g.Settle(); err != nil {
		t.Fatalf("%.200s: %v", text, err)
	}
	return end.Complete()
}

func TestSchemasAcceptAndReject(t *testing.T) {
	for _, table := range []map[string][]string{schemas, dialects} {
		for source, texts := range table {
			g, start, err := compile(source)
			if err != nil {
				t.Fatalf("%s: %v", source, err)
			}
			for i, text := range texts {
				if want := i < slices.Index(texts, "!"); accepts(t, g, start, text) != want {
					t.Errorf("%s: accepting %s should be %v", source, text, want)
				}
			}
		}
	}
}

func TestAnObjectSchemaAllowsNothingElse(t *testing.T) {
	g := New()
	schema := ordered.Of("properties", ordered.Of("a", ordered.Of("minimum", 0.1, "maximum", int64(3), "enum", []any{0.1, int64(4)})))
	start, err := g.ObjectSchema(t.Context(), schema)
	if err != nil || !accepts(t, g, start, `{"a": 0.1}`) || accepts(t, g, start, `{"a": 4}`) || accepts(t, g, start, `3`) {
		t.Errorf("it should allow only objects with a of 0.1: %v", err)
	}
	if _, err := g.ObjectSchema(t.Context(), ordered.Of("type", "string")); err == nil {
		t.Error("a string was taken for an object")
	}
}

func TestWhatCannotBeEnforcedIsRefusedByName(t *testing.T) {
	for source, want := range map[string]string{
		`{"properties": {"a": {"uniqueItems": true}}}`: "at #/properties/a: edged can enforce uniqueItems only",
		`{"contains": {}}`:                                                          "cannot enforce contains",
		`{"unevaluatedProperties": false}`:                                          "cannot enforce unevaluatedProperties",
		`{"format": "idn-email"}`:                                                   `the format "idn-email"`,
		`{"propertyNames": {"not": {"format": "colour"}}}`:                          `the format "colour"`,
		`{"oneOf": [{"items": {"type": "null"}}, {"type": "array"}]}`:               "at #/oneOf/0/items: edged cannot enforce that a value breaks",
		`{"$ref": "urn:example:a"}`:                                                 "only references within",
		`{"$ref": "#/$defs/a"}`:                                                     "does not define",
		`{"$ref": "#"}`:                                                             "refers to itself",
		`{"type": "number", "minimum": 2, "maximum": 1}`:                            "no value satisfies",
		`{"type": "object", "required": ["a"], "properties": {"a": {"$ref": "#"}}}`: "no value satisfies",
		`{"type": "array", "items": {"type": "boolean"}, "uniqueItems": true, "minItems": 3}`: "no value satisfies",
		`{"type": "object", "propertyNames": {"pattern": "^a?$"}, "minProperties": 3}`:        "no value satisfies",
		`{"type": "string", "pattern": "^(aaa)*$", "minLength": 4, "maxLength": 5}`:           "no value satisfies",
		`{"pattern": "(?<=a)b"}`:     "at #/pattern: the pattern has a look-behind",
		`{"pattern": "(a)\\1"}`:      "back-reference",
		`{"pattern": "(?i)a"}`:       "has flags",
		`{"pattern": "a\\Z"}`:        `\Z, which ECMA-262 lacks`,
		`{"pattern": "[[:alpha:]]"}`: "POSIX",
		`{"pattern": "(a"}`:          "leaves a group open",
		`{"pattern": "a++"}`:         "nothing to repeat",
		`{"maximum": 1e999}`:         "limit of 400 digits",
		`{"multipleOf": 0}`:          "above 0",
		`{"minItems": 1.5}`:          "minItems must be a whole number",
		`{"type": "text"}`:           `the type "text" is unknown`,
		`{"type": {}}`:               `the type {} is unknown`,
		`{"required": "a"}`:          "required must be a list",
	} {
		if _, _, err := compile(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", source, err)
		}
	}
}

func TestANumberOutOfBoundsCannotGoOnForEver(t *testing.T) {
	g, start, _ := compile(`{"type": "number", "minimum": 0.5, "maximum": 1}`)
	for _, text := range []string{"8.5", "85", "0.0"} {
		if g.After(start, text) == nil || g.After(start, text+strings.Repeat("0", maxStrayDigits+1)) != nil {
			t.Errorf("zeros after %s should end", text)
		}
	}
}

func TestALongAnswerKeepsMemoryBounded(t *testing.T) {
	g, at, _ := compile(`{"maxLength": 1000000}`)
	at = g.After(at, `"`)
	for range 20000 {
		at = g.After(at, "a")
		if g.Settle() != nil || at == nil || len(g.tabled) > forgetAfter/tableCost || len(g.expanded) > forgetAfter {
			t.Fatalf("%d tables", len(g.tabled))
		}
	}
}

func TestSteeringClosesTheWaysToWriteForEver(t *testing.T) {
	const open = `{"properties": {"who": {"type": "string"}, "note": {}}, "required": ["who"]}`
	for _, c := range []struct {
		schema, before, rest string
		steered              bool
	}{
		{open, `{"name": "Al"`, `, "age": 3, "who": "Al"}`, false},
		{open, `{"name": "Al"`, `, "note": 3, "who": "\u0041\n"}`, true},
		{open, `{"who": "Al"`, `, "age": 3}`, false},
		{`{"properties": {"who": {}}, "additionalProperties": true}`, `{"who": 1`, `, "age": 3}`, true},
		{`{"properties": {"who": {}}, "minProperties": 2}`, `{"who": 1`, `, "age": 3}`, true},
		{`{"type": "object"}`, `{`, `"age": 3}`, true},
		{open, `{"name": "Al", "a`, `ge": 3, "who": "Al"}`, true},
		{`{"properties": {"who": {}}, "additionalProperties": false}`, `{"w`, `\u0068o": 1}`, false},
		{`{"const": "who"}`, `"w\u00`, `68o"`, true},
		{`{"enum": ["a\"b", "é"]}`, ``, `"a\"b"`, true},
		{`{"enum": ["a\"b", "é"]}`, ``, `"\u00e9"`, true},
		{`{"required": ["who"], "additionalProperties": {"type": "integer"}}`, `{`, `"age": 3, "who": 1}`, true},
	} {
		g, start, err := compile(c.schema)
		if err != nil {
			t.Fatal(err)
		}
		rest := g.After(start, c.before)
		if !g.After(rest, c.rest).Complete() {
			t.Errorf("%s: %s%s is refused", c.schema, c.before, c.rest)
		}
		g.Steer()
		if g.After(rest, c.rest).Complete() != c.steered {
			t.Errorf("%s: once steered after %s, accepting %s should be %v", c.schema, c.before, c.rest, c.steered)
		}
	}
}
