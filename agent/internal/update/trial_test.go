package update

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"edged/agent/internal/worker"
	"edged/internal/protocol"
	"edged/ota"
)

func TestATrialEndsOnlyOnEnoughEvidence(t *testing.T) {
	for reason, c := range map[string]struct{ bearable, not Health }{
		"its worker crashed or hung 3 times": {Health{Crashes: 2}, Health{Crashes: 3}},
		"it had no worker for 30s: stuck":    {Health{}, Health{Down: "stuck"}},
		"5 of 5 requests failed":             {Health{Requests: 4, Errors: 4}, Health{Requests: 5, Errors: 5}},
		"51 of 1000 requests failed":         {Health{Requests: 1000, Errors: 50}, Health{Requests: 1000, Errors: 51}},
		"11 of 20 answers by its lightest variant missed the latency budget of 1s": {
			Health{Timed: 19, Late: 19}, Health{Budget: time.Second, Timed: 20, Late: 11}},
	} {
		inBubble(t, func(t *testing.T) {
			o := newOperator(t)
			b := newBoard(t, o.enrol())
			b.install(o, o.push("1", "one"))
			b.with(func() { b.health["1"], b.health["2"] = c.bearable, c.not })
			if !b.Updates()[0].OnTrial {
				t.Error("a new release is not on trial")
			}
			time.Sleep(trialTime + time.Second)
			if u := b.Updates()[0]; u.OnTrial || u.State != protocol.Serving {
				t.Errorf("after its trial: %+v", u)
			}
			late := c.not
			late.Down = ""                          // a release without a worker is loaded afresh, trial or not
			b.with(func() { b.health["1"] = late }) // too late to matter
			b.order(o, o.push("2", "two"))
			if u := b.await("2", protocol.Failed, "rolled back to 1, because "+reason); !u.RolledBack {
				t.Errorf("reported %+v", u)
			}
			time.Sleep(trialTime)
			b.want("1", "1 2 1")
		})
	}
}

func TestRollbackNeedsNoNetworkAndAFailureIsRemembered(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		o := newOperator(t)
		b := newBoard(t, o.enrol())
		b.install(o, o.push("1", "one"))
		bad := o.push("2", "two")
		b.install(o, bad)
		b.stop()
		b.boot(t)
		b.with(func() { b.health["2"] = Health{Crashes: 3} })
		b.await("2", protocol.Failed, "rolled back to 1")
		b.crash()
		for range 3 {
			b.order(o, bad)
			b.await("2", protocol.Failed, "rolled back to 1")
		}
		time.Sleep(time.Hour)
		b.want("1", "1 2 2 1 1")

		b.with(func() { clear(b.health) })
		bad.Rollout += 100 // the operator insists
		b.install(o, bad)
	})
}

func TestAReleaseThatTakesTheDaemonDownIsRolledBack(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		o := newOperator(t)
		b := newBoard(t, o.enrol())
		b.install(o, o.push("1", "one"))
		b.install(o, o.push("2", "two"))
		for range 5 { // clean stops do not count
			b.stop()
			b.boot(t)
		}
		for range 5 {
			b.await("2", protocol.Serving, "")
			b.crash()
		}
		b.await("2", protocol.Failed, "rolled back to 1, because edged died, or lost power, 5 times")
		b.want("1", "1 "+strings.Repeat("2 ", 10)+"1")
	})
}

func TestTwoBadReleasesInARowEndAtTheProvenOne(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		o := newOperator(t)
		b := newBoard(t, o.enrol())
		b.install(o, o.push("1", "one"))
		time.Sleep(2 * trialTime)
		b.install(o, o.push("2", "two"))
		b.install(o, o.push("3", "three"))
		b.with(func() { b.health["2"], b.health["3"] = Health{Crashes: 3}, Health{Crashes: 3} })
		time.Sleep(trialTime)
		b.want("1", "1 2 3 2 1")
	})
}

func TestAFirstReleaseThatFailsBreaksNothing(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		o := newOperator(t)
		b := newBoard(t, o.enrol())
		b.with(func() { b.refuse["1"], b.health["2"] = errors.New("it does not load"), Health{Crashes: 3} })
		b.order(o, o.push("1", "one"))
		b.await("1", protocol.Failed, "it does not load")
		b.crash()
		b.order(o, o.push("2", "two"))
		b.await("2", protocol.Failed, "it still serves, since there is no earlier release to return to")
		b.crash()
		b.want("2", "1 2 2")
		b.install(o, o.push("3", "three"))
	})
}

func TestLackOfMemoryIsRetriedButALostWorkerNotForEver(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		o := newOperator(t)
		b := newBoard(t, o.enrol())
		b.install(o, o.push("1", "one"))
		b.with(func() {
			b.refuse["2"], b.refuse["3"] = fmt.Errorf("%w: %w", worker.ErrUnavailable, syscall.ENOMEM), worker.ErrUnavailable
		})
		b.order(o, o.push("2", "two"))
		time.Sleep(10 * time.Minute)
		b.await("2", protocol.Refused, "cannot allocate memory")
		b.with(func() { delete(b.refuse, "2") })
		b.await("2", protocol.Serving, "")
		b.with(func() { b.loaded = nil })
		b.order(o, o.push("3", "three"))
		b.await("3", protocol.Failed, "unavailable")
		b.want("2", "3 3 3")
	})
}

func TestRemovalIsAnAssignmentAndReplaysHaveNoEffect(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		o := newOperator(t)
		b := newBoard(t, o.enrol())
		var last ota.Assigned
		for _, version := range []string{"1", "2", "3"} {
			last = o.push(version, version)
			b.install(o, last)
			b.install(o, last)
			time.Sleep(2 * trialTime)
		}
		b.crash()
		b.install(o, last)
		b.want("3", "1 2 3 3")
		if b.stored() != 2 {
			t.Errorf("%d releases are stored", b.stored())
		}
		must(t, b.deliver(o, ota.Assignment{Remove: []string{"m", "unknown"}}))
		synctest.Wait()
		if b.want("", "1 2 3 3"); b.stored() != 0 || len(b.Updates()) != 0 {
			t.Errorf("%d releases are stored, and the updates are %v", b.stored(), b.Updates())
		}
		b.crash()
		b.want("", "1 2 3 3")
		b.install(o, last)
	})
}

func TestAnyOneGarbledFileLeavesAReleaseServingAndTheNextArrives(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		o := newOperator(t)
		b := newBoard(t, o.enrol())
		b.install(o, o.push("1", "one"))
		b.install(o, o.push("2", "two"))
		b.stop()
		next, files := o.push("3", "two"), 0
		must(t, fs.WalkDir(os.DirFS(b.dir), ".", func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			image := t.TempDir()
			must(t, os.CopyFS(image, os.DirFS(b.dir)))
			files++
			must(t, os.WriteFile(filepath.Join(image, path), []byte([]string{"", "\x00\x00{", `{"v":1,"mod`}[files%3]), 0o600))
			garbled := newBoard(t, image)
			if got := garbled.Report().Models; len(got) != 1 || got[0].Version != "2" && !strings.Contains(path, b.release.Digest) {
				t.Errorf("with %s garbled, %v serves", path, got)
			}
			garbled.install(o, next)
			garbled.stop()
			return nil
		}))
		if files < 20 {
			t.Errorf("only %d files were tried", files)
		}
	})
}
