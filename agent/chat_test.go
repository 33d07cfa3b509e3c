package agent

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"edged/agent/internal/testmodel"
	"edged/client"
	"edged/internal/testenv"
)

// newChatRig serves stories260K as both variants of m.
func newChatRig(t *testing.T) *rig {
	t.Parallel()
	model, err := os.ReadFile(testenv.Shared(t, "models/stories260K.gguf"))
	if err != nil {
		t.Fatal(err)
	}
	r := newRig(t)
	testmodel.Write(t, filepath.Join(r.ModelsDir, "m/m.gguf"), string(model))
	testmodel.Write(t, filepath.Join(r.ModelsDir, "m/model.toml"),
		"name = 'm'\nversion = '1'\n[[variant]]\nname = 'a'\nfile = 'm.gguf'\n[[variant]]\nname = 'b'\nfile = 'm.gguf'")
	r.start()
	r.awaitServing("1a")
	return r
}

// tell calls meanwhile when the first of a long story has arrived.
func (r *rig) tell(ctx context.Context, tokens int, meanwhile func()) (story string, _ error) {
	for text, err := range r.Chat(ctx, client.ChatRequest{Model: "m", MaxTokens: tokens, Temperature: new(0.0),
		Messages: []client.Message{{Role: "user", Content: "Once upon a time"}}}) {
		if err != nil {
			return story, err
		} else if story == "" {
			meanwhile()
		}
		story += text
	}
	return story, nil
}

func TestTheOpenAIPackageStreamsCallsAToolAndGetsValidJSON(t *testing.T) {
	python := testenv.Tool(t, "clients/bin/python")
	r := newChatRig(t)
	if out, err := exec.Command(python, "testdata/openai_chat.py", r.Socket, "../docs/openapi.yaml").CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
	m := r.awaitServing("1a").Models[0]
	if m.FirstTokenP50Ms <= 0 || m.TokensPerSecond <= 0 || m.GeneratedTokens < 100 || m.Errors > 0 {
		t.Errorf("got %+v", m)
	}
	if page, err := r.Metrics(t.Context()); !strings.Contains(page, `edged_tokens_per_second{model="m"}`) {
		t.Errorf("got %s, %v", page, err)
	}
	if _, err := r.infer(); err == nil || !strings.Contains(err.Error(), "is a language model") {
		t.Errorf("got %v", err)
	}
}

func TestTheGoClientGivesARefusalsCode(t *testing.T) {
	r := newChatRig(t)
	var refusal *client.Error
	for _, err := range r.Chat(t.Context(), client.ChatRequest{Model: "m", Messages: []client.Message{{Role: "user", Content: strings.Repeat("a ", 3000)}}}) {
		errors.As(err, &refusal)
	}
	if refusal == nil || refusal.Code != "context_length_exceeded" {
		t.Errorf("got %+v", refusal)
	}
}

func TestLeavingAStreamStopsTheModel(t *testing.T) {
	r := newChatRig(t)
	for _, err := range r.Chat(t.Context(), client.ChatRequest{Model: "m", Temperature: new(0.0), Messages: []client.Message{{Role: "user", Content: "One day"}}}) {
		if err != nil {
			t.Fatal(err)
		}
		break
	}
	// An answer that ran to its end would count as a request.
	if m := r.await("the end of the answer", func(s *client.Status) bool { return s.Models[0].GeneratedTokens > 0 }).Models[0]; m.Requests > 0 || m.GeneratedTokens > 2000 {
		t.Errorf("got %+v", m)
	}
}

func TestAStreamSurvivesItsWorker(t *testing.T) {
	r := newChatRig(t)
	want, err := r.tell(t.Context(), 150, func() {})
	if err != nil {
		t.Fatal(err)
	}
	pid := r.awaitServing("1a").Models[0].WorkerPID
	if got, err := r.tell(t.Context(), 150, func() { _ = syscall.Kill(pid, syscall.SIGKILL) }); got != want || err != nil {
		t.Errorf("got %q, %v\nwant %q", got, err, want)
	}
	r.await("a new worker", func(s *client.Status) bool { return s.Models[0].WorkerRestarts == 1 })
}
