package wordpiece

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"edged/internal/testenv"
)

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// tiny is the test tokenizer, with pairs of old and new text replaced in its file.
func tiny(t testing.TB, edits ...string) (*Tokenizer, error) {
	return parse([]byte(strings.NewReplacer(edits...).Replace(read(t, "../../testdata/tokenizer.json"))))
}

func TestEncode(t *testing.T) {
	for _, c := range []struct {
		text, want string
		edits      []string
	}{
		{"CAFÉS猫!!", "[2 5 6 7 8 8 3] true", []string{"{\n  \"added", "\ufeff{\r\n\"added"}},
		{"cafex cassssssss ca\xfffe", "[2 1 1 5 3] true", nil},
		{"a[SEP]Covid! covids", "[2 4 3 10 8 1 3] true", nil},
		{"a a a a a a", "[2 4 4 4 4 4 4 3] true", nil},
		{"a a a a a cafes", "[2 4 4 4 4 4 5 3] false", nil},
		{"Cafe café cafe", "[2 1 1 5 3] true", []string{`"lowercase": true`, `"lowercase": false`}},
		{"a!! a!", "[2 4 1 4 8 3] true", []string{"BertPreTokenizer", "Whitespace"}},
		{"ＣÁ", "[2 9 3] true", []string{`"BertNormalizer"`, `"Sequence", "normalizers": [{"type": "NFKD"}, {"type": "Lowercase"}, {"type": "StripAccents"}]`}},
	} {
		tokenizer, err := tiny(t, c.edits...)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(tokenizer.Encode(c.text, 8)); got != c.want {
			t.Errorf("%q: got %s, want %s", c.text, got, c.want)
		}
	}
}

func TestFilesThatCannotBeUsed(t *testing.T) {
	_, err := tiny(t, "WordPiece", "BPE", "BertPreTokenizer", "ByteLevel")
	if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), `the model "BPE", the pre_tokenizer "ByteLevel"`) {
		t.Errorf("got %v", err)
	}
	for want, edits := range map[string][]string{"no model.vocab": {"vocab", "words"}, "not in its vocab": {`"[UNK]": 1,`, ""}, "negative": {"7", "-7"}, "invalid character": {"{", "<"}} {
		if _, err := tiny(t, edits...); err == nil || errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func miniLM(t *testing.T) *Tokenizer {
	tokenizer, err := ReadFile(testenv.Tool(t, "models/minilm/tokenizer.json"))
	if err != nil {
		t.Fatal(err)
	}
	return tokenizer
}

func TestTokensMatchSentenceTransformers(t *testing.T) {
	tokenizer := miniLM(t)
	for line := range bytes.Lines([]byte(read(t, "../../testdata/minilm.jsonl"))) {
		var want struct {
			Text string
			IDs  []int32
		}
		err := json.Unmarshal(line, &want)
		if got, _ := tokenizer.Encode(want.Text, 256); err != nil || !slices.Equal(got, want.IDs) {
			t.Errorf("%q: got %v, want %v (%v)", want.Text, got, want.IDs, err)
		}
	}
}

// BGE and MiniLM share BERT's vocabulary.
func TestTokensMatchLlamaCppsCases(t *testing.T) {
	texts := strings.Split(read(t, testenv.Shared(t, "tokenizers/bert-bge.gguf.inp")), "\n__ggml_vocab_test__\n")
	lines := slices.Collect(strings.Lines(read(t, testenv.Shared(t, "tokenizers/bert-bge.gguf.out"))))
	if len(lines) < 40 || len(texts) < len(lines) {
		t.Fatalf("found %d texts and %d answers", len(texts), len(lines))
	}
	tokenizer := miniLM(t)
	for i, line := range lines {
		got, _ := tokenizer.Encode(texts[i], 9999)
		if want := strings.Fields(line); fmt.Sprint(got[1:len(got)-1]) != fmt.Sprint(want) {
			t.Errorf("%q: got %v, want %v", texts[i], got, want)
		}
	}
}

func FuzzTokenizer(f *testing.F) {
	file := read(f, "../../testdata/tokenizer.json")
	f.Add([]byte(file), "Cafés 猫![SEP]\xff covid", uint8(9))
	f.Add([]byte(strings.Replace(file, `"BertProcessing"`, `"TemplateProcessing", "single": [{"SpecialToken": {"id": "c"}}, {"Sequence": {}}],
		"special_tokens": {"c": {"ids": [2]}}`, 1)), "a a a a", uint8(3))
	f.Fuzz(func(t *testing.T, file []byte, text string, limit uint8) {
		tokenizer, err := parse(file)
		if err != nil {
			return
		}
		ids, whole := tokenizer.Encode(text, 8+int(limit))
		all, _ := tokenizer.Encode(text, 1<<30)
		kept := len(ids) - len(tokenizer.after)
		if len(ids) != min(len(all), 8+int(limit)) || whole != slices.Equal(ids, all) || !slices.Equal(ids[:kept], all[:kept]) ||
			slices.ContainsFunc(ids, func(id int32) bool { return id < 0 || id > tokenizer.HighestID() }) {
			t.Errorf("got %v, %v of %v", ids, whole, all)
		}
	})
}
