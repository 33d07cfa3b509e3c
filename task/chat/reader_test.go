package chat

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"edged/engine"
	"edged/task/text/ordered"
)

func tagged(name, arguments string) string {
	return "<tool_call>\n{\"name\": \"" + name + "\", \"arguments\": " + arguments + "}\n</tool_call>"
}

const (
	oslo     = `{"city": "Oslo"}`
	bareOslo = `{"name": "weather", "parameters": ` + oslo + `}`
	listOslo = `{"name": "weather", "arguments": ` + oslo + `}`
)

var (
	callOslo = tagged("weather", oslo)
	strict   = []Tool{{Name: "weather", Strict: true, Description: weather[0].Description, Parameters: weather[0].Parameters}}
	number   = parse(`{"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"], "additionalProperties": false}`)
)

// sorted is an answer in a form that can be compared.
type sorted struct{ thought, text, calls, finish string }

func sortedOf(d Delta, finish string) sorted {
	var calls []string
	for _, call := range d.Calls {
		calls = append(calls, call.Name+call.Arguments)
	}
	return sorted{d.Thought, d.Text, strings.Join(calls, " "), finish}
}

// inPieces gives the reader a text that is already cut into tokens, and then ends the answer for that reason.
func inPieces(t testing.TB, fresh *Answer, reason string, pieces ...string) (sorted, error) {
	t.Helper()
	a := *fresh
	var whole Delta
	for _, piece := range pieces {
		a.reader.add(piece)
		d := a.reader.take()
		if !utf8.ValidString(d.Text) || !utf8.ValidString(d.Thought) {
			t.Fatalf("got %+v", d)
		}
		whole.Add(d)
	}
	if a.reader.astray {
		return sorted{}, errAstray
	}
	if a.reader.ended() {
		reason = Stopped
	}
	a.end(reason)
	whole.Add(a.reader.take())
	return sortedOf(whole, a.finish), errors.Join(a.settle(), a.reader.err)
}

var errAstray = errors.New("the constraint forbids it")

type script struct {
	template string
	request  Request
	say      string
	want     sorted
}

// play tries each script cut at every byte, and then as a model's own tokens.
func play(t *testing.T, scripts []script) {
	t.Helper()
	for _, s := range scripts {
		m := withTemplate(t, s.template)
		if s.request.Messages == nil {
			s.request.Messages = hello
		}
		reason := Stopped
		if s.want.finish == TooLong {
			reason = TooLong
			s.request.MaxTokens = len(m.Tokenizer.EncodeMarkup(s.say))
		}
		fresh := begin(t, m, s.request)
		for i := range len(s.say) {
			if got, err := inPieces(t, fresh, reason, s.say[:i], s.say[i:]); got != s.want || err != nil {
				t.Errorf("%s: %q cut at %d: got %q, %v\nwant %q", s.template, s.say, i, got, err, s.want)
				break
			}
		}
		if strings.Contains(s.say, argumentsTag) || strings.LastIndex(s.say, callsTag) > 0 {
			continue // SentencePiece would add a space after the control token
		}
		if got := sortedOf(recite(t, m, s.request, s.say)); got != s.want {
			t.Errorf("%s: %q in tokens: got %q\nwant %q", s.template, s.say, got, s.want)
		}
	}
}

