package selfupdate

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"edged/agent/internal/testmodel"
	"edged/internal/testenv"
)

// device goes through the starts of a daemon whose builds are shell scripts.
type device struct {
	*Keeper
	t              *testing.T
	dir            string
	packaged, boot string
	sick           error
	restarts       int
	models         []string
}

func newDevice(t *testing.T) *device {
	d := &device{t: t, dir: t.TempDir(), packaged: "1.0", boot: "first"}
	d.start("1.0")
	return d
}

// start runs the launcher, and checks which version it chose.
func (d *device) start(want string) {
	d.t.Helper()
	log, version, digest := slog.New(slog.DiscardHandler), d.packaged, ""
	Launcher{StateDir: d.dir, Version: d.packaged, Log: log}.launch(d.boot, func(_ string, r record) error {
		version, digest = r.chosen().Version, r.chosen().Digest
		return nil
	})
	if version != want {
		d.t.Fatalf("started %s, want %s", version, want)
	}
	d.t.Setenv(envDigest, digest)
	d.t.Setenv(envPackaged, d.packaged)
	d.Keeper = Open(Config{StateDir: d.dir, Version: version, Log: log, Restart: func() { d.restarts++ },
		Healthy: func(context.Context, []string) error { return d.sick }})
}

var errRestarted = errors.New("restarted")

func (d *device) offer(version, script string, rollout int64) error {
	program := "#!/bin/sh\n" + script + "\n"
	ctx, restart := context.WithCancel(d.t.Context())
	defer restart()
	defer func(was func()) { d.Restart = was }(d.Restart)
	d.Restart = restart
	err := d.Install(ctx, Build{version, "digest of " + version, fmt.Sprintf("%x", sha256.Sum256([]byte(program))), rollout},
		testmodel.Write(d.t, filepath.Join(d.t.TempDir(), "edged"), program), time.Minute, d.models)
	if errors.Is(err, context.Canceled) {
		d.Stopped(nil)
		return errRestarted
	}
	return err
}

func (d *device) expect(version string, rollout int64, want string) {
	d.t.Helper()
	if got := fmt.Sprint(d.offer(version, "echo edged version "+version, rollout)); !strings.Contains(got, want) {
		d.t.Fatalf("offered %s: got %s, want %s", version, got, want)
	}
}

// live lets that much virtual time pass.
func (d *device) live(length time.Duration) {
	synctest.Test(d.t, func(t *testing.T) {
		ctx, stop := context.WithTimeout(t.Context(), length)
		defer stop()
		d.Run(ctx, 10*time.Second)
	})
}

func (d *device) update(version string) {
	d.t.Helper()
	d.expect(version, 1, "restarted")
	d.start(version)
	d.live(11 * time.Second)
	d.expect(version, 1, "<nil>")
}

func (d *device) programs() []string {
	found, _ := filepath.Glob(d.folder.path("*", "*edged*"))
	return found
}

func TestABuildIsAcceptedOnlyAfterItsSoak(t *testing.T) {
	d := newDevice(t)
	d.expect("2.0", 1, "restarted")
	for range 2 * maxTrialStarts { // stopping in good order is no failure
		d.start("2.0")
		if d.live(9 * time.Second); d.Accepted() != "" {
			t.Fatal("accepted early")
		}
		d.Stopped(nil)
	}
	d.start("2.0")
	if d.live(11 * time.Second); d.Accepted() != "digest of 2.0" {
		t.Fatal("not accepted")
	}
	d.update("3.0")
	d.update("4.0")
	if d.start("4.0"); len(d.programs()) != 2 {
		t.Errorf("kept %v", d.programs())
	}
}

func TestEveryKindOfBadTrialIsRolledBackReportedAndNotRepeated(t *testing.T) {
	for want, misbehave := range map[string]func(*device){
		"crashed or froze 3 times": func(d *device) {
			d.start("3.0")
			d.Stopped(errors.New("failed to start"))
			d.start("3.0")
			d.boot = "second"
			d.start("3.0")
		},
		"within 1m0s: no broker": func(d *device) {
			d.start("3.0")
			d.sick = errors.New("no broker")
			if d.live(time.Hour); d.restarts != 1 {
				d.t.Error("it did not restart")
			}
			d.Stopped(nil)
		},
		"it hung": func(d *device) {
			d.start("3.0")
			if !(warden{Folder: d.folder, Build: *d.record.Trial}).overdue(d.t.Context(), func() bool { return true }) {
				d.t.Error("the warden let it be")
			}
		},
		"no longer the one that was signed": func(d *device) { testmodel.Write(d.t, d.folder.program(d.record.Trial), "altered") },
	} {
		t.Run(want, func(t *testing.T) {
			d := newDevice(t)
			d.update("2.0")
			d.expect("3.0", 2, "restarted")
			misbehave(d)
			d.start("2.0")
			d.expect("3.0", 2, want)
			if d.Problem() == nil || d.Accepted() != "digest of 2.0" {
				t.Errorf("got %v, %q", d.Problem(), d.Accepted())
			}
			d.expect("3.0", 3, "restarted")
			d.start("3.0")
		})
	}
}

