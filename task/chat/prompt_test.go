package chat

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"edged/engine"
	"edged/internal/testenv"
	"edged/task/text/ordered"
	"edged/task/text/sample"
)

func markupOf(t *testing.T, m *Model, r Request) (string, error) {
	p, err := m.template.converse(t.Context(), &r)
	return strings.ToValidUTF8(p.markup, ""), err
}

// inOrder returns the first of the parts that does not follow the one before it.
func inOrder(text string, parts ...string) (missing string) {
	for _, part := range parts {
		_, after, found := strings.Cut(text, part)
		if !found {
			return part
		}
		text = after
	}
	return ""
}

var (
	manySystems = Request{Messages: []Message{
		{Role: System, Content: "Rule one."}, {Role: System, Content: "Rule two."}, {Role: User, Name: "Ada", Content: "Question one."},
		{Role: Assistant, Name: "Bot", Content: "Answer one."}, {Role: System, Content: "Rule three."}, {Role: User, Content: "Question two."},
		{Role: System, Content: "Rule four."}}}
	toolLoop = Request{Tools: []Tool{{Name: "weather", Description: ordered.Of("name", "weather", "description", "Sky report.",
		"parameters", parse(`{"type": "object", "properties": {"city": {"type": "string", "description": "Where."}}}`))}},
		Messages: []Message{{Role: System, Content: "Be brief."}, {Role: User, Content: "Question one."},
			{Role: Assistant, Content: "Let me look.", Calls: []Call{{"call_first", "weather", oslo}, {"call_second", "weather", `{"city": "Rome"}`}}},
			{Role: ToolRole, CallID: "call_second", Content: "Sunshine"}, {Role: ToolRole, CallID: "call_first", Content: "Drizzle"}}}
)

func TestEveryPartOfAConversationReachesTheModel(t *testing.T) {
	for _, name := range []string{"gemma", "gemma3", "mistral", "mistral_v2", "mistral_v3", "mistral_medium_3_5", "llama3", "llama3_2", "qwen2_5", "qwen3",
		"deepseek_r1_distill", "smollm2", "olmo3_think", "phi3", "testdata/first_system_only", "testdata/listed_calls"} {
		m := withTemplate(t, name)
		markup, err := markupOf(t, m, manySystems)
		missing := inOrder(markup, "Rule one.", "Rule two.") + inOrder(markup, "Ada: Question one.", "Bot: Answer one.", "Rule three.", "Question two.", "Rule four.")
		if missing != "" {
			t.Errorf("%s: %s is not in its place in %q, %v", name, missing, markup, err)
		}
		markup, err = markupOf(t, m, toolLoop)
		missing = inOrder(markup, "Question one.", "Let me look.", "Oslo", "Rome", "Drizzle", "Sunshine") + inOrder(markup, "Be brief.") + inOrder(markup, "Sky report.")
		if missing != "" {
			t.Errorf("%s: %s is not in its place in %q, %v", name, missing, markup, err)
		}
	}
}

func TestNoTemplateThatTRLCollectsLosesAMessage(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(testenv.Tool(t, "templates/trl/chat_templates"), "*.jinja"))
	shown := 0
	for _, path := range paths {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		m := withSource(t, string(source))
		if m.template.err != nil {
			continue
		}
		for _, r := range []Request{manySystems, toolLoop} {
			markup, err := markupOf(t, m, r)
			if err != nil {
				t.Errorf("%s: %v", filepath.Base(path), err)
				continue
			}
			shown++
			for _, message := range r.Messages {
				if !strings.Contains(markup, message.Content) || !strings.Contains(markup, message.Name) {
					t.Errorf("%s: %+v is missing from %q", filepath.Base(path), message, markup)
				}
			}
		}
	}
	if shown < len(paths) {
		t.Errorf("%d templates rendered only %d conversations", len(paths), shown)
	}
}

func TestTemplatesThatKnowToolsPresentThem(t *testing.T) {
	for name, want := range map[string]*callForm{"qwen2_5": taggedCalls, "qwen3": taggedCalls, "llama3_2": bareCalls,
		"testdata/listed_calls": listedCalls, "mistral_medium_3_5": namedCalls, "gemma3": nil, "mistral": nil} {
		m := withTemplate(t, name)
		markup, err := markupOf(t, m, Request{Tools: toolLoop.Tools, Messages: []Message{hello[0],
			{Role: Assistant, Content: "Let me look.", Calls: []Call{{"call_long_and_random", "weather", oslo}}},
			{Role: ToolRole, CallID: "call_long_and_random", Content: "Rain"}}})
		if explained := strings.Contains(markup, "You can call these functions"); m.template.form != want || explained != (want == nil) || err != nil {
			t.Errorf("%s: got %q, %v", name, markup, err)
		}
	}
}