func TestThoughtsAreNeitherTextNorCalls(t *testing.T) {
	tools := Request{Tools: weather}
	musing := "I could write " + callOslo + " but I must not."
	play(t, []script{
		{"qwen3", tools, "<think>" + musing + "</think>No.", sorted{musing, "No.", "", Stopped}},
		{"qwen3", tools, "<think>\nA 🦙 </thin k>\n</think>\n\n" + callOslo, sorted{"A 🦙 </thin k>", "", "weather" + oslo, ToolCalls}},
		{"qwen3_thinking_2507", tools, musing + "\n</think>\n\nNo.", sorted{musing, "No.", "", Stopped}},
		{"deepseek_r1_distill", Request{}, "Hm.\n</think>\n\nYes.", sorted{"Hm.", "Yes.", "", Stopped}},
		{"deepseek_r1_distill", Request{Effort: "none"}, "Yes.", sorted{"", "Yes.", "", Stopped}},
		{"mistral_medium_3_5", Request{}, "[THINK]Hm.[/THINK]Yes.", sorted{"Hm.", "Yes.", "", Stopped}},
		{"qwen3", Request{}, "<think>One, two", sorted{"One, two", "", "", TooLong}},
		{"qwen3", Request{}, "Write <think> first.", sorted{"", "Write <think> first.", "", Stopped}},
		{"qwen3", tools, "Well.<think>" + musing + "</think>No.", sorted{"", "Well.<think>" + musing + "</think>No.", "", Stopped}},
		{"qwen3", Request{Stop: []string{"END", "\n"}}, "<think>\nEND\n</think>\n\nThe END.", sorted{"END", "The ", "", Stopped}},
		{"qwen3", Request{Schema: number}, "<think>Not JSON.</think>\n\n{\"n\": 1}", sorted{"Not JSON.", `{"n": 1}`, "", Stopped}},
		{"qwen3_thinking_2507", Request{Choices: []string{"yes", "no"}}, "Maybe.</think>\n\nno", sorted{"Maybe.", "no", "", Stopped}},
		{"qwen3", Request{Tools: weather, MustCall: true}, "<think>Hm.</think>\n\n" + callOslo, sorted{"Hm.", "", "weather" + oslo, ToolCalls}},
		{"qwen3", Request{Messages: []Message{{Role: User, Content: "<think>"}}}, "\nHi", sorted{"", "\nHi", "", Stopped}},
	})
}

func TestOnlyACallIsACall(t *testing.T) {
	tools := Request{Tools: weather}
	var scripts []script
	for template, texts := range map[string][]string{
		"llama3_2": {
			`Here is a contact: {"name": "Alice"}`, `{"name": "Alice"}`, `{"name": "weather"}`, "I would write " + bareOslo,
			bareOslo + " is what I would write.", `{"name": "weather", "parameters": {}, "version": 2}`, `{"name": "the_weather", "parameters": {}}`,
		},
		"qwen3": {
			"Use a <tool or two", "Calls go in <tool_call> tags.", bareOslo, tagged("eather", oslo), tagged("weather", `"Oslo"`),
			`<tool_call>{"name": "weather", "city": "Oslo"}</tool_call>`, `<tool_call>{"name": "weather", "arguments": {}</tool_call> Sorry.`,
		},
	} {
		for _, text := range texts {
			scripts = append(scripts, script{template, tools, text, sorted{"", text, "", Stopped}})
			if !strings.Contains(text, `": {}`) && !strings.Contains(text, `"arguments": "`) {
				scripts = append(scripts, script{template, Request{Tools: strict}, text, sorted{"", text, "", Stopped}})
			}
		}
	}
	play(t, scripts)
}

func TestACallToAToolThatWasNotOfferedIsNotBentIntoOne(t *testing.T) {
	const bareLock = `{"name": "lock", "parameters": {}}`
	taggedLock := tagged("lock", "{}")
	for _, isStrict := range []bool{false, true} {
		r := Request{Tools: []Tool{{Name: "unlock", Strict: isStrict, Description: ordered.Of("name", "unlock"), Parameters: parse("{}")}}}
		play(t, []script{
			{"llama3_2", r, bareLock, sorted{"", bareLock, "", Stopped}},
			{"qwen3", r, taggedLock, sorted{"", taggedLock, "", Stopped}},
			{"qwen3", r, tagged("unlock", "{}"), sorted{"", "", "unlock{}", ToolCalls}},
		})
	}
}

