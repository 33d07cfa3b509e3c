package worker

import (
	"bytes"
	"errors"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"edged/agent/internal/testmodel"
	"edged/engine"
	"edged/internal/testenv"
	"edged/release/manifest"
	"edged/task/chat"
)

func TestEachEntryOfEachVariantIsItsOwnModel(t *testing.T) {
	variant := func(operators ...string) (v manifest.Variant) {
		for _, op := range operators {
			v.Entries = append(v.Entries, manifest.Entry{Name: op, File: modelFile(t, testmodel.Binary(op, 1))})
		}
		return v
	}
	s, err := supervise(t, Subprocess("worker"), Spec{Variants: []manifest.Variant{variant("Add", "Mul"), variant("Sub", "Div")}, Backend: CPU}, quiet)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	for i, want := range []float32{6, 9, 0, 1} {
		call := Call{Variant: i / 2, Entry: i % 2, Inputs: []engine.Tensor{testmodel.Vector(3)}}
		result, err := s.call(t.Context(), call, false)
		if err != nil || !bytes.Equal(result.Outputs[0].Data, testmodel.Vector(want).Data) {
			t.Errorf("entry %d of variant %d: got %v, %v", call.Entry, call.Variant, result.Outputs, err)
		}
	}
	if _, err := s.call(t.Context(), Call{Steps: []chat.Step{{Tokens: []int32{1}}}}, false); !errors.Is(err, engine.ErrInput) {
		t.Errorf("tokens for a graph: got %v", err)
	}
}

func TestStepsCrossToAWorkerAndBackUnchanged(t *testing.T) {
	file := filepath.Join(testenv.Root(), "engine/internal/decoder/testdata/llama.gguf")
	settings := manifest.Chat{Context: 16, Slots: 2, Cache: manifest.CacheFP16}
	s, err := supervise(t, Subprocess("worker"), Spec{Variants: ladderOf(file), Backend: CPU, Chat: &settings}, quiet)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	direct, err := chat.Open(file, engine.Options{Backend: CPU}, settings)
	if err != nil {
		t.Fatal(err)
	}
	defer direct.Close()
	for length := 3; length < 5; length++ {
		tokens := []int32{1, 5, 9, 2}[:length]
		steps := []chat.Step{{Slot: 1, Tokens: tokens, Logits: true}, {Tokens: tokens[1:], Temperature: 2, Seed: 7}}
		result, err := s.call(t.Context(), Call{Steps: steps, Slice: time.Hour}, false)
		want, failure := direct.Advance(time.Hour, steps)
		same := func(a, b chat.Outcome) bool {
			return a.Kept == b.Kept && a.Held == b.Held && a.Token == b.Token && slices.Equal(a.Logits, b.Logits)
		}
		if err != nil || failure != nil || !slices.EqualFunc(result.Outcomes, want, same) || len(want[0].Logits) == 0 {
			t.Errorf("%d tokens: got %v, %v; want %v, %v", length, result.Outcomes, err, want, failure)
		}
	}
	if _, err := s.ask(t.Context(), 0, []engine.Tensor{testmodel.Vector(1)}, false); !errors.Is(err, engine.ErrInput) {
		t.Errorf("tensors for a language model: got %v", err)
	}
}
