package draft

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
)

func naming(files ...string) (model []byte) {
	for _, file := range files {
		model = protowire.AppendString(append(model, "\x0a\x08location\x12"...), file)
	}
	return model
}

func TestExternalWeightsTravelWithTheModelAndSetItsVersion(t *testing.T) {
	outer := t.TempDir()
	write := func(name string, content []byte) {
		path := filepath.Join(outer, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, content, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	read := func(name string, wantExtra ...string) string {
		d, err := Read(filepath.Join(outer, name), nil, func(string) {})
		if err != nil || !slices.Equal(d.Extra, wantExtra) {
			t.Fatalf("%s: extra files %q, %v; want %q", name, d.Extra, err, wantExtra)
		}
		return string(d.ModelTOML)
	}
	write("secret", []byte("outside the model's folder"))
	write("net/m.onnx", naming("m.onnx.data", "m.onnx.data", "Berlin", "../secret"))
	write("net/m.onnx.data", []byte("first"))
	write("model.toml", []byte("name = 'm'\nversion = '1'\n[[variant]]\nfile = 'net/m.onnx'\n"))

	read(".", "net/m.onnx.data")
	read("model.toml", "net/m.onnx.data")
	if whole := read("net/m.onnx", "net/m.onnx.data"); whole != read(".", "net/m.onnx.data") {
		t.Errorf("a variant's file gave another release than its folder:\n%s", whole)
	}
	write("m.onnx", nil)
	if _, err := Read(filepath.Join(outer, "m.onnx"), nil, nil); err == nil || !strings.Contains(err.Error(), "without its settings") {
		t.Errorf("a bare file with the name of the release beside it: got %v", err)
	}
	if err := os.Remove(filepath.Join(outer, "model.toml")); err != nil {
		t.Fatal(err)
	}
	first := read("net/m.onnx", "m.onnx.data")
	if again := read("net/m.onnx", "m.onnx.data"); again != first {
		t.Errorf("the same content gave\n%s\nand\n%s", first, again)
	}
	write("net/m.onnx.data", []byte("retrained"))
	if read("net/m.onnx", "m.onnx.data") == first {
		t.Error("new weights kept the old version")
	}
}
