package plaintext

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode"
)

func FuzzJSONEncoder(f *testing.F) {
	f.Add("a\x1b[2J\x7f\u009b31m\u202e\u2066\u200b\U000e0041 °C 猫 \\\u009b")
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ToValidUTF8(text, "?")
		var out bytes.Buffer
		err := NewJSONEncoder(&out).Encode(text)
		if err != nil {
			t.Fatal(err)
		}
		if strings.ContainsFunc(strings.TrimSuffix(out.String(), "\n"), func(r rune) bool { return !unicode.IsGraphic(r) }) {
			t.Errorf("%q holds a control", &out)
		}
		var back string
		err = json.Unmarshal(out.Bytes(), &back)
		if err != nil || back != text {
			t.Errorf("%q came back as %q, %v", text, back, err)
		}
	})
}
