package grammar

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"edged/internal/testenv"
	"edged/task/text/ordered"
)

// Each schema has texts that it must accept, and after "!" some that it must not.
var schemas = map[string][]string{
	`true`:               {`{"a": [1.5e-3, null, {}], "b": "\u00e9\/"}`, "[\n  1\n]", "!", `01`, `[1,]`, `"\ud800"`, "\"\n\"", "\"\xed\xa0\x80\"", "\"\xe0\x80\x80\"", "\"\xc0\xa0\""},
	`{"type": "object"}`: {`{}`, `{"a": 1}`, "!", `[]`},
	`{"properties": {"a": {"type": "boolean"}, "b": {"type": "null"}, "c": {"const": "x"}}, "required": ["b"], "additionalProperties": false}`: {
		`{"b": null}`, `{"a":true,"b":null,"c":"x"}`, "!", `{}`, `{"a": true}`, `{"b": null,}`, `{"b": null, "d": 1}`},
	`{"properties": {"a": {"enum": [1, "x", null, [1]]}, "b": false}}`:                                   {`{}`, `{"a": [1]}`, "!", `{"a": 2}`, `{"b": 1}`},
	`{"type": "object", "additionalProperties": {"type": "integer"}, "required": ["n"]}`:                 {`{"n": 1}`, "!", `{"n": "1"}`},
	`{"type": "string", "minLength": 2, "maxLength": 3}`:                                                 {`"猫🦙"`, `"\n\"é"`, "!", `"猫"`, `"abcd"`},
	`{"type": "string", "enum": ["a", "bb", 3], "minLength": 2}`:                                         {`"bb"`, "!", `"a"`, `3`},
	`{"pattern": "^([a-cé-猫]{2}|\"\\\\)-\\d+$"}`:                                                         {`"aé-10"`, `"\"\\-1"`, "!", `"ad-1"`, `"aa-"`},
	`{"type": "integer", "minimum": -15, "exclusiveMaximum": 120}`:                                       {`-15`, `0`, `119`, "!", `-16`, `120`, `-0`, `1.0`, `007`},
	`{"type": "integer", "minimum": 95, "maximum": 1000, "multipleOf": 7}`:                               {`98`, `994`, "!", `91`, `99`, `1001`},
	`{"type": "number", "exclusiveMinimum": 0.1, "maximum": 0.35}`:                                       {`0.100001`, `0.35`, "!", `0.1`, `0.351`, `0.`, `0`},
	`{"type": "number", "maximum": -2.5, "multipleOf": 0.25}`:                                            {`-2.5`, `-100.75`, "!", `-2.25`, `-3.1`, `3`},
	`{"items": {"type": ["integer", "null"]}, "minItems": 1, "maxItems": 2}`:                             {`[1]`, `[null, 2]`, "!", `[]`, `[1,2,3]`},
	`{"prefixItems": [{"const": 1}, {"const": 2}], "items": {"const": 3}, "minItems": 1, "maxItems": 3}`: {`[1]`, `[1,2,3]`, "!", `[]`, `[1,3]`, `[1,2,3,3]`},
	`{"prefixItems": [{"format": "date-time"}, {"format": "uuid"}, {"format": "ipv4"}, {"format": "email"}, {"format": "date"}], "minItems": 5, "items": false}`: {
		"!", `["2023-02-29`},
	`{"$ref": "#/$defs/tree", "$defs": {"tree": {"properties": {"kids": {"items": {"$ref": "#/$defs/tree"}, "maxItems": 2}}, "required": ["kids"]}}}`: {
		`{"kids": [{"kids": []}]}`, "!", `{"kids": [{}]}`},
	`{"allOf": [{"properties": {"a": {"type": "integer"}}, "required": ["a"]}, {"properties": {"a": {"minimum": 5}}}]}`: {`{"a": 5}`, "!", `{"a": 4}`, `{}`},
	`{"type": "integer", "anyOf": [{"maximum": 1}, {"minimum": 9}]}`:                                                    {`1`, `10`, "!", `5`},
}

func compile(source string) (*Grammar, *Term, error) {
	schema, err := ordered.Parse([]byte(source))
	if err != nil {
		return nil, nil, err
	}
	g := New()
	t, err := g.Schema(context.Background(), schema)
	return g, t, err
}

func TestSchemasAcceptAndReject(t *testing.T) {
	for source, texts := range schemas {
		g, start, err := compile(source)
		if err != nil {
			t.Fatalf("%s: %v", source, err)
		}
		for i, text := range texts {
			if want := i < slices.Index(texts, "!"); g.After(start, text).Complete() != want {
				t.Errorf("%s: accepting %s should be %v", source, text, want)
			}
		}
	}
}

