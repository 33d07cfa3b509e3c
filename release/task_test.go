package release

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"edged/internal/testenv"
	"edged/release/manifest"
)

// misnamed writes a language model and a graph, each under the other's extension.
func misnamed(t *testing.T) (dir string) {
	dir = t.TempDir()
	language, err := os.ReadFile(filepath.Join(testenv.Root(), "engine/internal/decoder/testdata/llama.gguf"))
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string][]byte{"language.onnx": language, "graph.gguf": {8, 8}, "cut.gguf": language[:40]} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestWhatAFileHoldsDecidesAnOmittedTask(t *testing.T) {
	dir := misnamed(t)
	const language, graph = "\n[[variant]]\nfile = 'language.onnx'", "\n[[variant]]\nfile = 'graph.gguf'"
	for text, want := range map[string]string{
		language:                         "chat with &{4096 2 fp16 }",
		language + "\n[chat]\nslots = 3": "chat with &{4096 3 fp16 }",
		graph:                            "tensor with <nil>",
		"task = 'tensor'" + language:     `the task is "tensor", but language.onnx is a language model`,
		"task = 'chat'" + graph:          "graph.gguf holds no language model",
		language + graph:                 "graph.gguf holds no language model",
		graph + language:                 "language.onnx is a language model",
		"variant.file = 'cut.gguf'":      "not a valid GGUF file",
		"variant = { name = 'v', files = { a = 'language.onnx', b = 'graph.gguf' } }": "language.onnx is a language model",
	} {
		m, err := Parse(dir, []byte("name = 'm'\nversion = '1'\n"+text))
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("%s with %v", m.Task, m.Chat)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestForFile(t *testing.T) {
	data, err := ForFile(filepath.Join(t.TempDir(), `Bob's "best" net.v2.onnx`), "7")
	if err != nil {
		t.Fatal(err)
	}
	m, err := manifest.Parse(data)
	if err != nil || m.Name != "Bob-s-best-net.v2" || m.Version != "7" || m.Variants[0].File() != `Bob's "best" net.v2.onnx` {
		t.Errorf("got %+v, %v", m, err)
	}
	for file, isChat := range map[string]bool{"language.onnx": true, "graph.gguf": false} {
		text, err := ForFile(filepath.Join(misnamed(t), file), "1")
		if err != nil || strings.Contains(string(text), "task = 'chat'") != isChat {
			t.Errorf("%s: got %s, %v", file, text, err)
		}
	}
	if _, err := ForFile("猫.onnx", "1"); err == nil {
		t.Error("a file with no usable name was accepted")
	}
}
