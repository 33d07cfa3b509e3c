package config

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"edged/internal/format"
)

const lastRun = "# ours\n[thermal]\nlimit_c = 72\n[telemetry]\ninterval = '2s'\n"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// afterOneRun returns the file and state folder of a daemon that has run with lastRun.
func afterOneRun(t *testing.T) (path, stateDir string) {
	path = filepath.Join(t.TempDir(), "edged.toml")
	stateDir = filepath.Join(t.TempDir(), "state")
	must(t, os.WriteFile(path, []byte(lastRun), 0o600))
	source := NewSource(path, stateDir)
	_, problem, err := source.Start(false)
	must(t, errors.Join(problem, err, source.Keep()))
	return path, stateDir
}

func TestATornFileGivesWayToTheLastGoodOne(t *testing.T) {
	holding := func(text string) func(string) error {
		return func(path string) error { return os.WriteFile(path, []byte(text), 0o600) }
	}
	tears := map[string]func(path string) error{
		"zeros":              holding(strings.Repeat("\x00", len(lastRun))),
		"zeros in a comment": holding("# ou" + strings.Repeat("\x00", 40)),
		"a typo":             holding("[thermal]\nlimit = 60\n"),
		"gone":               os.Remove,
		"unreadable":         func(path string) error { return errors.Join(os.Remove(path), os.Mkdir(path, 0o700)) },
	}
	for cut := range len(lastRun) {
		atLineEnd := cut > 0 && (lastRun[cut-1] == '\n' || lastRun[cut] == '\n')
		if !atLineEnd {
			tears["cut to "+lastRun[:cut]] = holding(lastRun[:cut])
		}
	}
	for name, tear := range tears {
		path, stateDir := afterOneRun(t)
		must(t, tear(path))
		for range 2 { // the torn file must not become the last good one
			source := NewSource(path, stateDir)
			settings, problem, err := source.Start(false)
			must(t, errors.Join(err, source.Keep()))
			if settings.LimitC != 72 || settings.TelemetryInterval != 2*time.Second || problem == nil || !strings.Contains(problem.Error(), path) {
				t.Errorf("%q: got a limit of %g, and the problem %v", name, settings.LimitC, problem)
			}
			_, err = source.Read(false)
			if err == nil {
				t.Errorf("%q: the next look accepted it", name)
			}
		}
	}
}

func TestEditsMadeWhileStoppedAreNotTakenForTears(t *testing.T) {
	for text, limit := range map[string]float64{
		"# ours\n[thermal]\nlimit_c = 72\n": 72,
		"# ours\n[thermal]\nlimit_c = 72":   72,
		"# ours\n[thermal]\nlimit_c = 7\n":  7,
		"[thermal]\nlimit_c = 60":           60,
		"\n":                                0,
	} {
		path, stateDir := afterOneRun(t)
		must(t, os.WriteFile(path, []byte(text), 0o600))
		settings, problem, err := NewSource(path, stateDir).Start(true)
		if settings.LimitC != limit || settings.TelemetryInterval != 10*time.Second || problem != nil || err != nil {
			t.Errorf("%q: got %+v, %v, %v", text, settings, problem, err)
		}
	}
}

func TestAFileEmptiedUnderARunningDaemonIsMeant(t *testing.T) {
	path, stateDir := afterOneRun(t)
	source := NewSource(path, stateDir)
	_, _, err := source.Start(true)
	must(t, errors.Join(err, os.WriteFile(path, nil, 0o600)))
	_, err = source.Read(false)
	must(t, errors.Join(err, source.Keep()))
	settings, problem, err := NewSource(path, stateDir).Start(true)
	if settings.LimitC != 0 || problem != nil || err != nil {
		t.Errorf("the next start got a limit of %g, %v, %v", settings.LimitC, problem, err)
	}
}

func TestWithNoLastGoodFileOnlyADeviceThatMustAnswerStarts(t *testing.T) {
	path, stateDir := afterOneRun(t)
	must(t, os.WriteFile(path, []byte("[thermal]\nlimit = 60\n"), 0o600))
	kept := filepath.Join(stateDir, lastGoodFile)
	for name, spoil := range map[string]func() error{
		"absent":          func() error { return os.RemoveAll(kept) },
		"torn too":        func() error { return os.WriteFile(kept, []byte(`{"v":1,"pa`), 0o600) },
		"of another file": func() error { return format.Save(kept, 1, lastGood{"/other.toml", []byte(lastRun)}) },
		"refused":         func() error { return format.Save(kept, 1, lastGood{path, []byte("retired_key = 1")}) },
	} {
		must(t, spoil())
		_, _, err := NewSource(path, stateDir).Start(false)
		if err == nil || !strings.Contains(err.Error(), "line 2: thermal.limit is not a known key") {
			t.Errorf("%s: got %v", name, err)
		}
		settings, problem, err := NewSource(path, stateDir).Start(true)
		if err != nil || settings.TelemetryInterval != 10*time.Second || problem == nil || !strings.Contains(problem.Error(), "default settings") {
			t.Errorf("%s: got %v, %v", name, problem, err)
		}
		if errors.Is(problem, ErrLastGoodRefused) != (name == "refused") {
			t.Errorf("%s: the problem is %v", name, problem)
		}
	}
}
