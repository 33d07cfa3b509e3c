package agent

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"edged/agent/internal/testmodel"
	"edged/internal/testenv"
)

func TestOpenAIsClientGetsSentenceTransformersEmbeddings(t *testing.T) {
	t.Parallel()
	python := testenv.Tool(t, "clients/bin/python")
	r := newRig(t)
	dir := filepath.Join(r.ModelsDir, "m")
	testmodel.Write(t, filepath.Join(dir, "model.toml"), "name = 'm'\nversion = '1'\ntask = 'embed'\nvariant.file = 'model.onnx'\nembed.max_tokens = 256")
	for _, file := range []string{"model.onnx", "tokenizer.json"} {
		if err := os.Symlink(testenv.Tool(t, "models/minilm/"+file), filepath.Join(dir, file)); err != nil {
			t.Fatal(err)
		}
	}
	r.start()
	out, err := exec.Command(python, "testdata/embeddings.py", r.Socket, "../task/testdata/minilm.jsonl").CombinedOutput()
	t.Logf("%s", out)
	if err != nil {
		t.Error(err)
	}
}
