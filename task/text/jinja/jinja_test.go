package jinja

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"

	"edged/internal/testenv"
	"edged/task/text/ordered"
)

const conversations = `[
	{"messages": [{"role": "user", "content": " Hello, wörld! "}], "tools": null},
	{"messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "1 + 1?"},
		{"role": "assistant", "content": "<think>\nHm.\n</think>\n\n2"}, {"role": "user", "content": "And \"2\" + 2?\n"}], "enable_thinking": false},
	{"messages": [{"role": "user", "content": "a"}, {"role": "user", "content": "b"}]},
	{"messages": [{"role": "user", "content": "Weather?"},
		{"role": "assistant", "content": "", "tool_calls": [{"id": "call00001", "type": "function",
			"function": {"name": "weather", "arguments": {"city": "Zürich", "days": 2, "scale": 0.5, "tags": ["a", true, null]}}}]},
		{"role": "tool", "content": "{\"sky\": \"blue\"}", "tool_call_id": "call00001", "name": "weather"}],
	 "tools": [{"type": "function", "function": {"name": "weather", "description": "It's <the> sky.", "parameters": {"type": "object",
		"properties": {"city": {"type": "string", "enum": ["Zürich", "Oslo"]}, "days": {"type": "integer", "default": 1}}, "required": ["city"]}}}]}]`

var sources = []string{
	"a  {% if true %}\n b\n  {% endif %}\n  {#- c -#}  d {{- ' e ' -}} \n{%+ if 1 +%}\n{% endif %}\n",
	`{{ 7 // 2 }} {{ -7 % 3 }} {{ 7 / 2 }} {{ 2 ** 3 * 1.5 }} {{ 1 + 2 * 3 ~ '' if false else 4 }} {{ 'ab' * 2 }} {{ 1 < 2 < 2 }} {{ not 1 in [1] }}`,
	`{{ 'héllo'[1] }}{{ 'héllo'[1:-1] }}{{ 'héllo'[::-2] }}{{ [1, 2, 3][-2:] }}{{ [1][5] is undefined }}{{ {'a': {'b': none}} }}`,
	`{% set n = namespace(x=0) %}{% set y = 0 %}{% for i in range(9) if i is odd %}{% if i == 3 %}{% continue %}{% elif i > 5 %}{% break %}{% endif %}` +
		`{% set n.x = n.x + i %}{% set y = y + 1 %}{{ y }}{{ loop.revindex }}{{ loop.previtem }}{% endfor %}{{ n.x }}{{ y }}{% for i in [] %}{% else %}e{% endfor %}`,
	`{% macro f(n, end='!') %}{{ n }}{{ f(n - 1, end=end) if n else end }}{% endmacro %}{{ f(2) }}{% set s | upper %}x{{ f(0, '?') }}{% endset %}{{ s }}`,
	`{{ messages | selectattr('role', 'equalto', 'user') | map(attribute='content') | map('trim') | join('|') }}{{ messages | last | dictsort | first | first }}`,
	`{{ [3, 1, 3] | unique | sort(reverse=true) }}{{ x | default('d') }}{{ '' | d('e', true) }}{{ ' 4 ' | int + 1 }}{{ 'a\nb' | indent(2) }}{{ '%s!' | format(1) }}`,
	`{{ 'a,b,c'.split(',', 1) }}{{ ' a b '.split() }}{{ 'ab'.startswith(('x', 'a')) }}{{ 'aba'.replace('a', '\u00e9', 1) }}{{ 'aB cd'.title() }}{{ "it's" 'x' }}`,
	`{{ messages | tojson(indent=2) }}{{ tools | tojson(separators=(',', ':'), sort_keys=true) }}{% for k, v in messages[0].items() %}{{ k }}={{ v }}{% endfor %}`,
	`{{ missing.field }}`,
	`{{ 'a' + 1 }}`,
}

