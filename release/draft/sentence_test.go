package draft

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"edged/engine"
	"edged/internal/testenv"
)

func TestADraftFollowsSentenceTransformersFiles(t *testing.T) {
	const pooled = `[{"type": "sentence_transformers.models.Transformer"}, {"path": "1_Pooling", "type": "sentence_transformers.models.Pooling"}`
	for _, c := range []struct{ modules, want string }{
		{pooled + "]", `[last-token] "query: " false 32 false 16 <nil>`},
		{pooled + `, {"type": "sentence_transformers.models.LayerNorm"}]`, `has the module "sentence_transformers.models.LayerNorm"`},
		{pooled, "modules.json cannot be read"},
	} {
		dir := t.TempDir()
		err := os.CopyFS(dir, fstest.MapFS{
			"modules.json":                      {Data: []byte(c.modules)},
			"1_Pooling/config.json":             {Data: []byte(`{"pooling_mode_mean_tokens": false, "pooling_mode_lasttoken": true, "include_prompt": false}`)},
			"sentence_bert_config.json":         {Data: []byte(`{"max_seq_length": 16}`)},
			"config_sentence_transformers.json": {Data: []byte(`{"prompts": {"query": "query: "}, "default_prompt_name": "query", "truncate_dim": 32}`)},
		})
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range []string{"model.onnx", "tokenizer.json"} {
			if err := os.Symlink(testenv.Tool(t, "models/minilm/"+name), filepath.Join(dir, name)); err != nil {
				t.Fatal(err)
			}
		}
		d, err := For(t.Context(), []string{filepath.Join(dir, "model.onnx")}, engine.Options{Backend: "cpu"})
		got := fmt.Sprint(d.Text, err)
		if err == nil && d.Embed != nil {
			e := d.Embed
			got = fmt.Sprintf("%v %q %v %v %v %v %v", e.Pooling, e.Prompt, e.PoolPrompt, e.Dimensions, e.Normalize, e.MaxTokens, err)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestADraftSaysWhenNoFileGivesThePooling(t *testing.T) {
	d, err := For(t.Context(), []string{testenv.Tool(t, "models/minilm/model.onnx")}, engine.Options{Backend: "cpu"})
	if err != nil || !strings.Contains(d.Assumed, `pooling is "mean"`) {
		t.Errorf("got %q, %v", d.Assumed, err)
	}
}
