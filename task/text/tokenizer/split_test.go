package tokenizer

import (
	"encoding/json"
	"errors"
	"os/exec"
	"slices"
	"testing"

	"edged/internal/testenv"
)

func TestPreTokenizersMatchTheirPatternsWithLookAhead(t *testing.T) {
	python := exec.Command(testenv.Tool(t, "clients/bin/python"), "testdata/split.py")
	python.Env = append(python.Environ(), "PYTHONPATH="+testenv.Tool(t, "templates"))
	out, err := python.Output()
	var cases []struct {
		Text  string
		Words map[string][]string
	}
	if err = errors.Join(err, json.Unmarshal(out, &cases)); err != nil || len(cases) == 0 {
		t.Fatal(err)
	}
	for name := range cases[0].Words {
		s, err := newSplitter(name)
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range cases {
			if got := slices.Collect(s.words(c.Text)); !slices.Equal(got, c.Words[name]) {
				t.Errorf("%s: got %q, want %q", name, got, c.Words[name])
			}
		}
	}
}
