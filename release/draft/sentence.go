package draft

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"slices"

	"edged/engine"
	"edged/internal/plaintext"
	"edged/release/manifest"
)

const (
	sentenceFile = "sentence_bert_config.json"
	poolingFile  = "1_Pooling/config.json"
)

// sentenceFiles lists what is worth fetching along with an embedding model.
var sentenceFiles = []string{manifest.DefaultTokenizer, sentenceFile, poolingFile}

func takesTokens(inputs []engine.Port) bool {
	return slices.ContainsFunc(inputs, func(p engine.Port) bool {
		return len(p.Shape) == 2 && (p.Type == engine.Int64 || p.Type == engine.Int32)
	})
}

// sentenceGuesses lists the tables worth trying for a model that takes tokens.
func (d *drafter) sentenceGuesses() []table {
	outputs := d.models[0].Outputs
	if hasPort(outputs, "logits") || hasPort(outputs, "start_logits") { // which are no embeddings
		return nil
	}
	return []table{d.embed(false), d.embed(true)}
}

func readSentenceNotes(dir string) (pooling string, maxTokens int) {
	var sentences struct {
		MaxTokens int    `json:"max_seq_length"`
		Mode      string `json:"pooling_mode"`
		CLS       bool   `json:"pooling_mode_cls_token"`
		Max       bool   `json:"pooling_mode_max_tokens"`
	}
	for _, name := range []string{sentenceFile, poolingFile} {
		data, err := plaintext.ReadFile(filepath.Join(dir, name), 8<<20)
		if err == nil {
			_ = json.Unmarshal(plaintext.UTF8(data), &sentences)
		}
	}
	switch {
	case sentences.CLS:
		sentences.Mode = manifest.PoolingCLS
	case sentences.Max:
		sentences.Mode = manifest.PoolingMax
	}
	return sentences.Mode, sentences.MaxTokens
}

// embed is for a model that pools, or for one that leaves it to the task.
func (d *drafter) embed(pools bool) table {
	pooling, maxTokens := readSentenceNotes(d.dir)
	t := table{task: manifest.TaskEmbed}
	t.set("tokenizer", manifest.DefaultTokenizer, "")
	if !pools && !hasPort(d.models[0].Outputs, "sentence_embedding") {
		t.set("pooling", cmp.Or(pooling, manifest.PoolingMean), "mean, cls or max: see the model's card")
	}
	t.set("normalize", true, "scales each vector to length 1")
	t.set("max_tokens", cmp.Or(maxTokens, 256), "longer texts are cut short")
	return t
}
