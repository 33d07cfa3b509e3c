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
	"Unicode classes":     `{"anyOf":[` + list(`{"pattern":"%d[`+strings.Repeat(`\\pL`, 900)+`]"}`, 60) + `]}`,
	"folded ranges":       `{"pattern":"(?i)` + strings.Repeat(`[B-\\x{1E942}]`, 1000) + `"}`,
}

func TestCostlySchemasAreRefusedWithinTheLimit(t *testing.T) {
	for name, source := range costly {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		g, _, err := compile(source)
		runtime.ReadMemStats(&after)
		if !errors.Is(err, errTooLarge) {
			t.Errorf("%s: got %v after %d steps", name, err, g.steps)
		}
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 400<<20 {
			t.Errorf("%s: allocated %d MiB", name, allocated>>20)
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
	vocabulary := newPieces()
	for source, text := range map[string]string{
		`{"enum":[` + list(`"item_%d"`, 18000) + `]}`:                         `"item_17999"`,
		`{"properties":{` + list(`"p%d":{"format":"date-time"}`, 1000) + `}}`: `{"p999":"2024-02-29T10:00:00Z"}`,
		`{"pattern":"(?i)[a-z]\\pL+"}`:                                        `"Aé猫"`,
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
	schema, _ := ordered.Parse([]byte(costly["required"]))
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
