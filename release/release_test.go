package release

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestFind(t *testing.T) {
	root := t.TempDir()
	const head = "name = 'faces'\nversion = '1'\n"
	for name, text := range map[string]string{
		"faces/model.toml": head + "[[variant]]\nfile = 'big.onnx'\n[[variant]]\nfile = 'onnx/small.onnx'", "faces/big.onnx": "",
		"faces/onnx/small.onnx": "", "faces/other.onnx": "",
		"broken/model.toml": "nmae = 'in/a.onnx'", "broken/beside.onnx": "", "broken/in/a.onnx": "", "broken/in/b.onnx": "",
		"pair/model.toml": head + "[[variant]]\nname = 'v'\nfiles = { a = 'a.onnx', b = 'b.onnx' }", "pair/a.onnx": "", "pair/b.onnx": "",
		"empty/model.toml": "", "empty/a.onnx": "",
		"shared/model.toml": head + "variant.file = 'mine/a.onnx'", "shared/mine/a.onnx": "",
	} {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Chmod(filepath.Join(root, "shared"), 0o777|fs.ModeSticky); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		"faces":                 "release, 2 from faces/big.onnx",
		"faces/model.toml":      "release, 2 from faces/big.onnx",
		"faces/big.onnx":        "release, 1 from faces/big.onnx",
		"faces/onnx/small.onnx": "release, 1 from faces/onnx/small.onnx",
		"faces/other.onnx":      "bare, 1 from faces/other.onnx",
		"faces/absent.onnx":     "name a folder",
		"broken/beside.onnx":    "cannot be read",
		"broken/in/a.onnx":      "cannot be read",
		"broken/in/b.onnx":      "bare",
		"pair":                  "has several models: name one of the files",
		"pair/b.onnx":           "release, 1 from pair/b.onnx",
		"empty/a.onnx":          "bare",
		"shared/mine/a.onnx":    "bare",
	} {
		found, err := Find(filepath.Join(root, path))
		got := fmt.Sprint(err)
		if err == nil {
			kind := map[bool]string{true: "bare", false: "release"}[found.Manifest == nil]
			model, err := found.Model()
			got = fmt.Sprintf("%s, %d from %s: %v", kind, len(found.Variants()), strings.TrimPrefix(model, root+"/"), err)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}
