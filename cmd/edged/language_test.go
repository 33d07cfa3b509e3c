package main

import (
	"bytes"
	"errors"
	"os"
	"strings"
	"testing"

	"edged/client"
	"edged/internal/cli"
	"edged/internal/testenv"
	"edged/task/chat"
)

func typed(t *testing.T, input string, args ...string) (out, complaints string) {
	t.Helper()
	var stdout, stderr strings.Builder
	root := rootCommand()
	root.SetArgs(append(args, "--backend", "cpu", "--temperature", "0"))
	root.SetIn(strings.NewReader(input))
	root.SetOut(&stdout)
	root.SetErr(&stderr)
	if code := cli.Run(root); code != 0 {
		t.Errorf("edged %v: exit code %d and %s", args, code, &stderr)
	}
	return stdout.String(), stderr.String()
}

func TestChatShowsThoughtsApartFromTheAnswer(t *testing.T) {
	var out, aside strings.Builder
	p := &answerPrinter{out: &out, aside: &aside}
	err := errors.Join(p.show(chat.Delta{Thought: "Two"}), p.show(chat.Delta{Thought: " and two.", Text: "Four"}), p.show(chat.Delta{Text: "."}), p.end())
	if out.String() != "Four.\n" || aside.String() != "(Thinking: Two and two.)\n\n" || p.answer != "Four." || err != nil {
		t.Errorf("got %q and %q, %v", &out, &aside, err)
	}
}

func TestTooLongAPromptIsKnownByItsCode(t *testing.T) {
	if !isTooLong(&client.Error{Code: chat.TooLongCode}) || isTooLong(&client.Error{Message: chat.ErrTooLong.Error()}) {
		t.Error("the error was judged by its text")
	}
}

func TestCommandsOnALanguageModel(t *testing.T) {
	model, err := os.ReadFile(testenv.Shared(t, "models/stories260K.gguf"))
	t.Chdir(t.TempDir())
	if err := errors.Join(err, os.WriteFile("m.gguf", model, 0o600), os.WriteFile("cut.gguf", model[:5000], 0o600),
		os.WriteFile("odd.gguf", bytes.Replace(model, []byte("\x00llama"), []byte("\x00zebra"), 1), 0o600),
		os.Mkdir("r", 0o700), os.WriteFile("r/m.gguf", model, 0o600), os.WriteFile("r/t.jinja", []byte("{% include 'x' %}"), 0o600),
		os.WriteFile("r/model.toml", []byte("name = 'm'\nversion = '1'\nchat.template = 't.jinja'\n[[variant]]\nfile = 'm.gguf'"), 0o600),
	); err != nil {
		t.Fatal(err)
	}
	if out, complaints := typed(t, "Once upon a time", "run", "m.gguf", "--prompt", "-", "--max-tokens", "5"); out != ", there was a little" || complaints != "" {
		t.Errorf("got %q and %q", out, complaints)
	}
	out, complaints := typed(t, "\uFEFFHi\r\n\nHi\nHi\n/clear\nHi\n/bye\nHi\n", "chat", "m.gguf", "--max-tokens", "4", "--context", "48")
	if answers := strings.Split(out, "\n"); len(answers) != 5 || answers[0] == "" || answers[0] != answers[3] || !strings.Contains(complaints, "forgotten") {
		t.Errorf("got %q and %q", out, complaints)
	}
	replay(t, []transcript{
		{"bench m.gguf --backend cpu --runs 1 --prompt-tokens 8 --max-tokens 4 --depth 3 --json", 0, `"median_ms":\d.*"depth":3,.*"decode_tokens_per_second":\d`},
		{"inspect m.gguf --backend cpu", 0, `architecture +llama(?s:.*)plain transcript`},
		{"run r --prompt One --max-tokens 1 --backend cpu --temperature 0", 0, `^ day$`},
		{"chat r/m.gguf Hi --backend cpu", 3, `t.jinja: line 1: the tag "include"`},
		{"run odd.gguf --prompt a --backend cpu", 3, `"zebra"`},
		{"run cut.gguf --prompt a --backend cpu", 1, `cut.gguf`},
		{"run m.gguf --prompt " + strings.Repeat("a", 99) + " --context 16 --backend cpu", 1, `too long`},
		{"run m.gguf", 2, `takes --prompt`},
		{"run m.gguf --prompt a --temperature 9", 2, `from 0 to 2`},
		{"chat --socket absent", 1, `cannot reach edged`},
	})
}
