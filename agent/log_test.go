package agent

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
)

func TestWhatLibrariesLogIsKeptWithoutCallersBytes(t *testing.T) {
	var out strings.Builder
	library := libraryLog{slog.New(slog.NewTextHandler(&out, nil))}
	fmt.Fprintf(library, "Unsolicited response received on idle HTTP channel starting with %q; err=<nil>\n", `{"content": "MARKED"}`)
	fmt.Fprint(library, "http: panic serving @: index out of range\nedged/task.Do({0x4d41524b, 0x6}, 0x1?)\n\ttask/task.go:7 +0x1d\n")
	for _, gone := range []string{"MARKED", "4d41524b"} {
		if strings.Contains(out.String(), gone) {
			t.Errorf("%s is in %s", gone, &out)
		}
	}
	for _, kept := range []string{"Unsolicited response", "index out of range", "edged/task.Do(...)", "task.go:7"} {
		if !strings.Contains(out.String(), kept) {
			t.Errorf("%s is not in %s", kept, &out)
		}
	}
}
