package task

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"edged/engine"
	"edged/release/manifest"
)

func TestAStateMustFitItsPorts(t *testing.T) {
	port := func(name string, shape ...int) engine.Port {
		return engine.Port{Name: name, Type: engine.Float32, Shape: shape}
	}
	model := Signature{Inputs: []engine.Port{port("h", 2, -1), port("past", -1, -1)}, Outputs: []engine.Port{port("hn", -1, -1), port("y", 3, 1)}}
	for table, want := range map[string]string{
		"input = 'h'\noutput = 'hn'":                     "",
		"input = 'H'\noutput = 'hn'":                     `inputs are ["h" "past"]`,
		"input = 'h'\noutput = 'n'":                      `outputs are ["hn" "y"]`,
		"input = 'h'\noutput = 'y'":                      "cannot feed",
		"input = 'h'\noutput = 'hn'\nshape = [3, 1]":     "does not take",
		"input = 'past'\noutput = 'hn'":                  "several open sizes",
		"input = 'past'\noutput = 'hn'\nshape = [-1, 0]": "",
		"input = 'h'":                                    "output is missing",
		"input = 'h'\noutput = 'hn'\nentry = 'b'":        "must say which",
		"input = 'h'\noutput = 'hn'\nshape = [2, 0.5]":   "whole numbers",
	} {
		m, err := manifest.Parse([]byte("name = 'a'\nversion = '1'\n[[variant]]\nfile = 'a'\n[[state]]\n" + table))
		if err == nil {
			err = CheckStates(m.StatesOf(manifest.MainEntry), model)
		}
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", table, err, want)
		}
	}
	first, err := FirstState(manifest.State{Input: "past", Shape: []int{-1, 0}}, model.Inputs, 3)
	if err != nil || !slices.Equal(first.Shape, []int{3, 0}) {
		t.Errorf("got %v, %v", first, err)
	}
	if _, err := FirstState(manifest.State{Input: "h"}, model.Inputs, 1<<40); !errors.Is(err, engine.ErrInput) {
		t.Errorf("a vast batch: %v", err)
	}
}
