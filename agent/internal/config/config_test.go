package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const example = "[thermal]\nlimit_c = 72.5\n\n[telemetry]\ninterval = \"2s\"\n"

func asUser(t *testing.T) (home string) {
	was := isRoot
	isRoot = false
	t.Cleanup(func() { isRoot = was })
	for _, variable := range []string{"XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR"} {
		t.Setenv(variable, "")
	}
	t.Setenv("HOME", t.TempDir())
	return os.Getenv("HOME")
}

func TestOnlyTheDefaultFileMayBeMissing(t *testing.T) {
	path := filepath.Join(asUser(t), ".config/edged/edged.toml")
	if c, _, err := load(""); err != nil || c.LimitC != 0 || c.TelemetryInterval != 10*time.Second {
		t.Errorf("defaults: got %v, %v", c, err)
	}
	if _, _, err := load(path); err == nil {
		t.Error("a named file that is missing was accepted")
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(example), 0o600); err != nil {
		t.Fatal(err)
	}
	if c, _, err := load(""); err != nil || c.LimitC != 72.5 || c.TelemetryInterval != 2*time.Second {
		t.Errorf("got %v, %v", c, err)
	}
}

func TestMistakesNameLineAndKey(t *testing.T) {
	for text, want := range map[string]string{
		"[thermal]\nlimit = 75":        "line 2: thermal.limit is not a known key: here you can set limit_c",
		"\n[thermals]\nlimit_c = 75":   "line 2: thermals is not a known key",
		"[thermal]\nlimit_c = 75000":   `line 2: thermal.limit_c is "75000": use a number from 1 to 150`,
		"[thermal]\nlimit_c = 75 C":    "line 2: ",
		"thermal = 75":                 "line 1: thermal must be a table",
		"[telemetry]\n\ninterval = 10": `line 3: telemetry.interval is "10": use a time with its unit`,
		"telemetry.interval = '0s'":    `line 1: telemetry.interval is "0s"`,
	} {
		if _, err := parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestDefaultPaths(t *testing.T) {
	expect := func(wantState, wantSocket string) {
		t.Helper()
		state, _ := StateDir("")
		if socket, _ := Socket(""); state != wantState || socket != wantSocket {
			t.Errorf("got %s and %s, want %s and %s", state, socket, wantState, wantSocket)
		}
	}
	home := asUser(t)
	expect(home+"/.local/state/edged", home+"/.local/state/edged/edged.sock")
	t.Setenv("XDG_STATE_HOME", "/state")
	t.Setenv("XDG_RUNTIME_DIR", "/run/user/7")
	expect("/state/edged", "/run/user/7/edged/edged.sock")
	isRoot = true
	expect("/var/lib/edged", "/run/edged/edged.sock")
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(example))
	f.Fuzz(func(t *testing.T, data []byte) {
		if c, err := parse(data); err == nil && (c.TelemetryInterval <= 0 || c.LimitC < 0 || c.LimitC > 150) {
			t.Errorf("accepted %v", c)
		}
	})
}