func TestTheWardenLeavesABuildThatPassed(t *testing.T) {
	d := newDevice(t)
	d.update("2.0")
	if (warden{Folder: d.folder, Build: *d.record.Current}).overdue(t.Context(), func() bool { return true }) {
		t.Error("it was found overdue")
	}
}

func TestABuildThatPassedIsRolledBackOnlyForCrashesInARow(t *testing.T) {
	d := newDevice(t)
	d.update("2.0")
	d.update("3.0")
	for _, excuse := range []func(){
		func() { d.boot += "+" },
		func() { d.Stopped(errors.New("bad configuration")) },
		func() { d.live(steadyAfter + time.Second) },
	} {
		for range 2 * maxCrashes {
			d.start("3.0")
			excuse()
		}
	}
	for range maxCrashes {
		d.start("3.0")
	}
	d.start("2.0")
	d.expect("3.0", 1, "crashed or froze 5 times")
}

func TestANewerPackageWins(t *testing.T) {
	d := newDevice(t)
	d.update("2.0")
	d.packaged = "1.5"
	d.start("2.0")
	d.expect("2.5", 2, "restarted")
	d.packaged = "10.0"
	d.start("10.0")
	d.expect("2.0", 1, "<nil>") // still assigned, and no cause for alarm
	d.expect("9.0", 3, "version 10.0, is newer")
	if d.Problem() != nil || len(d.programs()) > 0 {
		t.Errorf("got %v, and kept %v", d.Problem(), d.programs())
	}
}

func TestTheOperatorCanGoBackAsFarAsThePackage(t *testing.T) {
	d := newDevice(t)
	d.update("3.0")
	d.update("2.0")
	d.expect("1.0", 3, "restarted")
	d.start("1.0")
	d.expect("1.0", 3, "<nil>")
}

func TestAProgramIsCheckedBeforeAnyRestart(t *testing.T) {
	d := newDevice(t)
	for script, want := range map[string]string{"kill -SEGV $$": "does not run on this device", "echo edged version 2.0.1": "signed as version 2.0"} {
		if err := d.offer("2.0", script, 1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	err := d.Install(t.Context(), Build{"2.0", "d", strings.Repeat("0", 64), 1}, "/bin/true", time.Minute, nil)
	if d.start("1.0"); err == nil || !strings.Contains(err.Error(), "checksum") || len(d.programs()) > 0 {
		t.Errorf("got %v, and kept %v", err, d.programs())
	}
}

func TestADamagedRecordIsReplacedAndANewerOneKept(t *testing.T) {
	d := newDevice(t)
	for _, damage := range []string{"", `{"v":1,"trial":{"version":"9"}}`, "\x00\x00"} {
		testmodel.Write(t, d.folder.path(recordFile), damage)
		d.start("1.0")
		d.update("2.0")
	}
	const newer = `{"v":2}`
	path := testmodel.Write(t, d.folder.path(recordFile), newer)
	d.start("1.0")
	d.expect("3.0", 1, "newer release")
	if kept, _ := os.ReadFile(path); string(kept) != newer {
		t.Errorf("it became %s", kept)
	}
}

func TestVersionsAreOrderedAsDpkgOrdersThem(t *testing.T) {
	ascending := []string{"dev", "0.0.0.20261225.gabc", "v0.9", "1.0.0-rc1", "1.0.0-rc10", "1.0.0", "1.0.0.20270101.g0", "1.2", "1.10"}
	for i := 1; i < len(ascending); i++ {
		if a, b := ascending[i-1], ascending[i]; Compare(a, b) >= 0 || Compare(b, a) <= 0 || Compare(b, b) != 0 {
			t.Errorf("%s is not before %s", a, b)
		}
	}
	if _, err := exec.LookPath("dpkg"); err != nil {
		testenv.Missing(t, "dpkg is missing")
	}
	random := rand.New(rand.NewPCG(1, 2))
	version := func() string {
		text := "1"
		for range random.IntN(5) {
			text += string("0019..-+aZ"[random.IntN(10)])
		}
		return text
	}
	for range 100 {
		a, b := version(), version()
		relation := []string{"lt", "eq", "gt"}[Compare(a, b)+1]
		if exec.Command("dpkg", "--compare-versions", debianForm(a), relation, debianForm(b)).Run() != nil {
			t.Errorf("dpkg denies %s %s %s", a, relation, b)
		}
	}
}

func FuzzCompare(f *testing.F) {
	f.Add("1.0-rc1", "v1.00")
	f.Fuzz(func(t *testing.T, a, b string) {
		if Compare(a, b) != -Compare(b, a) || Compare(a, a) != 0 {
			t.Errorf("%q and %q have no order", a, b)
		}
	})
}