func TestRequestsShapeThePrompt(t *testing.T) {
	begun := []Message{hello[0], {Role: Assistant, Content: "The answer is "}}
	for _, c := range []struct {
		template string
		request  Request
		ending   string
	}{
		{"qwen3", Request{}, "assistant\n"},
		{"qwen3", Request{Schema: number, Effort: "high"}, "assistant\n"},
		{"qwen3", Request{Effort: "none"}, "<think>\n\n</think>\n\n"},
		{"qwen3", Request{Variables: ordered.Of("enable_thinking", false)}, "<think>\n\n</think>\n\n"},
		{"qwen3_thinking_2507", Request{Variables: ordered.Of("enable_thinking", false)}, "<think>\n\n</think>\n\n"},
		{"smollm2", Request{Effort: "none", Variables: ordered.Of("enable_thinking", false)}, "assistant\n"},
		{"mistral_medium_3_5", Request{Effort: "high"}, `"high"}[/MODEL_SETTINGS][INST]Hello[/INST]`},
		{"gemma3", Request{Continue: true, Messages: begun}, "model\nThe answer is "},
		{"llama3_2", Request{Continue: true, Messages: begun}, "<|end_header_id|>\n\nThe answer is "},
		{"smollm2", Request{Tools: weather, NoCalls: true}, "Hugging Face<|im_end|>\n<|im_start|>user\nHello<|im_end|>\n<|im_start|>assistant\n"},
		{"qwen3", Request{Messages: []Message{hello[0], {Role: Assistant, Thought: "Maybe.", Calls: []Call{{"1", "weather", ""}}}, {Role: ToolRole, CallID: "1", Content: "Rain"}}},
			"<think>\nMaybe.\n</think>\n\n" + tagged("weather", "{}") + "<|im_end|>\n<|im_start|>user\n<tool_response>\nRain\n</tool_response><|im_end|>\n<|im_start|>assistant\n"},
	} {
		if c.request.Messages == nil {
			c.request.Messages = hello
		}
		if markup, err := markupOf(t, withTemplate(t, c.template), c.request); !strings.HasSuffix(markup, c.ending) {
			t.Errorf("%s: got %q, %v\nwant the ending %q", c.template, markup, err, c.ending)
		}
	}
}

func TestAContinuationKeepsItsFirstSpace(t *testing.T) {
	r := Request{Continue: true, Messages: []Message{hello[0], {Role: Assistant, Content: "It is"}}}
	if got, _ := recite(t, withTemplate(t, "gemma3"), r, "four."); got.Text != " four." {
		t.Errorf("got %q", got.Text)
	}
}

func TestThinkingIsOffEvenWhereTheTemplateHasNoSwitch(t *testing.T) {
	m := withSource(t, "{% for m in messages %}{{ m.content.split('</think>')[-1] }}{% endfor %}")
	if got, _ := recite(t, m, Request{Messages: hello, Effort: "none"}, "<think>Hm.</think>Yes."); got.Thought != "" {
		t.Errorf("got %+v", got)
	}
}

func TestWhatATemplateWouldIgnoreIsRefused(t *testing.T) {
	lastOnly := withSource(t, "{{ messages[-1].content }}")
	qwen := withTemplate(t, "qwen3")
	for want, c := range map[string]struct {
		*Model
		Request
	}{
		"leaves out messages[0].content":     {lastOnly, Request{Messages: []Message{hello[0], {Role: Assistant, Content: "Hi"}, hello[0]}}},
		"reasoning_effort asks":              {lastOnly, Request{Messages: hello, Effort: "low"}},
		"chat_template_kwargs.enable_thinki": {qwen, Request{Messages: hello, Variables: ordered.Of("enable_thinkin", false)}},
		"chat_template_kwargs.messages":      {qwen, Request{Messages: hello, Variables: ordered.Of("messages", []any{})}},
		"must be true or false":              {qwen, Request{Messages: hello, Variables: ordered.Of("enable_thinking", "false")}},
		"disagree":                           {qwen, Request{Messages: hello, Effort: "high", Variables: ordered.Of("enable_thinking", false)}},
	} {
		if _, err := c.Prepare(t.Context(), c.Request); !errors.Is(err, engine.ErrInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAFilesSamplersFillInWhatTheCallerLeftOut(t *testing.T) {
	m := withTemplate(t, "qwen3")
	m.sampling = recommendationOf(engine.Metadata{"general.sampling.temp": float64(float32(0.6)), "general.sampling.top_k": int64(20),
		"general.sampling.top_p": 7.0, "general.sampling.penalty_repeat": 2.0, "general.sampling.penalty_last_n": int64(1), "general.sampling.mirostat": int64(2)})
	a := begin(t, m, Request{Tokens: []int32{5, 6}, Sampling: sample.Settings{Temperature: 1, TopK: 3, TopP: 1},
		Unset: Unset{Temperature: true, TopP: true, Repetition: true, RepetitionWindow: true}})
	if s := a.request.Sampling; s.Temperature != 0.6 || s.TopK != 3 || s.TopP != 1 {
		t.Errorf("got %+v", s)
	}
	logits := []float32{5: 4, 6: 4}
	a.sampler.Adjust(logits)
	if logits[5] != 4 || logits[6] != 2 {
		t.Errorf("only the last token should be penalised: got %v", logits)
	}
	if got := m.DescribeSampling(); !strings.HasSuffix(got, "temp 0.6, top_k 20; not applied: mirostat, top_p") {
		t.Errorf("got %q", got)
	}
}
