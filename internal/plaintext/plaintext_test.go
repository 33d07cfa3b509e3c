package plaintext

import "testing"

func TestUTF8(t *testing.T) {
	for saved, want := range map[string]string{
		"":                                 "",
		"a":                                "a",
		"\ufeff":                           "",
		"\ufeffé":                          "é",
		"\xff\xfe\xe9\x00\x3d\xd8\x08\xdc": "é🐈",
		"\xfe\xff\x00\xe9":                 "é",
		"caf\xe9":                          "caf\xe9",
	} {
		if got := string(UTF8([]byte(saved))); got != want {
			t.Errorf("%q is read as %q, want %q", saved, got, want)
		}
	}
}
