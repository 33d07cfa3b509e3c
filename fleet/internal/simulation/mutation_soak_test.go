//go:build soak

package simulation

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"edged/internal/testenv"
)

// edit replaces one piece of a source file.
type edit struct{ file, from, to string }

// Each of these takes one safeguard out of the product.
var mutations = map[string][]edit{
	"a halt removes a model that has no earlier rollout": {{"fleet/internal/rollout/assignment.go",
		"if chosen != nil {", "if chosen == nil && len(t.recalls(d, nil)) > 0 {\na.Remove = append(a.Remove, t.key)\n}\nif chosen != nil {"}},
	"a rolled-back release stays a fallback": {{"ota/ledger/slot.go",
		"s.History[0].Void = true", "s.History = append(s.History[1:], s.History[0])"}},
	"damage is not repaired": {{"ota/repair.go", "if s.verify(r) == nil {", "if true {"}},
	"a full disk refuses assignments": {{"ota/ledger/ledger.go",
		"next.signer = signer\n\t\tl.adopt(next)", "next.signer = signer\nreturn l.save(next)"},
		{"internal/durable/reserve.go", "spendReserve(path, reserve, data) == nil", "false"}},
	"the controller's absence counts as silence": {{"fleet/internal/devices/reception.go", "gap > longestTickGap", "false"},
		{"fleet/internal/devices/reception.go", "len(r.sorted) > 1", "false"}},
	"a rollout that halted on a refusal stays halted": {{"fleet/internal/rollout/halts.go", "if !ro.Retrying || !mended {", "if true || !mended {"}},
	"an earlier order replaces a later one":           {{"ota/ledger/orders.go", "return latest.Order > order &&", "return false &&"}},
	"numbers do not rise past a restore": {{"ota/repository/counter.go", "if !trust.Unset(now) {", "if false {"},
		{"ota/repository/counter.go", "if n <= c.state.Last {", "if n > 1000 || n <= c.state.Last {"}},
}

var firstFailure = regexp.MustCompile(`seed \d+: .*`)

func TestWithoutAFixTheSimulationFindsTheFault(t *testing.T) {
	for name, edits := range mutations {
		t.Run(name, func(t *testing.T) {
			run := exec.Command("go", "test", "-overlay", overlay(t, edits), "-vet", "off", ".", "-run", "BadDays", "-seeds", "2000", "-failures", "1")
			out, _ := run.CombinedOutput() // it is meant to fail
			found := firstFailure.Find(out)
			if found == nil {
				t.Fatalf("no seed failed:\n%s", out)
			}
			t.Logf("%.200s", found)
		})
	}
}

// overlay returns a file that has the go command build with the edits, and leaves the sources alone.
func overlay(t *testing.T, edits []edit) string {
	dir := t.TempDir()
	replace := map[string]string{}
	for _, e := range edits {
		original := filepath.Join(testenv.Root(), e.file)
		edited := filepath.Join(dir, strings.ReplaceAll(e.file, "/", "-"))
		current := original
		if replace[original] != "" {
			current = edited
		}
		source, err := os.ReadFile(current)
		if err != nil || !strings.Contains(string(source), e.from) {
			t.Fatalf("%s no longer has %q: %v", e.file, e.from, err)
		}
		if err := os.WriteFile(edited, []byte(strings.Replace(string(source), e.from, e.to, 1)), 0o600); err != nil {
			t.Fatal(err)
		}
		replace[original] = edited
	}
	data, err := json.Marshal(map[string]any{"Replace": replace})
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(dir, "overlay.json")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
