package testenv

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Recording is a private copy of what the programs of commit dd0bd54 stored.
// testdata/dd0bd54/record.sh makes it, and lists what it holds.
type Recording struct {
	t   testing.TB
	dir string
}

// Recorded unpacks a Recording. The addresses in it are of nothing, so replace them before any is used.
func Recorded(t testing.TB) Recording {
	t.Helper()
	r := Recording{t: t, dir: t.TempDir()}
	archive := filepath.Join(Root(), "testdata/dd0bd54/recorded.tar.gz")
	if _, err := os.Stat(archive); err != nil { // which also has 'go test' notice a new recording
		t.Fatal(err)
	}
	out, err := exec.CommandContext(t.Context(), "tar", "--no-same-owner", "--touch", "-C", r.dir, "-xzf", archive).CombinedOutput()
	if err != nil {
		t.Fatalf("unpack %s: %v\n%s", archive, err, out)
	}
	return r
}

// Path is that of a file or folder in the recording.
func (r Recording) Path(name string) string { return filepath.Join(r.dir, name) }

// Said returns a line that the programs printed.
func (r Recording) Said(name string) string {
	r.t.Helper()
	text, err := os.ReadFile(r.Path("said/" + name))
	if err != nil {
		r.t.Fatal(err)
	}
	return strings.TrimSpace(string(text))
}

// SaidJSON decodes what the programs printed as JSON.
func (r Recording) SaidJSON(name string, value any) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.Said(name+".json")), value); err != nil {
		r.t.Fatal(err)
	}
}

// Time is when the recording ended. Nothing in it had expired by then.
func (r Recording) Time() time.Time {
	r.t.Helper()
	at, err := time.Parse(time.RFC3339, r.Said("time"))
	if err != nil {
		r.t.Fatal(err)
	}
	return at
}
