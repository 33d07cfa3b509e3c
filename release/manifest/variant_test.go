package manifest

import (
	"slices"
	"strings"
	"testing"
)

const (
	pairHead = "name = 'm'\nversion = '1'\n[[variant]]\nname = 'large'\n"
	pair     = pairHead + `files = { Text-Encoder = 'large\text.onnx', decoder = 'decoder.onnx' }
[[variant]]
name = 'small'
[variant.files]
decoder = 'decoder.onnx'
Text-Encoder = 'small/text.onnx'
`
)

func TestAVariantOfSeveralFiles(t *testing.T) {
	m, err := Parse([]byte(pair))
	if err != nil {
		t.Fatal(err)
	}
	if got := m.Variants[1].Entries; !slices.Equal(got, []Entry{{Name: "Text-Encoder", File: "small/text.onnx"}, {Name: "decoder", File: "decoder.onnx"}}) {
		t.Errorf("the entries are %v", got)
	}
	if got := m.Files(); !slices.Equal(got, []string{"large/text.onnx", "decoder.onnx", "small/text.onnx"}) {
		t.Errorf("the files are %v", got)
	}
}

func TestFileIsShortForOneEntry(t *testing.T) {
	m, err := Parse([]byte("task = 'chat'\n" + pairHead + "files.model = 'a'\n[[variant]]\nfile = 'a'"))
	if err != nil || !slices.Equal(m.Variants[0].Entries, m.Variants[1].Entries) {
		t.Errorf("got %+v, %v", m, err)
	}
}

func TestEntriesThatCannotBeServedAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		pairHead + "files = ['a.onnx', 'b.onnx']":      "line 5: variant[1].files must name 1 to 8 models",
		pairHead + "files = {}":                        "must name 1 to 8 models",
		pairHead + "file = 'a'\nfiles.b = 'b'":         "as well as file",
		pairHead + "files.a = '../a.onnx'":             "outside the release's folder",
		pairHead + "files.a = 3":                       "must be text",
		pairHead + "files.'a:b' = 'a'":                 "cannot be called",
		pairHead + "files = { a = 'a', A = 'b' }":      "different spellings",
		pair + "[[variant]]\nfile = 'tiny.onnx'":       `has the entries ["model"], but variant large has`,
		"task = 'classify'\n" + pair:                   `the task "classify" runs one model`,
		strings.Replace(pair, "name = 'large'", "", 1): "name is missing",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
