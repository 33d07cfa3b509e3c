package logbook

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"edged/internal/protocol/diagnosis"
	"edged/internal/testenv"
)

func TestMain(m *testing.M) { testenv.RunWithoutLeaks(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, state string) (*Book, *slog.Logger) {
	b := new(Book)
	b.Open(state, false)
	t.Cleanup(b.Close)
	return b, slog.New(b.Handler())
}

func messages(b *Book, query diagnosis.LogQuery) (list []string) {
	for _, line := range b.Read(query).Lines {
		list = append(list, line.Text())
	}
	return list
}

func wantMessages(t *testing.T, b *Book, query diagnosis.LogQuery, want ...string) {
	t.Helper()
	if got := messages(b, query); !slices.Equal(got, want) {
		t.Errorf("%+v: got %q, want %q", query, got, want)
	}
}

func TestTheLogGoesBackPastACleanRestart(t *testing.T) {
	state := t.TempDir()
	first := new(Book)
	log := slog.New(first.Handler())
	first.Add(time.Now().Add(-time.Hour), diagnosis.Error, diagnosis.FromDaemon, "before it was open")
	first.Open(state, false)
	log.With("model", "a b").Warn("hot\x1b[2J\n", "mirror", "https://me:pw@cdn/key")
	log.Debug("left out")
	first.Close()

	b, log := open(t, state)
	log.Info("again")
	hot := `hot\x1b[2J  model="a b" mirror=https://cdn`
	wantMessages(t, b, diagnosis.LogQuery{}, "before it was open", hot, "again")
	wantMessages(t, b, diagnosis.LogQuery{Level: diagnosis.Warn}, "before it was open", hot)
	wantMessages(t, b, diagnosis.LogQuery{SinceSeconds: 600}, hot, "again")
	wantMessages(t, b, diagnosis.LogQuery{Crash: true})
	if got := b.Read(diagnosis.LogQuery{Lines: 1}); len(got.Lines) != 1 || got.Lines[0].Message != "again" || got.Earlier != 2 || got.LastCrash != nil {
		t.Errorf("got %+v", got)
	}
}

func TestARunThatDidNotStopCleanlyIsExplained(t *testing.T) {
	sameBoot := fmt.Sprintf(`{"v":1,"boot":%q}`+"\n", thisRun().Boot)
	for running, want := range map[string][]string{
		sameBoot:                      {"the last run was killed, as by SIGKILL or for want of memory"},
		`{"v":1,"boot":"old"}` + "\n": {"the last run was cut off by a loss of power, or a reset of the board"},
		"\x00\x00\n\x00":              {"the last run was cut off by a loss of power, or a reset of the board"},
		sameBoot + "panic: oh\n\nmain.f(0x41424344)\n\tf.go:1 fp=0x1\nrax    0x41424344\n": {
			"crash| panic: oh", "crash| main.f(...)", "crash|     f.go:1", "the last run crashed: panic: oh"},
	} {
		state := t.TempDir()
		first, log := open(t, state)
		log.Info("last words")
		first.Close()
		stored := filepath.Join(state, folderName, newerFile)
		whole, err := os.ReadFile(stored)
		must(t, err)
		must(t, os.WriteFile(stored, append(whole, `{"v":1,"message":"to`...), 0o600))
		must(t, os.WriteFile(filepath.Join(state, folderName, runningFile), []byte(running), 0o600))

		b, _ := open(t, state)
		want = append([]string{"last words"}, want...)
		wantMessages(t, b, diagnosis.LogQuery{}, want...)
		wantMessages(t, b, diagnosis.LogQuery{Crash: true}, want...)
	}
}

func TestTheLogIsBoundedAndNeverPushesOutTheLastCrash(t *testing.T) {
	state := t.TempDir()
	killed, log := open(t, state)
	log.Info("last words")
	killed.Read(diagnosis.LogQuery{})

	b, log := open(t, state)
	const count = 2000
	for i := range count {
		log.Info(fmt.Sprint(i), "padding", strings.Repeat("x", 900))
		if i%20 == 0 {
			b.saving.Wait()
		}
	}
	b.Close()
	b, _ = open(t, state)
	kept := messages(b, diagnosis.LogQuery{Lines: diagnosis.MaxLines})
	if len(kept) < maxFileBytes/1100 || len(kept) > 2*maxFileBytes/900 {
		t.Errorf("it kept %d lines", len(kept))
	}
	for i, message := range kept {
		if !strings.HasPrefix(message, fmt.Sprint(count-len(kept)+i, " ")) {
			t.Fatalf("line %d of %d is %.20s", i, len(kept), message)
		}
	}
	if crash := messages(b, diagnosis.LogQuery{Crash: true}); len(crash) != 2 || crash[0] != "last words" {
		t.Errorf("got %q", crash)
	}
}

func TestLinesThatCannotBeStoredAreStillReadAndAreStoredLater(t *testing.T) {
	state := t.TempDir()
	obstacle := filepath.Join(state, folderName)
	must(t, os.WriteFile(obstacle, nil, 0o600))
	b, log := open(t, state)
	for i := range 100 {
		log.Info(fmt.Sprint(i), "padding", strings.Repeat("x", 900))
	}
	check := func(b *Book, unsaved string) {
		t.Helper()
		got := b.Read(diagnosis.LogQuery{})
		gap := fmt.Sprintf("%d lines are missing", 101-len(got.Lines))
		if got.Unsaved != unsaved || !strings.HasPrefix(got.Lines[0].Message, gap) || !strings.HasPrefix(got.Lines[len(got.Lines)-1].Message, "99 ") {
			t.Errorf("got %d lines from %.40q, unsaved since %q", len(got.Lines), got.Lines[0].Message, got.Unsaved)
		}
	}
	check(b, "not a directory")
	must(t, os.Remove(obstacle))
	b.Close()
	b, _ = open(t, state)
	check(b, "")
}

func TestOneWorkerCannotFloodTheLog(t *testing.T) {
	b, _ := open(t, t.TempDir())
	out := b.WorkerOutput()
	fmt.Fprint(out, "SIGSEGV: segm")
	fmt.Fprint(out, "entation violation\n", strings.Repeat("y", 1<<20), "\n", strings.Repeat("main.f(0x1)\n", 1000))
	got := messages(b, diagnosis.LogQuery{})
	if len(got) != workerLines+1 || got[0] != "worker| SIGSEGV: segmentation violation" || len(got[1]) > 3000 || got[2] != "worker| main.f(...)" {
		t.Errorf("got %d lines: %.50q", len(got), got)
	}
}

func FuzzStoredFiles(f *testing.F) {
	f.Add([]byte(`{"v":1,"message":"a"}`+"\n{"), []byte("{}\npanic: x\n"))
	f.Fuzz(func(t *testing.T, stored, running []byte) {
		dir := filepath.Join(t.TempDir(), folderName)
		must(t, os.Mkdir(dir, 0o700))
		must(t, os.WriteFile(filepath.Join(dir, newerFile), stored, 0o600))
		must(t, os.WriteFile(filepath.Join(dir, runningFile), running, 0o600))
		b, log := open(t, filepath.Dir(dir))
		log.Info("now")
		wantMessages(t, b, diagnosis.LogQuery{Lines: 1}, "now")
	})
}
