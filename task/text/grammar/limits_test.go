package grammar

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"edged/task/text/ordered"
)

// list joins count items, in which %d stands for the item's number.
func list(item string, count int) string {
	items := make([]string, count)
	for i := range items {
		items[i] = strings.ReplaceAll(item, "%d", fmt.Sprint(i))
	}
	return strings.Join(items, ",")
}

// referring uses the definition d that many times, each beside a keyword, which makes it compile anew.
func referring(d string, count int) string {
	return `{"d":` + d + `,"anyOf":[` + list(`{"$ref":"#/d","minimum":%d}`, count) + `]}`
}

// costly are schemas that fit a request, but whose cost is the product of two of their sizes.
var costly = map[string]string{
	"required":            `{"d":{"required":[` + list(`"a"`, 30000) + `]},"allOf":[` + list(`{"$ref":"#/d"}`, 7000) + `]}`,
	"merged properties":   `{"allOf":[` + list(`{"properties":{"%d":{}}}`, 9000) + `]}`,
	"optional properties": `{"properties":{` + list(`"%d":{}`, 19000) + `}}`,
	"compared values":     `{"d":{"enum":[` + list(`%d`, 20000) + `]},"enum":[` + list(`%d`, 20000) + `],"allOf":[` + list(`{"$ref":"#/d"}`, 3000) + `]}`,
	"enums":               referring(`{"enum":[`+list(`"%d"`, 15000)+`]}`, 3000),
	"unknown keywords":    referring(`{`+list(`"k%d":0`, 12000)+`}`, 3000),
	"types":               `{"type":[` + list(`"object"`, 14000) + `],"required":[` + list(`"a"`, 30000) + `]}`,
	"long names":          `{"properties":{"` + strings.Repeat("n", 120000) + `":{"anyOf":[` + list(`false`, 20000) + `]}}}`,
	"Unicode classes":     `{"anyOf":[` + list(`{"pattern":"%d[`+strings.Repeat(`\\p{L}`, 600)+`]"}`, 60) + `]}`,
	"states":              `{"pattern":"a.{40}$"}`,
	"repetitions":         `{"pattern":"(((){9999}){9999}){9999}"}`,
	"long repetitions":    `{"pattern":"^((a?){9999}){9999}$"}`,
	"lengths":             `{"pattern":"^(a{999})*$","minLength":1000000000}`,
	"branches":            `{"oneOf":[` + list(`{"required":["%d"]}`, 9000) + `]}`,
	"products":            `{"allOf":[` + list(`{"anyOf":[{"required":["a%d"]},{"required":["b%d"]}]}`, 60) + `]}`,
	"key patterns":        `{"patternProperties":{` + list(`"a%d;":{"type":"null"}`, 60) + `}}`,
	"distinct strings":    `{"items":{"type":"string","pattern":"^a*b$"},"uniqueItems":true,"minItems":100000000}`,
	"distinct numbers":    `{"items":{"type":"integer","minimum":0,"maximum":1e300},"uniqueItems":true,"minItems":100000000}`,
	"steps":               `{"allOf":[` + list(`{"multipleOf":1%d7}`, 9000) + `]}`,
	"barred numbers":      `{"not":{"enum":[` + list(`%d`, 30000) + `]}}`,
}

func TestCostlySchemasCompileOrAreRefusedWithinTheLimit(t *testing.T) {
	for name, source := range costly {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		g, _, err := compile(source)
		runtime.ReadMemStats(&after)
		if err != nil && !errors.Is(err, errTooLarge) || g.steps > maxSteps+maxSteps/10 {
			t.Errorf("%s: got %v after %d steps", name, err, g.steps)
		}
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 400<<20 {
			t.Errorf("%s: allocated %d MiB", name, allocated>>20)
		}
	}
}

func TestLimitsAreNamed(t *testing.T) {
	var chain []string
	for i := range 500 {
		chain = append(chain, fmt.Sprintf(`"%d":{"$ref":"#/$defs/%d"}`, i, i+1))
	}
	for source, want := range map[string]string{
		strings.Repeat(`{"items":`, 101) + `{}` + strings.Repeat(`}`, 101):         "100 levels",
		`{"$ref":"#/$defs/0","$defs":{"500":{},` + strings.Join(chain, ",") + `}}`: "nested more than 100 deep",
		`{"anyOf":[` + list(`{"a":1}`, maxSchemas) + `]}`:                          "20000 parts",
		`{"pattern":"` + strings.Repeat("a", maxPatternBytes+1) + `"}`:             "16 KiB",
		`{"pattern":"` + strings.Repeat("(", 101) + `"}`:                           "nested more than 100 deep",
		costly["states"]: "at #/pattern: compiling it takes more than the limit",
	} {
		if _, _, err := compile(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v", source, err)
		}
	}
}

func BenchmarkCostlySchemas(b *testing.B) {
	for name, source := range costly {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, _, _ = compile(source)
			}
		})
	}
}

func TestLargeOrdinarySchemasCanBeFollowed(t *testing.T) {
	vocabulary := newPieces("")
	for source, text := range map[string]string{
		`{"enum":[` + list(`"item_%d"`, 18000) + `]}`:                         `"item_17999"`,
		`{"properties":{` + list(`"p%d":{"format":"date-time"}`, 1000) + `}}`: `{"p999":"2024-02-29T10:00:00Z"}`,
		`{"oneOf":[` + list(`{"type":"object","required":["kind"],"properties":{"kind":{"const":"k%d"},"a":{"type":"string"},"b":{"type":"number"}}}`, 100) + `]}`: `{"a":"x","kind":"k99"}`,
		`{"enum":[` + list(`%d`, 5000) + `]}`:   `4999`,
		`{"pattern":"^[a-zA-Z]\\p{L}{1,200}$"}`: `"Aé猫"`,
	} {
		g, at, err := compile(source)
		for i := 0; i < len(text) && err == nil; i++ {
			g.Allowed(at, vocabulary, func(int32) {})
			at = g.After(at, text[i:i+1])
			err = g.Settle()
		}
		if err != nil || !at.Complete() {
			t.Errorf("%.40s does not accept %s: %v", source, text, err)
		}
	}
}

func TestTheSchemasOfOneRequestShareTheLimit(t *testing.T) {
	schema, _ := ordered.Parse([]byte(referring(`{"enum":[`+list(`%d`, 1000)+`]}`, 50)))
	g := New()
	for i := range 128 {
		if _, err := g.Schema(t.Context(), schema); i > 0 && errors.Is(err, errTooLarge) {
			return
		} else if err != nil {
			t.Fatal(err)
		}
	}
	t.Error("each schema had a limit of its own")
}

func TestCompilingStopsWhenTheCallerLeaves(t *testing.T) {
	schema, _ := ordered.Parse([]byte(costly["products"]))
	ctx, hangUp := context.WithCancel(t.Context())
	hangUp()
	g := New()
	if _, err := g.Schema(ctx, schema); !errors.Is(err, context.Canceled) || g.steps > maxSteps/100 {
		t.Errorf("got %v after %d steps", err, g.steps)
	}
}

// Terms that share their parts have exponentially many paths, on which no new term need be made.
func TestOneTokenCannotTakeUnboundedSteps(t *testing.T) {
	g := New()
	term := g.Repeat(g.Text("a"), 0, 1)
	for range 60 {
		term = g.Sequence(term, term)
	}
	g.After(term, "b")
	if err := g.Settle(); !errors.Is(err, ErrTooComplex) {
		t.Errorf("got %v", err)
	}
}
