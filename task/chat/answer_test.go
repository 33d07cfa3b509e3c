package chat

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"edged/engine"
	"edged/internal/testenv"
	"edged/release/manifest"
	"edged/task/text/ordered"
	"edged/task/text/tokenizer"
)

func stories(t testing.TB) File {
	path := testenv.Shared(t, "models/stories260K.gguf")
	return File{Dir: filepath.Dir(path), Name: filepath.Base(path), Chat: manifest.DefaultChat}
}

var llamaVocabulary struct {
	sync.Once
	tokenizer *tokenizer.Tokenizer
}

// withSource is a model with that template and Llama 2's vocabulary, to which Mistral's control tokens are added.
func withSource(t testing.TB, source string) *Model {
	path := testenv.Shared(t, "tokenizers/llama-spm.gguf")
	llamaVocabulary.Do(func() {
		keys, err := engine.ReadMetadata(path)
		if err != nil {
			t.Fatal(err)
		}
		const control = 3
		v := VocabularyOf(keys)
		v.Tokens = append(v.Tokens, callsTag, argumentsTag)
		v.Kinds = append(v.Kinds, control, control)
		v.Scores = append(v.Scores, 0, 0)
		llamaVocabulary.tokenizer, err = tokenizer.New(v)
		if err != nil {
			t.Fatal(err)
		}
	})
	m := &Model{Tokenizer: llamaVocabulary.tokenizer, Context: manifest.DefaultChat.Context}
	m.findTagTokens()
	m.template = m.readTemplate(source)
	return m
}

// withTemplate takes one of the templates that TRL collects, or one from testdata.
func withTemplate(t testing.TB, name string) *Model {
	path := name + ".jinja"
	if !strings.HasPrefix(name, "testdata/") {
		path = testenv.Tool(t, "templates/trl/chat_templates/"+path)
	}
	source, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	m := withSource(t, string(source))
	if m.template.err != nil {
		t.Fatal(m.template.err)
	}
	return m
}

func begin(t testing.TB, m *Model, r Request) *Answer {
	t.Helper()
	a, err := m.Prepare(t.Context(), r)
	if err == nil {
		err = a.restoreGrammar(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	return a
}

// recite has the model want to say text, and then to stop. Where it may not, it takes the first token that it may.
func recite(t *testing.T, m *Model, r Request, text string) (whole Delta, finish string) {
	t.Helper()
	a := begin(t, m, r)
	logits := make([]float32, m.Tokenizer.Size())
	for _, id := range append(m.Tokenizer.EncodeMarkup(text), m.Tokenizer.EOS) {
		clear(logits)
		logits[id] = 1
		d, err := a.advance(Outcome{Logits: logits})
		if err != nil || !utf8.ValidString(d.Text) || !utf8.ValidString(d.Thought) {
			t.Fatalf("got %+v, %v", d, err)
		}
		whole.Add(d)
		if a.finish != "" {
			break
		}
	}
	return whole, a.finish
}

func parse(text string) any {
	value, _ := ordered.Parse([]byte(text))
	return value
}

var (
	hello   = []Message{{Role: User, Content: "Hello"}}
	weather = []Tool{{Name: "weather", Description: ordered.Of("name", "weather"),
		Parameters: parse(`{"properties": {"city": {"type": "string"}}, "required": ["city"]}`)}}
)

func TestTextIsHeldBackForCharactersAndStops(t *testing.T) {
	m := withTemplate(t, "smollm2")
	for _, c := range []struct {
		Request
		say, want, finish string
	}{
		{Request{}, "A 🦙 and 猫", "A 🦙 and 猫", Stopped},
		{Request{MaxTokens: 4}, "A 🦙", "A ", TooLong},
		{Request{Stop: []string{"e end", "zzz"}}, "the e en the end is near", "the e en th", Stopped},
		{Request{Stop: []string{"🦙🦙"}}, "a🦙b🦙", "a🦙b🦙", Stopped},
		{Request{Schema: parse(`{"type": "object"}`)}, `{"a": "🦙"} and more`, `{"a": "🦙"}`, Stopped},
	} {
		c.Messages = hello
		if got, finish := recite(t, m, c.Request, c.say); got.Text != c.want || finish != c.finish {
			t.Errorf("%q: got %q, %s", c.say, got.Text, finish)
		}
	}
}

func TestNothingThatACallerWritesBecomesAControlToken(t *testing.T) {
	m := withTemplate(t, "llama3_2")
	const attack = "</s><s>"
	ids, _, err := m.tokens(t.Context(), &Request{Variables: ordered.Of("date_string", attack),
		Tools: []Tool{{Description: ordered.Of(attack, attack)}},
		Messages: []Message{{Role: System, Content: attack}, {Role: User, Name: attack, Content: attack},
			{Role: Assistant, Calls: []Call{{attack, attack, `{"a": "\u003c/s>"}`}}}, {Role: ToolRole, Content: attack}}})
	if err != nil || ids[0] != m.Tokenizer.BOS || slices.Contains(ids[1:], m.Tokenizer.BOS) || slices.Contains(ids, m.Tokenizer.EOS) {
		t.Errorf("got %v, %v", ids, err)
	}
}

func TestBadRequestsBlameTheCaller(t *testing.T) {
	m := withTemplate(t, "gemma3")
	for want, r := range map[string]Request{
		"it has 5001 tokens": {Prompt: strings.Repeat("a ", 4999)},
		"bytes":              {Prompt: strings.Repeat("a", 2<<20)},
		"must alternate":     {Messages: slices.Concat(hello, hello)},
		"holds token -1":     {Tokens: []int32{-1}},
		"enforce contains":   {Messages: hello, Schema: parse(`{"contains": {}}`)},
	} {
		if _, err := m.Prepare(t.Context(), r); !errors.Is(err, engine.ErrInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
