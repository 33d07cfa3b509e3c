package tomlfile

import (
	"strings"
	"testing"
)

func TestAnUnknownKeyGetsASuggestionOnlyIfOneIsNear(t *testing.T) {
	for text, want := range map[string]string{
		"[thermal]\nlimti_c = 1":       "limit_c?)",
		"[thermal]\nlimit = 1":         "limit_c?)",
		"[thermal]\nlimit_celsius = 1": "limit_c?)",
		"[termal]\nlimit_c = 1":        "thermal?)",
		"limit_c = 1":                  "limit_c under [thermal]?)",
		"[thermal]\nintervall = 1":     "interval under [telemetry]?)",
		"[thermal]\ncolour = 1":        "",
	} {
		top, err := Parse([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		top.Table("thermal").Value("limit_c")
		top.Table("telemetry").Value("interval")
		if _, got, _ := strings.Cut(top.Err().Error(), "(did you mean "); got != want {
			t.Errorf("%q: got %v", text, top.Err())
		}
	}
}