// pieces is every byte, and some tokens that cross from one part of a value to the next.
type pieces []string

func newPieces() pieces {
	list := pieces{`":`, `": "`, `",`, `"}`, `"]`, `{"`, `["`, `},`, `]}`, `10`, `100`, `.5`, `é`, `猫`, `\n`, `null`, `true`}
	for b := range 256 {
		list = append(list, string([]byte{byte(b)}))
	}
	slices.Sort(list)
	return list
}

func (p pieces) Piece(id int32) string { return p[id] }

func (p pieces) Sorted() (ids []int32) {
	for id := range p {
		ids = append(ids, int32(id))
	}
	return ids
}

// wander writes as a model would that knows nothing, but likes to close what it has opened.
func wander(g *Grammar, at *Term, random *rand.Rand, vocabulary pieces) (text string, _ error) {
	for len(text) < 2000 {
		var allowed, closing []string
		g.Allowed(at, vocabulary, func(id int32) {
			if allowed = append(allowed, vocabulary[id]); strings.ContainsAny(vocabulary[id], `"]}`) {
				closing = append(closing, vocabulary[id])
			}
		})
		if err := g.Settle(); err != nil {
			return "", nil //nolint:nilerr // a refusal is no wrong text
		}
		if at.Complete() && (allowed == nil || random.IntN(3) == 0) {
			return text, nil
		} else if allowed == nil {
			return "", fmt.Errorf("a dead end after %q", text)
		} else if closing != nil && random.IntN(3) == 0 {
			allowed = closing
		}
		piece := allowed[random.IntN(len(allowed))]
		text, at = text+piece, g.After(at, piece)
	}
	return "", nil
}

func TestWhateverIsWrittenSatisfiesPythonsValidator(t *testing.T) {
	var lines bytes.Buffer
	count, vocabulary := 0, newPieces()
	for source := range schemas {
		g, start, _ := compile(source)
		random := rand.New(rand.NewPCG(1, 1))
		for range 30 {
			text, err := wander(g, start, random, vocabulary)
			if err != nil || !utf8.ValidString(text) {
				t.Fatalf("%s: %q, %v", source, text, err)
			} else if text != "" && json.NewEncoder(&lines).Encode([]string{source, text}) == nil {
				count++
			}
		}
	}
	python := exec.Command(testenv.Tool(t, "clients/bin/python"), "testdata/validate.py")
	python.Stdin = &lines
	if out, err := python.CombinedOutput(); string(out) != fmt.Sprintln("checked", count) || count < 25*len(schemas) {
		t.Errorf("of %d texts: %v\n%s", count, err, out)
	}
}

func TestWhatCannotBeEnforcedIsRefusedByName(t *testing.T) {
	for source, want := range map[string]string{
		`{"properties": {"a": {"uniqueItems": true}}}`: "at #/properties/a: edged cannot enforce uniqueItems",
		`{"$ref": "http://example.com/a"}`:             "only references within",
		`{"$ref": "#"}`:                                "no value satisfies",
		`{"$ref": "#", "type": "null"}`:                "too large",
		`{"minimum": 2, "maximum": 1}`:                 "no value satisfies",
		`{"pattern": "a(?=b)"}`:                        "pattern:",
		`{"pattern": "a+", "maxLength": 3}`:            "a length beside a pattern",
		`{"type": "text"}`:                             `the type "text" is unknown`,
		`{"required": "a"}`:                            "required must be a list",

		`{"properties": null, "additionalProperties": false, "allOf": [{"properties": {"a": {}}}]}`: "cannot add properties",
	} {
		if _, _, err := compile(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", source, err)
		}
	}
}

func TestALongAnswerKeepsMemoryBounded(t *testing.T) {
	g, at, _ := compile(`{"maxLength": 1000000}`)
	at = g.After(at, `"`)
	for range 20000 {
		if at = g.After(at, "a"); g.Settle() != nil || at == nil || len(g.tabled) > forgetAfter/tableCost {
			t.Fatalf("%d tables", len(g.tabled))
		}
	}
}

func FuzzSchema(f *testing.F) {
	for source := range schemas {
		f.Add(source)
	}
	vocabulary := newPieces()
	f.Fuzz(func(t *testing.T, source string) {
		if g, start, err := compile(source); err == nil {
			if text, _ := wander(g, start, rand.New(rand.NewPCG(1, 1)), vocabulary); text != "" && !json.Valid([]byte(text)) {
				t.Errorf("%q is not JSON", text)
			}
		}
	})
}