func TestTemplatesRenderAsInTransformers(t *testing.T) {
	parsed, err := ordered.Parse([]byte(conversations))
	if err != nil {
		t.Fatal(err)
	}
	for _, variables := range parsed.([]any) {
		for name, value := range map[string]any{"bos_token": "<s>", "eos_token": "</s>", "add_generation_prompt": true} {
			variables.(*ordered.Object).Set(name, value)
		}
	}
	patterns := cmp.Or(os.Getenv("EDGED_TEMPLATES"), "llama3* qwen2* qwen3.* qwen3_[itv]* gemma.* gemma3* smollm* deepseek_r1*")
	asked, _ := json.Marshal(map[string]any{"sources": sources, "patterns": strings.Fields(patterns), "variables": json.RawMessage(ordered.Text(parsed))})
	python := exec.Command(testenv.Tool(t, "clients/bin/python"), "testdata/render.py")
	python.Env = append(os.Environ(), "PYTHONPATH="+testenv.Tool(t, "templates"))
	python.Stdin, python.Stderr = strings.NewReader(string(asked)), t.Output()
	out, err := python.Output()
	var results []struct {
		Name, Source string
		Texts        []*string
	}
	if err = errors.Join(err, json.Unmarshal(out, &results)); err != nil || len(results) < len(sources)+15 {
		t.Fatalf("got %d results, %v", len(results), err)
	}
	t.Logf("%d templates", len(results)-len(sources))
	for _, r := range results {
		template, err := Parse(r.Source)
		if err != nil {
			t.Errorf("%s: %v", r.Name, err)
			continue
		}
		for i, want := range r.Texts {
			got, err := template.Render(t.Context(), parsed.([]any)[i].(*ordered.Object))
			if (err != nil) != (want == nil) || want != nil && got != *want {
				t.Errorf("%s, conversation %d: got %q, %v\nwant %q", r.Name, i, got, err, *cmp.Or(want, new("an error")))
			}
		}
	}
}

func render(source string) (string, error) {
	template, err := Parse(source)
	if err != nil {
		return "", err
	}
	return template.Render(context.Background(), ordered.Of("messages", []any{ordered.Of("role", "user", "content", "Hi")}))
}

func TestATemplateCannotHangOrExhaustTheDaemon(t *testing.T) {
	const doubling = `{% set n = namespace(v=FIRST) %}{% for i in range(99) %}{% set n.v = NEXT %}{% endfor %}`
	double := func(first, next string) string {
		return strings.NewReplacer("FIRST", first, "NEXT", next).Replace(doubling)
	}
	for source, want := range map[string]string{
		`{% set r = range(99999) %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}`: "too much work",
		`{% for a in range(9999) %}{{ 'x' * 9999 }}{% endfor %}`:                             "longer than the limit",
		`{{ range(99999999999) }}`:                                  "list of more than",
		`{{ 'xx' * 9223372036854775807 }}`:                          "longer than the limit",
		`{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}`:           "macros call one another",
		double("'x'", "n.v ~ n.v"):                                  "longer than the limit",
		double("'xx'", "n.v.replace('x', n.v)"):                     "longer than the limit",
		double("[1]", "n.v + n.v"):                                  "list of more than",
		double("1", "[n.v, n.v]") + "{{ n.v | tojson }}":            "too large",
		double("1", "[n.v, n.v]") + "{{ n.v == n.v }}":              "too much work",
		"{{ " + strings.Repeat("(", 999) + "1 }}":                   "nested more than",
		"\n\n{% if x %}":                                            "line 3: an {% endif %} is missing",
		`{% include '/etc/passwd' %}`:                               `the tag "include" is an unsupported`,
		`{{ x | wordwrap }}`:                                        `the filter "wordwrap" is an unsupported`,
		`{{ raise_exception('No ' ~ messages[0].role ~ ' here') }}`: "No user here",
	} {
		if _, err := render(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, want %s", source, err, want)
		}
	}
}

func FuzzTemplate(f *testing.F) {
	for _, source := range sources {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		if text, _ := render(source); len(text) > MaxOutput {
			t.Errorf("wrote %d bytes", len(text))
		}
	})
}
