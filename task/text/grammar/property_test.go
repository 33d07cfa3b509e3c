package grammar

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

var rounds = flag.Int("rounds", 400, "how many random schemas and patterns to try")

// generator makes schemas and values from a few names and numbers, so that they often meet.
type generator struct{ *rand.Rand }

func (r generator) pick(options ...string) string { return options[r.IntN(len(options))] }

func (r generator) several(least, most int, item func() string) string {
	var items []string
	for range least + r.IntN(most-least+1) {
		items = append(items, item())
	}
	return strings.Join(items, ",")
}

// keyed lists some different keys, each followed by what suffix gives.
func (r generator) keyed(suffix func() string) string {
	keys := []string{`"a"`, `"b"`, `"ab"`, `""`, `"é"`}
	var items []string
	for _, i := range r.Perm(len(keys))[:r.IntN(4)] {
		items = append(items, keys[i]+suffix())
	}
	return strings.Join(items, ",")
}

func (r generator) number() string {
	return r.pick("0", "1", "2", "3", "6", "-1", "-4", "10", "12", "100", "0.5", "1.5", "-0.25", "0.001", "2.0", "1e2", "25e-1", "1e30", "-1e-30")
}

func (r generator) value(depth int) string {
	inner := func() string { return r.value(depth - 1) }
	switch kind := r.IntN(6); {
	case kind == 0 && depth > 0:
		return "[" + r.several(0, 3, inner) + "]"
	case kind <= 2 && depth > 0:
		return "{" + r.keyed(func() string { return ":" + inner() }) + "}"
	case kind%2 == 1:
		return r.number()
	}
	return r.pick("null", "true", "false", `""`, `"a"`, `"b"`, `"\u0061b"`, `"ba"`, `"aab"`, `"é"`, `"\ud83e\udd99"`)
}

func (r generator) schema(depth int) string {
	if r.IntN(12) == 0 {
		return r.pick("true", "false")
	}
	keywords := map[string]json.RawMessage{}
	for range 1 + r.IntN(4) {
		name, value := r.keyword(depth)
		keywords[name] = json.RawMessage(value)
	}
	source, _ := json.Marshal(keywords)
	return string(source)
}

func (r generator) keyword(depth int) (name, value string) {
	inner := func() string { return r.schema(depth - 1) }
	member := func() string {
		if r.IntN(8) == 0 {
			return `{"$ref":"#"}`
		}
		return inner()
	}
	kinds := 10
	if depth > 0 {
		kinds = 20
	}
	switch r.IntN(kinds) {
	case 0, 1:
		return "type", r.pick(`"object"`, `"array"`, `"string"`, `"number"`, `"integer"`, `["boolean","null"]`, `["integer","string"]`)
	case 2:
		return r.pick("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"), r.number()
	case 3:
		return "multipleOf", r.pick("2", "3", "0.5", "0.25", "1.5", "100")
	case 4, 5:
		return r.pick("min", "max") + r.pick("Length", "Items", "Properties"), r.pick("0", "1", "2", "3")
	case 6:
		return "pattern", r.pick(`"a"`, `"^a"`, `"b$"`, `"^[ab]?$"`, `"^(aa)*b?$"`)
	case 7:
		return "required", "[" + r.keyed(func() string { return "" }) + "]"
	case 8:
		return "enum", "[" + r.several(1, 5, func() string { return r.value(1) }) + "]"
	case 9:
		return "uniqueItems", "true"
	case 10, 11:
		return "properties", "{" + r.keyed(func() string { return ":" + member() }) + "}"
	case 12, 13:
		return r.pick("items", "additionalProperties", "propertyNames"), member()
	case 14:
		return "patternProperties", "{" + r.keyed(func() string { return ":" + member() }) + "}"
	case 15:
		return "prefixItems", "[" + r.several(1, 2, member) + "]"
	case 16:
		return "dependentSchemas", "{" + r.keyed(func() string { return ":" + inner() }) + "}"
	case 17:
		return r.pick("not", "if", "then", "else"), inner()
	}
	return r.pick("allOf", "anyOf", "oneOf"), "[" + r.several(1, 3, inner) + "]"
}

// compareWithValidator reports whether the schema was enforced, and not refused.
func compareWithValidator(t *testing.T, r generator, source string, text func() string) bool {
	t.Helper()
	g, start, err := compile(source)
	if err != nil && err.Error() != "no value satisfies it" {
		if !strings.Contains(err.Error(), " enforce ") && !strings.Contains(err.Error(), "more than the limit") {
			t.Fatalf("%s: %v", source, err)
		}
		return false
	}
	validate := validator(t, source)
	for range 40 {
		candidate := text()
		verdict := validate(candidate)
		if accepts(t, g, start, candidate) != (verdict == nil) {
			t.Fatalf("%s: the other validator differs on %s, and says: %v", source, candidate, verdict)
		}
	}
	for i := 0; i < 3 && start != nil; i++ {
		written := wander(t, source, g, start, r.Rand, longWalk)
		if err := validate(written); err != nil {
			t.Fatalf("%s: wrote %q: %v", source, written, err)
		}
	}
	return true
}

