// Package chat is the text around a language model: it turns a conversation into
// tokens, asks for one step after another, and turns their tokens back into text.
//
// Only a Runner touches the engine. Each step tells it a slot's whole sequence, so the
// Runner can be in another process, and be replaced in the middle of an answer.
package chat

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"slices"

	"edged/engine"
	"edged/internal/plaintext"
	"edged/release/manifest"
	"edged/task/text/tokenizer"
)

// File is a model on disk, and the settings that it runs with.
type File struct {
	Dir, Name string
	manifest.Chat
}

// Path is where the model's file is.
func (f File) Path() string { return filepath.Join(f.Dir, f.Name) }

// Model is what a GGUF file says about text. It is safe for concurrent use.
type Model struct {
	Tokenizer *tokenizer.Tokenizer
	Context   int // tokens in a prompt and its answer together

	template  *template
	sampling  recommendation
	tagTokens []int32 // of thoughts and calls, which some files mark as control tokens
}

type inputError struct{ error }

func (e inputError) Unwrap() error { return e.error }

func (inputError) Is(target error) bool { return target == engine.ErrInput }

func badInput(format string, args ...any) error { return inputError{fmt.Errorf(format, args...)} }

// Load reads a model, but for its weights. A chat template that cannot be used is left for TemplateError.
func Load(f File) (*Model, error) {
	path := f.Path()
	keys, err := engine.ReadMetadata(path)
	if err != nil {
		return nil, err
	}
	m := &Model{Context: contextOf(keys, f.Chat)}
	if m.Tokenizer, err = tokenizer.New(VocabularyOf(keys)); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	m.sampling = recommendationOf(keys)
	m.findTagTokens()
	source, _ := keys["tokenizer.chat_template"].(string)
	if f.Template != "" {
		text, err := plaintext.ReadFile(filepath.Join(f.Dir, f.Template), 1<<20)
		if err != nil {
			return nil, err
		}
		source, path = string(plaintext.UTF8(text)), f.Template
	}
	if m.template = m.readTemplate(source); m.template.err != nil {
		m.template.err = fmt.Errorf("the chat template in %s: %w: name another with template in model.toml's [chat] table", path, m.template.err)
	}
	return m, nil
}

func (m *Model) findTagTokens() {
	for _, tag := range []string{thinkTags.opening, thinkTags.closing, mistralThinkTags.opening, mistralThinkTags.closing,
		taggedCalls.opening, taggedCalls.closing, callsTag, callIDTag, argumentsTag} {
		if id := m.Tokenizer.Special(tag); id != tokenizer.None {
			m.tagTokens = append(m.tagTokens, id)
		}
	}
}

// piece is what a token adds to an answer.
func (m *Model) piece(id int32) string {
	if slices.Contains(m.tagTokens, id) {
		return m.Tokenizer.Name(id)
	}
	return m.Tokenizer.Piece(id)
}

// TemplateError says why the model can continue a text, but not a conversation.
func (m *Model) TemplateError() error { return m.template.err }

// DescribeTemplate says in plain words how the model is given a conversation.
func (m *Model) DescribeTemplate() string {
	switch t := m.template; {
	case t.err != nil:
		return t.err.Error()
	case t.stop != nil:
		return "none, so a conversation is a plain transcript"
	case t.form != nil:
		return "its own, with tools"
	}
	return "its own; edged explains tools in the system message"
}

// Size reads one of the architecture's numbers, such as "block_count". A missing one is zero.
func Size(keys engine.Metadata, name string) int {
	architecture, _ := keys["general.architecture"].(string)
	n, _ := keys[architecture+"."+name].(int64)
	return int(max(0, min(n, math.MaxInt32)))
}

func contextOf(keys engine.Metadata, settings manifest.Chat) int {
	return min(settings.Context, cmp.Or(Size(keys, "context_length"), settings.Context))
}

// VocabularyOf picks out the tokenizer's keys.
func VocabularyOf(keys engine.Metadata) tokenizer.Vocabulary {
	const prefix = "tokenizer.ggml."
	id := func(name string) int32 {
		if n, ok := keys[prefix+name+"_token_id"].(int64); ok {
			return int32(max(tokenizer.None, min(n, math.MaxInt32)))
		}
		return tokenizer.None
	}
	flag := func(name string) *bool {
		if value, ok := keys[prefix+name].(bool); ok {
			return &value
		}
		return nil
	}
	v := tokenizer.Vocabulary{BOS: id("bos"), EOS: id("eos"), OtherEnds: []int32{id("eot"), id("eom")},
		AddBOS: flag("add_bos_token"), AddSpace: flag("add_space_prefix"),
		Scores: narrow[float64, float32](keys[prefix+"scores"]), Kinds: narrow[int64, int32](keys[prefix+"token_type"])}
	v.Model, _ = keys[prefix+"model"].(string)
	v.Pre, _ = keys[prefix+"pre"].(string)
	v.Tokens, _ = keys[prefix+"tokens"].([]string)
	v.Merges, _ = keys[prefix+"merges"].([]string)
	for _, name := range []string{"fim_pad", "fim_rep", "fim_sep"} { // each ends a piece of code that is filled in
		if end := id(name); int(end) < len(v.Tokens) {
			v.OtherEnds = append(v.OtherEnds, end)
		}
	}
	return v
}

func narrow[From int64 | float64, To int32 | float32](value any) (list []To) {
	wide, _ := value.([]From)
	for _, n := range wide {
		list = append(list, To(n))
	}
	return list
}
