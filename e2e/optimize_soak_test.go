//go:build soak

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"edged/internal/testenv"
)

func TestFleetTimesCandidatesThroughAStandbyAndAChangeOfLeader(t *testing.T) {
	first, second := initController(t), &controller{t: t, dir: t.TempDir()}
	otherAddress := testenv.FreeAddress(t)
	first.configure(fmt.Sprintf("controllers = [%q, %q]\n", first.address(), otherAddress))
	first.useExternal()
	must(t, os.CopyFS(second.dir, os.DirFS(first.dir)))
	settings := filepath.Join(second.dir, "fleet.toml")
	write(t, settings, []byte(strings.Replace(string(read(t, settings)), first.address(), otherAddress, 1)))
	first.serve()
	s := newTimingSite(t, first)
	second.serve()
	within(t, patience, "the second controller standing by", func() bool { return second.metric("edged_controller_leader") == 0 })
	wantTimedOnPi(t, second.ctl(s.optimize("pi", filepath.Join(t.TempDir(), "ladder"))...).want(0))

	cmd, stdout, stderr := s.begin(s.optimize("pi", filepath.Join(t.TempDir(), "ladder")))
	first.kill()
	within(t, patience, "the second controller leading", func() bool { return second.metric("edged_controller_leader") == 1 })
	s.setTemperature(45)
	if err := cmd.Wait(); err != nil {
		t.Fatalf("%v\n%s", err, stderr)
	}
	wantTimedOnPi(t, stdout.String())
	first.serve()
	s.awaitClean()
	if left := filesUnder(t, filepath.Join(second.dir, "attachments")); left != nil {
		t.Errorf("the second controller keeps %v", left)
	}
}