func TestRandomSchemasAgreeWithAnotherValidator(t *testing.T) {
	enforced := 0
	for seed := range *rounds {
		r := generator{rand.New(rand.NewPCG(uint64(seed), 1))}
		if compareWithValidator(t, r, r.schema(2), func() string { return r.value(2) }) {
			enforced++
		}
	}
	if enforced < *rounds/2 {
		t.Errorf("only %d of %d were enforced", enforced, *rounds)
	}
}

func TestRandomBoundsAgreeWithAnotherValidator(t *testing.T) {
	for seed := range *rounds / 4 {
		r := generator{rand.New(rand.NewPCG(uint64(seed), 2))}
		plain := func() string {
			text := r.pick("", "", "-") + fmt.Sprint(r.IntN(1<<r.IntN(12)))
			return text + r.pick("", "", ".5", ".25", ".0", ".007", ".99999999999999999999999999999999")
		}
		number := fmt.Sprintf(`{"type":%s,%s:%s,%s:%s%s}`, r.pick(`"number"`, `"integer"`),
			r.pick(`"minimum"`, `"exclusiveMinimum"`), plain(), r.pick(`"maximum"`, `"exclusiveMaximum"`, `"default"`), plain(),
			r.pick("", "", `,"multipleOf":0.25`, `,"multipleOf":7`, `,"multipleOf":0.003`, `,"not":{"multipleOf":2}`))
		compareWithValidator(t, r, number, plain)
		unique := `{"type":"array","uniqueItems":true,"minItems":2,"items":` + number + `}`
		compareWithValidator(t, r, unique, func() string { return "[" + r.several(1, 3, plain) + "]" })
	}
}

func (r generator) pattern(depth int) string {
	var pattern strings.Builder
	for range 1 + r.IntN(3) {
		quantifier := r.pick("", "", "", "*", "+", "?", "{2}", "{1,2}", "{2,}", "*?")
		switch kind := r.IntN(10); {
		case kind < 2 && depth > 0:
			pattern.WriteString("(" + r.pattern(depth-1) + "|" + r.pattern(depth-1) + ")" + quantifier)
		case kind == 2 && depth > 0:
			pattern.WriteString(r.pick("(?=", "(?!") + r.pattern(depth-1) + ")")
		case kind < 5:
			pattern.WriteString(r.pick("^", "$", `\b`, `\B`))
		default:
			pattern.WriteString(r.pick("a", "b", ".", `\d`, `\W`, `\s`, `[^a]`, `[a-b1]`, `\-`, `\x61`, `\u0062`) + quantifier)
		}
	}
	return pattern.String()
}

func TestRandomPatternsAgreeWithAnotherEngine(t *testing.T) {
	var refused []string
	for seed := range *rounds {
		r := generator{rand.New(rand.NewPCG(uint64(seed), 3))}
		pattern := r.pattern(2)
		other, err := compileECMA(pattern)
		if err != nil {
			t.Fatal(pattern, err)
		}
		source, _ := json.Marshal(map[string]string{"pattern": pattern})
		g, start, err := compile(string(source))
		if errors.Is(err, errTooLarge) {
			refused = append(refused, pattern)
			continue
		} else if err != nil {
			t.Fatal(pattern, err)
		}
		for range 60 {
			text := strings.ReplaceAll(r.several(0, 5, func() string { return r.pick("a", "a", "b", "1", "-", " ", "\n") }), ",", "")
			quoted, _ := json.Marshal(text)
			if accepts(t, g, start, string(quoted)) != other.MatchString(text) {
				t.Fatalf("%s: matching %q should be %v", pattern, text, other.MatchString(text))
			}
		}
	}
	if len(refused) > *rounds/100 {
		t.Errorf("too many were refused: %q", refused)
	}
}

func FuzzPattern(f *testing.F) {
	for _, pattern := range []string{`^(?!\.)[\w\-.]+\b$`, `\p{Script=Greek}{2,3}?|(?<n>\u{1F999}\cA)`, `[^\ud83e\udd99-\u{10FFFF}]*`} {
		f.Add(pattern, "a.b")
	}
	f.Fuzz(func(t *testing.T, pattern, text string) {
		keyword := map[string]string{"pattern": pattern}
		source, _ := json.Marshal(map[string]any{"oneOf": []any{keyword, map[string]any{"not": keyword}}})
		quoted, _ := json.Marshal(text)
		g, start, err := compile(string(source))
		if err == nil && !g.After(start, string(quoted)).Complete() && g.Settle() == nil {
			t.Error("the text neither matches nor fails to")
		}
	})
}
