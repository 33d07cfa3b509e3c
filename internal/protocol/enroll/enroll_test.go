package enroll

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"edged/internal/format"
)

var sample = Token{Secret: [16]byte{1}, Authority: [32]byte{2}, Root: [32]byte{3}, Addresses: []string{"hub.example:8443", "[fd00::1]:8443"}}

func TestTokenSurvivesCopying(t *testing.T) {
	text := sample.String()
	for _, copied := range []string{text, "\ufeff" + text + "\r\n", `"` + text + `"`, "“" + text + "”", strings.ToUpper(text),
		text[:3] + "\u00a0" + text[3:80] + "\n\t\u200b" + text[80:]} {
		if got, err := ParseToken(copied); err != nil || !reflect.DeepEqual(got, sample) {
			t.Errorf("%q gave %v, %v", copied, got, err)
		}
	}
}

func TestEveryTruncationAndTypoIsNoticed(t *testing.T) {
	text := sample.String()
	for i := range len(text) - 1 { // the last character is partly padding
		typo := "x"
		if text[i] == 'x' {
			typo = "y"
		}
		for _, bad := range []string{text[:i], text[:i] + typo + text[i+1:]} {
			if _, err := ParseToken(bad); err == nil {
				t.Errorf("accepted %q", bad)
			}
		}
	}
	if _, err := ParseToken("edged2_anything"); !errors.Is(err, format.ErrNewer) {
		t.Errorf("a newer token gave %v", err)
	}
}

func TestNames(t *testing.T) {
	for name, want := range map[string]string{
		" pi  4\r\n": "pi 4", "jetson-01.local": "jetson-01.local", "倉庫_1": "倉庫_1", "b8:27:eb": "b8:27:eb",
		"": "", "-rf": "", "..": "", "a/b": "", "a+": "", "<b>": "", "a\x1b[2J": "", "a\u202e": "", "a\xff": "", strings.Repeat("é", 65): "",
	} {
		if got, err := CleanName(name); got != want || (err == nil) != (want != "") {
			t.Errorf("%q gave %q, %v; want %q", name, got, err, want)
		}
	}
}

func FuzzParseToken(f *testing.F) {
	f.Add(sample.String())
	f.Fuzz(func(t *testing.T, text string) {
		if token, err := ParseToken(text); err == nil {
			if again, err := ParseToken(token.String()); err != nil || !reflect.DeepEqual(again, token) {
				t.Errorf("%v came back as %v, %v", token, again, err)
			}
		}
	})
}
