package agent

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"edged/agent/governor"
	"edged/agent/internal/learned"
	"edged/agent/internal/testmodel"
	"edged/client"
)

func TestAPowerBudgetStepsDownAndSaysWhenItHasNoSensor(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	testmodel.Write(t, r.ConfigFile, "power.limit_w = 5\n")
	chip := r.SysfsRoot + "/class/hwmon/hwmon0"
	testmodel.Write(t, chip+"/name", "amdgpu")
	testmodel.Write(t, chip+"/power1_average", "9000000")
	r.release("version = '1'", doubles, squares)
	r.start()
	s := r.awaitServing("1b")
	if reason := s.Models[0].Reason; !strings.Contains(reason, "power budget of 5 W") {
		t.Errorf("got %q", reason)
	}
	r.await("the board's reason", func(s *client.Status) bool { return strings.Contains(s.Reason, "9.0 W of 5 W") })

	if err := os.RemoveAll(chip); err != nil {
		t.Fatal(err)
	}
	r.awaitProblems("power_unread")
}

func TestWhatIsLearnedIsStoredRarelyAndRecalled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stateDir := t.TempDir()
		h := &heat{log: slog.New(slog.DiscardHandler)}
		know := func(riseC float64) {
			h.latest.Store(&decision{knowledge: &governor.Knowledge{Parts: []governor.Part{{Seconds: 6, RiseC: riseC}}}})
		}
		expect := func(after time.Duration, riseC float64) {
			t.Helper()
			time.Sleep(after)
			synctest.Wait()
			file := learned.File{Path: filepath.Join(stateDir, learned.Name)}
			if known, err := file.Load(); err != nil || known.Parts[0].RiseC != riseC {
				t.Fatalf("got %+v, %v; want a rise of %g", known, err, riseC)
			}
		}
		know(10)
		h.recall(stateDir)
		ctx, stop := context.WithCancel(t.Context())
		go h.keepKnowledge(ctx)
		expect(lookEvery, 10)
		know(20)
		expect(storeEvery/2, 10)
		expect(storeEvery/2, 20)
		know(21)
		expect(3*storeEvery, 20)
		know(40)
		stop()
		expect(0, 40)

		next := &heat{log: h.log}
		next.latest.Store(&decision{})
		next.recall(stateDir)
		if !next.learned.Holds(h.latest.Load().knowledge) {
			t.Error("the next run has not read it")
		}
	})
}