func TestAConstraintLeavesARightValueAsTheModelWroteIt(t *testing.T) {
	for schema, value := range map[string]string{
		`{"type": "string", "pattern": "^https://"}`:                                 `"https://example.com/a"`,
		`{"type": "string", "pattern": "[0-9]"}`:                                     `"room 7b"`,
		`{"type": "string", "format": "uri"}`:                                        `"https://example.com/a?b=c"`,
		`{"type": "number", "minimum": 0}`:                                           `1767225600000`,
		`{"type": "integer"}`:                                                        `12345678901234567890123`,
		`{"properties": {"note": {"type": "string"}, "id": {}}, "required": ["id"]}`: `{"id": 1, "note": "kept"}`,
	} {
		arguments := `{"v": ` + value + `}`
		tools := []Tool{{Name: "f", Strict: true, Description: ordered.Of("name", "f"), Parameters: parse(`{"properties": {"v": ` + schema + `}}`)}}
		play(t, []script{
			{"qwen2_5", Request{Schema: parse(schema)}, value, sorted{"", value, "", Stopped}},
			{"qwen2_5", Request{Tools: tools}, tagged("f", arguments), sorted{"", "", "f" + arguments, ToolCalls}},
		})
	}
}

func TestEachFamilysCallsAreRead(t *testing.T) {
	tools := Request{Tools: weather}
	one := sorted{"", "", "weather" + oslo, ToolCalls}
	two := sorted{"", "", "weather" + oslo + " weather" + oslo, ToolCalls}
	const odd = `{"city": "</tool_call>}\""}`
	play(t, []script{
		{"qwen2_5", tools, "Let me see.\n" + callOslo + "\n" + callOslo + "\n", sorted{"", "Let me see.\n", two.calls, ToolCalls}},
		{"qwen2_5", tools, callOslo + "\nOne moment.", sorted{"", "One moment.", one.calls, ToolCalls}},
		{"qwen2_5", tools, tagged("weather", odd), sorted{"", "", "weather" + odd, ToolCalls}},
		{"qwen2_5", tools, tagged("weather", `{"town": 1}`), sorted{"", "", `weather{"town": 1}`, ToolCalls}},
		{"qwen2_5", tools, tagged("weather", ordered.Text(oslo)), one},
		{"qwen2_5", tools, "<tool_call>" + listOslo, one},
		{"qwen2_5", Request{Tools: weather, Stop: []string{"Oslo"}}, callOslo, one},
		{"qwen2_5", Request{Tools: weather, OneCall: true}, callOslo + callOslo, one},
		{"qwen2_5", Request{Tools: strict}, callOslo + "\n" + callOslo, two},
		{"qwen2_5", Request{Tools: weather, MustCall: true}, callOslo + "\n" + callOslo, two},
		{"qwen2_5", Request{Tools: weather, MustCall: true}, callOslo + "\nThat is all.", one},
		{"qwen2_5", Request{Tools: weather, Schema: number}, callOslo, one},
		{"qwen2_5", Request{Tools: weather, Schema: parse(`{"type": "string"}`)}, `"<tool_call>{}"`, sorted{"", `"<tool_call>{}"`, "", Stopped}},
		{"gemma3", tools, callOslo, one},
		{"smollm2", tools, callOslo, one},
		{"llama3_2", tools, bareOslo, one},
		{"llama3_2", tools, bareOslo + "; " + bareOslo, two},
		{"llama3_2", Request{Tools: strict}, `{"type": "function", ` + bareOslo[1:], one},
		{"llama3_2", Request{Tools: weather, MustCall: true}, bareOslo, one},
		{"llama3_2", Request{Tools: weather, Schema: number}, bareOslo, one},
		{"llama3_2", Request{Tools: weather, Schema: number}, `{"n": 2}`, sorted{"", `{"n": 2}`, "", Stopped}},
		{"mistral", tools, "[TOOL_CALLS][" + listOslo + ", " + listOslo + "]", two},
		{"testdata/listed_calls", Request{Tools: weather, MustCall: true}, "[TOOL_CALLS][" + listOslo + "]", one},
		{"mistral_medium_3_5", tools, strings.Repeat("[TOOL_CALLS]weather[ARGS]"+oslo, 2), two},
		{"mistral_medium_3_5", Request{Tools: strict}, "[TOOL_CALLS]weather[ARGS]" + oslo, one},
		{"mistral_medium_3_5", Request{Tools: weather, MustCall: true}, strings.Repeat("[TOOL_CALLS]weather[ARGS]"+oslo, 2), two},
	})
}

