package fleet

import (
	"os"
	"path/filepath"
	"testing"

	"edged/internal/testenv"
)

// releaseFolder links the files into a new folder, and gives it a model.toml.
func releaseFolder(t *testing.T, modelTOML string, files ...string) string {
	dir := t.TempDir()
	for _, file := range files {
		must(t, os.Symlink(file, filepath.Join(dir, filepath.Base(file))))
	}
	must(t, os.WriteFile(filepath.Join(dir, "model.toml"), []byte(modelTOML), 0o600))
	return dir
}

func TestAPushKeepsTheVectorSpaceOrRenamesIt(t *testing.T) {
	c, _ := serve(t, newFleet(t).folder.Dir)
	model := testenv.Tool(t, "models/minilm/model.onnx")
	tokenizer := testenv.Tool(t, "models/minilm/tokenizer.json")
	folder := func(settings string) string {
		return releaseFolder(t, "name = 'notes'\ntask = 'embed'\nvariant.file = 'model.onnx'\n"+settings, model, tokenizer)
	}
	push := func(settings string) error {
		_, err := c.Push(t.Context(), folder("embed.max_tokens = 16\n"+settings), PushOptions{AllAtOnce: true, NoSelfTest: true})
		return err
	}
	const cls = "\nembed.pooling = 'cls'"
	must(t, push("version = '1'"))
	wantError(t, push("version = '2'"+cls), "nothing was signed: it changes the vector space of version 1")
	must(t, push("version = '2'\nembed.space = 'notes-2'"+cls))
	// A device that missed version 2 would mix these with the vectors of version 1.
	wantError(t, push("version = '3'"+cls), "changes the vector space of version 1")
	must(t, push("version = '3'"))

	short := folder("version = '4'")
	must(t, os.WriteFile(filepath.Join(short, "sentence_bert_config.json"), []byte(`{"max_seq_length": 16}`), 0o600))
	_, err := c.Bundle(t.Context(), short, BundleOptions{File: t.TempDir()})
	wantError(t, err, "needs max_tokens = 16")
}

func TestAPushKeepsTheTaskUnlessThatIsMeant(t *testing.T) {
	c, _ := serve(t, newFleet(t).folder.Dir)
	push := func(settings string, options PushOptions) error {
		_, err := c.Push(t.Context(), releaseFolder(t, "name = 'shapes'\nvariant.file = 'small.onnx'\n"+settings, testenv.SmallModel()), options)
		return err
	}
	must(t, push("version = '1'\ntask = 'classify'", PushOptions{}))
	wantError(t, push("version = '2'", PushOptions{}), `shapes 1 has the task "classify", but this release has the task "tensor"`)
	must(t, push("version = '2'", PushOptions{ChangeTask: true}))
}
