package main

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"edged/agent"
	"edged/client"
	"edged/internal/npy"
	"edged/internal/testenv"
)

func TestCommandsThatTalkToTheDaemon(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	stopped := make(chan error)
	go func() {
		stopped <- agent.Serve(t.Context(), agent.Options{ConfigFile: os.DevNull, StateDir: "state", Socket: "s", Backend: "cpu",
			SysfsRoot: dir, ModelsDir: filepath.Join(testenv.Root(), "fleet-sim/internal/shapes"), Log: slog.New(slog.DiscardHandler)})
	}()
	t.Cleanup(func() { <-stopped })
	for range 1000 {
		if _, err := os.Stat("s"); err == nil {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	if err := npy.WriteFile("x.npy", npy.Array{Type: "float32", Shape: []int{1, 3, 32, 32}, Data: make([]byte, 4*3*32*32)}); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(filepath.Join(testenv.Root(), "examples/ring.png"), "ring.png"); err != nil {
		t.Fatal(err)
	}

	replay(t, []transcript{
		{"infer --socket s shapes ring.png", 0, `variant large, on cpu\n[01]\.\d+  ring\n`},
		{"infer --socket s shapes ring.png --json", 0, `"label": "ring"`},
		{"infer --socket s shapes --input image=x.npy --out results", 0, `logits  float32 \[1 6\]  results/0.npy`},
		{"infer --socket s shapes x.npy", 0, `Add --out`},
		{"status --socket s", 0, `no temperature sensor(?s:.*)shapes +1.0.0 +large \(1 of 2\) +4 +0 `},
		{"pin --socket s shapes small", 0, `shapes is pinned to small`},
		{"top --socket s", 0, `pinned by an operator(?s:.*)> ▁ small`},
		{"pin --socket s shapes --clear", 0, `no longer pinned`},
		{"pin --socket s shapes tiny", 1, `its variants are large, small`},
		{"pin --socket s shapes", 2, `either a variant or --clear`},
		{"top --socket absent", 1, `start 'edged serve'`},
		{"status --socket s --json", 0, `"temperature_c": null`},
		{"infer --socket s shapes wrong=x.npy", 1, `its inputs are \["image"\]`},
		{"infer --socket s cats ring.png", 1, `this device serves shapes`},
		{"infer --socket s shapes", 2, `give either one image`},
		{"status --socket absent", 1, `start 'edged serve'`},
		{"enroll --state-dir state", 2, `--token is missing`},
		{"serve --backend cuda", 2, `use auto, vulkan or cpu`},
		{"serve --socket s --state-dir state --config /dev/null", 1, `already in use`},
	})
	if logits, err := npy.ReadFile("results/0.npy"); err != nil || len(logits.Data) != 4*6 {
		t.Errorf("got %v, %v", logits, err)
	}
}

func TestStatusKeepsOthersTextOutOfTheTerminal(t *testing.T) {
	var out strings.Builder
	err := printStatus(&out, &client.Status{Fleet: &client.Fleet{Name: "roof", Broker: "hub:8883"}, Health: []client.Problem{
		{Code: "link", Severity: client.SeverityError, Since: time.Now(), Text: "no\x1b[2J\nroute", Remedy: "plug\x1b it in"}}})
	for _, want := range []string{"roof, not connected to hub:8883", `Problem   no\x1b[2J\nroute [link, for `, `Remedy: plug\x1b it in`} {
		if err != nil || !strings.Contains(out.String(), want) {
			t.Errorf("got %q, %v; want %q", &out, err, want)
		}
	}
}
