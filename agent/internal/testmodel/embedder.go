package testmodel

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
)

const (
	letters = "abcdefghijklmnopqrstuvwxyz"
	tokens  = 3 + 2*len(letters)
	width   = 16
)

// Embedder returns a model that gives each token a random state. Each seed makes another vector space.
func Embedder(seed uint64) string {
	const onnxFloat, onnxInt64 = 1, 7
	random := rand.New(rand.NewPCG(seed, 1))
	states := make([]float32, tokens*width)
	for i := range states {
		states[i] = float32(random.NormFloat64())
	}
	table := field(5, number(1, tokens), number(1, width), number(2, onnxFloat), field(8, []byte("table")), field(9, Vector(states...).Data))
	node := field(1, field(4, []byte("Gather")), field(1, []byte("table")), field(1, []byte("input_ids")), field(2, []byte("states")))
	graph := slices.Concat(table, node, field(11, typedValue("input_ids", onnxInt64, []int{1, -1})), field(12, value("states", nil)))
	return model(graph)
}

// EmbedRelease is Release for Embedder's models. Its tokenizer makes a token of each letter.
func EmbedRelease(t testing.TB, dir, settings string, models ...string) string {
	t.Helper()
	vocabulary := `"[UNK]": 0, "[CLS]": 1, "[SEP]": 2`
	for i, letter := range letters {
		vocabulary += fmt.Sprintf(`, "%c": %d, "##%c": %d`, letter, 3+2*i, letter, 4+2*i)
	}
	Write(t, filepath.Join(dir, "tokenizer.json"), `{"normalizer": {"type": "Lowercase"}, "pre_tokenizer": {"type": "BertPreTokenizer"},
		"post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
		"model": {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100, "vocab": {`+vocabulary+`}}}`)
	return Release(t, dir, "task = 'embed'\n"+settings, models...)
}
