package preflight

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"edged/internal/testenv"
)

func TestWhatEveryDeviceWouldRefuseIsRefused(t *testing.T) {
	dir := t.TempDir()
	for name, shared := range map[string]string{
		"digits.onnx": "mnist.onnx", "rfb.onnx": "ultraface-rfb-320.onnx", "slim.onnx": "ultraface-slim-320.onnx", "stories.gguf": "stories260K.gguf",
	} {
		if err := os.Symlink(testenv.Shared(t, "models/"+shared), filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	for name, text := range map[string]string{"ten.txt": "a\nb\nc\nd\ne\nf\ng\nh\ni\nj\n", "three.txt": "a\nb\nc\n", "broken": "{% for %}"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	const classify = "task = 'classify'\n[classify]\nlabels = "
	const pairs = "variant = [{ name = 'a', files = { digits = 'digits.onnx', faces = 'rfb.onnx' } }, { name = 'b', files = { digits = 'digits.onnx', faces = "
	for _, c := range []struct{ name, settings, files, refusal string }{
		{"a ladder", "", "rfb.onnx slim.onnx", ""},
		{"a classifier", classify + "'ten.txt'", "digits.onnx", ""},
		{"a language model", "task = 'chat'", "stories.gguf", ""},
		{"too few labels", classify + "'three.txt'", "digits.onnx", "variant digits does not fit"},
		{"no labels", classify + "'absent.txt'", "digits.onnx", "absent.txt"},
		{"the wrong task", "task = 'detect'\n[detect]\nlabels = 'ten.txt'", "digits.onnx", "does not fit"},
		{"unlike variants", "", "rfb.onnx digits.onnx", "the same names"},
		{"a broken tokenizer", "task = 'embed'\n[embed]\ntokenizer = 'broken'", "digits.onnx", "broken"},
		{"a language model by its content", "", "stories.gguf", ""},
		{"two entries", pairs + "'slim.onnx' } }]", "", ""},
		{"unlike second entries", pairs + "'digits.onnx' } }]", "", "entry faces: variant a has"},
		{"a broken second entry", pairs + "'broken' } }]", "", "entry faces: variant b"},
		{"a broken template", "task = 'chat'\n[chat]\ntemplate = 'broken'", "stories.gguf", "chat template"},
	} {
		t.Run(c.name, func(t *testing.T) {
			text := "name = 'm'\nversion = '1'\n" + c.settings
			for file := range strings.FieldsSeq(c.files) {
				text += fmt.Sprintf("\n[[variant]]\nfile = %q", file)
			}
			_, err := Check(t.Context(), dir, []byte(text), Options{})
			if (err == nil) != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
				t.Errorf("got %v, want %q", err, c.refusal)
			}
		})
	}
}