func TestRunningOutOfTokensKeepsTheFinishedCalls(t *testing.T) {
	kept := sorted{"", "", "weather" + oslo, TooLong}
	var scripts []script
	for _, r := range []Request{{Tools: weather}, {Tools: strict}, {Tools: weather, MustCall: true}} {
		for _, end := range []int{0, 5, 12, 30, len(callOslo) - 15} {
			scripts = append(scripts, script{"qwen3", r, callOslo + "\n" + callOslo[:end], kept})
		}
		scripts = append(scripts, script{"qwen3", r, callOslo[:30], sorted{finish: TooLong}},
			script{"testdata/listed_calls", r, "[TOOL_CALLS][" + listOslo + ", " + listOslo[:20], kept})
	}
	play(t, append(scripts,
		script{"llama3_2", Request{Tools: weather}, bareOslo + "; " + bareOslo[:20], kept},
		script{"llama3_2", Request{Tools: weather}, `{"name": "Ali`, sorted{"", `{"name": "Ali`, "", TooLong}}))
}

func TestToolChoiceNoneLetsNoCallOut(t *testing.T) {
	none := Request{Tools: weather, NoCalls: true}
	play(t, []script{
		{"qwen3", none, "Well. " + callOslo + "Rain.", sorted{"", "Well. Rain.", "", Stopped}},
		{"qwen3", none, tagged("other", "{}"), sorted{finish: Stopped}},
		{"llama3_2", none, bareOslo, sorted{finish: Stopped}},
		{"llama3_2", none, `{"name": "Alice"}`, sorted{"", `{"name": "Alice"}`, "", Stopped}},
		{"mistral", none, "[TOOL_CALLS][" + listOslo + "]", sorted{finish: Stopped}},
	})
}

func TestWhatAConstraintForbids(t *testing.T) {
	for _, s := range []script{
		{template: "qwen3", request: Request{Tools: strict}, say: tagged("weather", `{"city": 1}`)},
		{template: "llama3_2", request: Request{Tools: strict}, say: `{"name": "weather", "parameters": {}}`},
		{template: "qwen3", request: Request{Tools: weather, MustCall: true}, say: "No."},
		{template: "qwen3", request: Request{Tools: weather, MustCall: true}, say: callOslo + tagged("weather", "{}")},
		{template: "qwen3", request: Request{Schema: number}, say: "<think>Hm.</think>No."},
		{template: "qwen3", request: Request{Schema: number, Effort: "none"}, say: "<think>"},
		{template: "smollm2", request: Request{Schema: number}, say: "<think>"},
		{template: "smollm2", request: Request{Schema: parse(`{"type": "string", "format": "uri"}`)}, say: `"no address"`},
		{template: "smollm2", request: Request{Choices: []string{"yes", "no"}}, say: "maybe"},
	} {
		s.request.Messages = hello
		if got, err := inPieces(t, begin(t, withTemplate(t, s.template), s.request), Stopped, s.say); !errors.Is(err, errAstray) {
			t.Errorf("%s: %q: got %q, %v", s.template, s.say, got, err)
		}
	}
}

