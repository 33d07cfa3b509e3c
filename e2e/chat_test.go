package e2e

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"edged/internal/testenv"
)

func TestABareGGUFFileIsPushedServedAndReported(t *testing.T) {
	model := testenv.Shared(t, "models/stories260K.gguf")
	c := newController(t)
	b := newBoard(t, c, "pi-1")
	odd := filepath.Join(t.TempDir(), "odd.gguf")
	write(t, odd, bytes.Replace(read(t, model), []byte("\x00llama"), []byte("\x00zebra"), 1))
	c.ctl("push", odd).want(3, `the tokenizer "zebra"`)
	if draft := run(t, filepath.Join(binDir, "edgectl"), "new", model, "--print").want(0); !strings.Contains(draft, `task = "chat"`) {
		t.Errorf("got %s", draft)
	}

	c.ctl("push", model, "--wait").want(0)
	if annexes, _ := filepath.Glob(filepath.Join(b.state, "ota/releases/*/annex")); len(annexes) != 1 || !bytes.Contains(read(t, annexes[0]), []byte(`"prompt":[`)) {
		t.Errorf("the device holds no self-test in %q", annexes)
	}
	ask := []string{"Once upon a time", "--max-tokens", "12", "--temperature", "0"}
	served := run(t, filepath.Join(binDir, "edged"), append([]string{"chat", "stories260K", "--socket", filepath.Join(b.dir, "sock")}, ask...)...).want(0)
	if alone := run(t, filepath.Join(binDir, "edged"), append([]string{"chat", model}, ask...)...).want(0); served != alone || served == "" {
		t.Errorf("the daemon says %q, and the file %q", served, alone)
	}
	within(t, patience, "a report of the model's speed", func() bool {
		listed := c.ctl("devices", "--json").want(0)
		return strings.Contains(listed, "first_token_p50_ms") && strings.Contains(listed, "tokens_per_second")
	})
}
