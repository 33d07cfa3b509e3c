package engine

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"edged/engine/internal/format/gguf"
)

func fileWith(t *testing.T, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func llamaAfter(t *testing.T, edit func(*gguf.File)) []byte {
	t.Helper()
	var content bytes.Buffer
	file := smallLlama.File()
	edit(file)
	if err := file.Write(&content); err != nil {
		t.Fatal(err)
	}
	return content.Bytes()
}

func TestAFileIsKnownByItsContent(t *testing.T) {
	onnx, err := os.ReadFile(doubler(t, 1))
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		content []byte
		want    FileKind
		runs    bool
	}{
		"graph.gguf":   {onnx, FileKind{"ONNX", false}, true},
		"graph.tflite": {onnx, FileKind{"ONNX", false}, true},
		"llama.onnx":   {llamaAfter(t, func(*gguf.File) {}), FileKind{"GGUF", true}, true},
		"mamba":        {llamaAfter(t, func(f *gguf.File) { f.Metadata["general.architecture"] = "mamba" }), FileKind{"GGUF", true}, false},
		"encoder":      {llamaAfter(t, func(f *gguf.File) { f.Metadata["llama.attention.causal"] = false }), FileKind{"GGUF", false}, false},
		"projector":    {llamaAfter(t, func(f *gguf.File) { delete(f.Tensors, "token_embd.weight") }), FileKind{"GGUF", false}, false},
	} {
		path := fileWith(t, name, c.content)
		if got, err := Identify(path); err != nil || got != c.want || IsLanguageModel(path) != c.want.Decoder {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, c.want)
		}
		if _, _, err := Check(path); (err == nil) != c.runs {
			t.Errorf("%s: checking it gave %v", name, err)
		}
	}
}

func TestEveryWayInRefusesWhatIsNoModelAlike(t *testing.T) {
	options := Options{Backend: "cpu"}
	for want, path := range map[string]string{
		"git lfs pull":      fileWith(t, "m.gguf", []byte("version https://git-lfs.github.com/spec/v1\n")),
		"torch.onnx.export": fileWith(t, "m.onnx", []byte("PK\x03\x04....")),
		"not a file":        t.TempDir(),
		"no such file":      filepath.Join(t.TempDir(), "m.onnx"),
	} {
		failures := map[string]error{}
		_, failures["Identify"] = Identify(path)
		_, _, failures["Check"] = Check(path)
		_, failures["Open"] = Open(path, options)
		_, failures["Inspect"] = Inspect(path, options, nil)
		_, failures["Fit"] = Fit(path, FitOptions{Board: "pi5"})
		_, failures["OpenLanguage"] = OpenLanguage(path, LanguageOptions{Options: options})
		_, failures["ReadMetadata"] = ReadMetadata(path)
		for function, err := range failures {
			if err == nil || !strings.Contains(err.Error(), want) || strings.Count(err.Error(), path) != 1 || errors.Is(err, errors.ErrUnsupported) {
				t.Errorf("%s gave %v, want %q", function, err, want)
			}
		}
	}
}
