package draft

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"edged/engine"
	"edged/internal/testenv"
	"edged/release/preflight"
	"edged/task/ocr"
)

func TestAReaderWithoutCharactersGetsItsDictionary(t *testing.T) {
	models := testenv.Tool(t, "ocr/models")
	finder, errFinder := os.ReadFile(filepath.Join(models, "PP-OCRv6_det_small.onnx"))
	reader, errReader := os.ReadFile(filepath.Join(models, "PP-OCRv6_rec_small.onnx"))
	outline, errOutline := engine.ReadOutline(filepath.Join(models, "PP-OCRv6_rec_small.onnx"))
	if err := errors.Join(errFinder, errReader, errOutline); err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	write := func(name string, content []byte) string {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o644); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(dir, name)
	}
	paths := []string{write("a.onnx", bytes.Replace(reader, []byte("\x09character"), []byte("\x09forgotten"), 1)), write("b.onnx", finder)}
	write("notes.txt", []byte("a\nb\n"))
	onCPU := engine.Options{Backend: "cpu"}
	if _, err := For(t.Context(), paths, onCPU); err == nil || !strings.Contains(err.Error(), "put the dictionary") {
		t.Errorf("without one: %v", err)
	}
	characters := outline.Metadata[ocr.MetadataKey]
	write("keys.txt", []byte(characters))
	d, err := For(t.Context(), paths, onCPU)
	if err != nil || d.OCR.Characters != "keys.txt" || !slices.Equal(d.Variants[0].Files(), []string{"b.onnx", "a.onnx"}) {
		t.Fatalf("%v\n%s", err, d.Text)
	}

	// A lighter variant whose characters are in another order reads nonsense.
	jumbled := strings.Split(characters, "\n")
	slices.Reverse(jumbled)
	write("c.onnx", bytes.Replace(reader, []byte(characters), []byte(strings.Join(jumbled, "\n")), 1))
	ladder := d.Text + "shortest_side = 320\n[[variant]]\nname = 'light'\nfiles = { finder = 'b.onnx', reader = 'c.onnx' }"
	if _, err := preflight.Check(t.Context(), dir, []byte(ladder), preflight.Options{}); err == nil || !strings.Contains(err.Error(), "variant light reads only 0%") {
		t.Errorf("a jumbled reader: %v", err)
	}
}
