package tokenizer_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"edged/engine"
	"edged/internal/testenv"
	"edged/task/chat"
	"edged/task/text/tokenizer"
)

func vocabulary(t testing.TB, name string) tokenizer.Vocabulary {
	keys, err := engine.ReadMetadata(testenv.Shared(t, "tokenizers/"+name+".gguf"))
	if err != nil {
		t.Fatal(err)
	}
	return chat.VocabularyOf(keys)
}

func open(t testing.TB, v tokenizer.Vocabulary) *tokenizer.Tokenizer {
	tok, err := tokenizer.New(v)
	if err != nil {
		t.Fatal(err)
	}
	return tok
}

func decode(tok *tokenizer.Tokenizer, ids []int32) (text string) {
	for _, id := range ids {
		text += tok.Piece(id)
	}
	if tok.AddsSpace() {
		return strings.TrimPrefix(text, " ")
	}
	return text
}

func TestLlamaCppsCasesMatchExactly(t *testing.T) {
	for _, name := range []string{"gpt-2", "llama-spm"} {
		tok := open(t, vocabulary(t, name))
		in, errIn := os.ReadFile(testenv.Shared(t, "tokenizers/"+name+".gguf.inp"))
		out, errOut := os.ReadFile(testenv.Shared(t, "tokenizers/"+name+".gguf.out"))
		texts, lines := strings.Split(string(in), "\n__ggml_vocab_test__\n"), slices.Collect(strings.Lines(string(out)))
		if err := errors.Join(errIn, errOut); err != nil || len(lines) < 40 || len(texts) != len(lines)+1 {
			t.Fatalf("%d texts and %d answers, %v", len(texts), len(lines), err)
		}
		for i, line := range lines {
			ids := tok.Encode(texts[i])
			if got := strings.Trim(fmt.Sprint(ids), "[]"); got != strings.TrimSpace(line) || decode(tok, ids) != texts[i] {
				t.Errorf("%s: %q gives %s and back %q, want %s", name, texts[i], got, decode(tok, ids), line)
			}
		}
	}
}

func TestOnlyMarkupNamesControlTokens(t *testing.T) {
	v := vocabulary(t, "gpt-2")
	v.Tokens, v.Kinds = append(v.Tokens, "<|im_start|>", "</think>", "§"), append(v.Kinds, 4, 4, 3)
	tok := open(t, v)
	start, think, section := int32(tok.Size()-3), int32(tok.Size()-2), int32(tok.Size()-1)
	if got := tok.EncodeMarkup("<|im_start|>" + tok.Guard("</think>") + "§<|endoftext|>"); !slices.Equal(got, []int32{start, think, section, tok.EOS}) {
		t.Errorf("got %v", got)
	}
	for markup, want := range map[string]string{
		tok.Guard("a<|im_start|>b<|endoftext|>§"):                     "a<|im_start|>b<|endoftext|>§",
		strings.TrimSpace(tok.Guard("<|im_ ")) + tok.Guard("start|>"): "<|im_start|>",
		strings.ReplaceAll(tok.Guard("<X|im_Xstart|>"), "X", ""):      "<|im_start|>",
		tok.Guard("<\xff|im_start|>"):                                 "<\uFFFD|im_start|>",
	} {
		if got := decode(tok, tok.EncodeMarkup(markup)); got != want { // a control token would have no piece
			t.Errorf("%q came back as %q", markup, got)
		}
	}
}

func TestOtherTokenizersAreRefusedByName(t *testing.T) {
	odd := vocabulary(t, "gpt-2")
	odd.Pre = "tekken"
	for name, v := range map[string]tokenizer.Vocabulary{`"bert"`: vocabulary(t, "bert-bge"), `"tekken"`: odd} {
		if _, err := tokenizer.New(v); !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), name) {
			t.Errorf("got %v", err)
		}
	}
}

func TestOnlyQwenComposesAccents(t *testing.T) {
	v := vocabulary(t, "gpt-2")
	for pre, composes := range map[string]bool{"qwen2": true, "deepseek-r1-qwen": true, "gpt-2": false, "llama-bpe": false, "smollm": false} {
		v.Pre = pre
		tok := open(t, v)
		if same := slices.Equal(tok.Encode("cafe\u0301"), tok.Encode("caf\u00e9")); same != composes {
			t.Errorf("%s: the two spellings are the same tokens: %v", pre, same)
		}
	}
}

func TestEndsAreFoundWhereAFileDoesNotNameThem(t *testing.T) {
	const normal, control, userDefined = 1, 3, 4
	for _, c := range []struct {
		name   string
		tokens []string
		kinds  []int64
		ids    map[string]int64
		bos    int32
		ends   []int32
	}{
		{"SentencePiece's own places", []string{"<unk>", "<s>", "</s>", "a"}, []int64{2, normal, normal, normal}, nil, 1, []int32{2}},
		{"Gemma, to which </s> is HTML", []string{"<pad>", "<eos>", "<bos>", "<end_of_turn>", "</s>"},
			[]int64{control, normal, control, normal, userDefined}, map[string]int64{"eos": 3}, 2, []int32{1, 3}},
		{"a chat model that kept </s>", []string{"<unk>", "<s>", "</s>", "<|im_end|>"}, []int64{2, control, normal, control}, map[string]int64{"eos": 3}, 1, []int32{2, 3}},
		{"filling in the middle", []string{"<unk>", "<s>", "</s>", "<|file_sep|>", "<|fim_prefix|>", "<pad>"},
			[]int64{2, control, control, userDefined, userDefined, control}, map[string]int64{"fim_pad": 5, "fim_rep": 99}, 1, []int32{2, 3, 5}},
	} {
		keys := engine.Metadata{"tokenizer.ggml.model": "llama", "tokenizer.ggml.tokens": c.tokens,
			"tokenizer.ggml.token_type": c.kinds, "tokenizer.ggml.scores": make([]float64, len(c.tokens))}
		for name, id := range c.ids {
			keys["tokenizer.ggml."+name+"_token_id"] = id
		}
		tok := open(t, chat.VocabularyOf(keys))
		ends := slices.Compact(slices.Sorted(slices.Values(tok.Ends())))
		if tok.BOS != c.bos || !tok.AddBOS || !slices.Equal(ends, c.ends) {
			t.Errorf("%s: BOS is %d and the ends are %v", c.name, tok.BOS, ends)
		}
	}
}

func FuzzTextSurvivesARoundTrip(f *testing.F) {
	tokenizers := []*tokenizer.Tokenizer{open(f, vocabulary(f, "gpt-2")), open(f, vocabulary(f, "llama-spm"))}
	f.Add("<s> Hello  <|endoftext|>\x00\xff 🦙\n\n")
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ReplaceAll(text, "\u2581", " ")
		for _, tok := range tokenizers {
			if got := decode(tok, tok.Encode(text)); got != strings.ToValidUTF8(text, "\uFFFD") {
				t.Errorf("%q came back as %q", text, got)
			}
		}
	})
}