func TestAConstrainedAnswerIsValidOrFails(t *testing.T) {
	m := withTemplate(t, "qwen3")
	a := begin(t, m, Request{Messages: hello, Schema: number})
	a.reader.add("<think>Hm.")
	if a.allows(m.Tokenizer.EOS) {
		t.Error("the answer may end within its thought")
	}
	a = begin(t, m, Request{Messages: hello, Schema: number, Tools: weather})
	if got, err := inPieces(t, a, Stopped, tagged("lock", "{}")); !errors.Is(err, engine.ErrInput) {
		t.Errorf("a call to another tool: got %q, %v", got, err)
	}
	a = begin(t, m, Request{Messages: hello, Tools: strict})
	if got, err := inPieces(t, a, Stopped, `<tool_call>{"arguments": {}, "name": "weather"}</tool_call>`); got.calls != "" || err != nil {
		t.Errorf("arguments before the name: got %q, %v", got, err)
	}
	m = withTemplate(t, "mistral_medium_3_5")
	if got, _ := recite(t, m, Request{Messages: hello, Choices: []string{" a", " b"}}, "b"); got.Text != " b" {
		t.Errorf("a choice that begins with a space: got %q", got.Text)
	}
}

func TestAToolThatIsNotStrictNeedsNoGrammar(t *testing.T) {
	tools := []Tool{{Name: "f", Description: ordered.Of("name", "f"), Parameters: parse(`{"$ref": "https://example.com/elsewhere"}`)}}
	m := withTemplate(t, "qwen3")
	if begin(t, m, Request{Messages: hello, Tools: tools}).step(0).Logits {
		t.Error("the logits are fetched")
	}
	tools[0].Strict = true
	if _, err := m.Prepare(t.Context(), Request{Messages: hello, Tools: tools}); !errors.Is(err, engine.ErrInput) {
		t.Errorf("with strict: got %v", err)
	}
}

// FuzzReader holds that calls are to offered tools, and that an answer with no tag in it comes back whole.
func FuzzReader(f *testing.F) {
	f.Add("<think>a</think>b" + callOslo + "[TOOL_CALLS]weather[ARGS]" + oslo)
	f.Add(bareOslo + ";" + bareOslo)
	f.Add("a {b} <c")
	m := withTemplate(f, "llama3_2")
	answers := []*Answer{begin(f, m, Request{Messages: hello, Tools: weather}), begin(f, m, Request{Messages: hello, Tools: strict})}
	f.Fuzz(func(t *testing.T, text string) {
		for _, fresh := range answers {
			a := *fresh
			a.reader.add(text)
			a.end(Stopped)
			_ = a.settle() // renews the grammar's budget
			got := a.reader.take()
			if slices.ContainsFunc(got.Calls, func(c Call) bool { return c.Name != "weather" || !json.Valid([]byte(c.Arguments)) }) {
				t.Errorf("got %+v", got)
			}
			hasTag := strings.Contains(text, "<think>") || strings.Contains(text, "weather") || strings.Contains(text, `\u`)
			if !hasTag && utf8.ValidString(text) && strings.Join(strings.Fields(got.Text), "") != strings.Join(strings.Fields(text), "") {
				t.Errorf("%q came back as %q", text, got.Text)
			}
		}
	})
}

func TestAModelThatBreaksTheSchemaIsKeptToItsKeys(t *testing.T) {
	m := withTemplate(t, "smollm2")
	schema := parse(`{"type": "object", "properties": {"n": {"const": 1}}, "required": ["n"]}`)
	const withOtherKey = `{"other": 2, "n": 1}`
	for opening, want := range map[string]bool{"{": true, "Sure": false} {
		a := begin(t, m, Request{Messages: hello, Schema: schema})
		logits := make([]float32, m.Tokenizer.Size())
		logits[m.Tokenizer.EncodeMarkup(opening)[0]] = 1
		if _, _, err := a.choose(logits); err != nil {
			t.Fatal(err)
		}
		if _, err := inPieces(t, a, Stopped, withOtherKey); (err == nil) != want {
			t.Errorf("after it chose %q, allowing %s should be %v: got %v", opening, withOtherKey, want, err)
		}
	}
}
