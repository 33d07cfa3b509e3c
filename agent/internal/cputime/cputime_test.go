package cputime

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyOtherProcessesCount(t *testing.T) {
	others := Others{Proc: t.TempDir()}
	write := func(name, format string, args ...any) {
		path := filepath.Join(others.Proc, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		} else if err := os.WriteFile(path, fmt.Appendf(nil, format, args...), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if share := others.Share(nil); share != 0 {
		t.Errorf("got %g without any accounts", share)
	}
	user, waiting, worker := 5000, 9000, 700
	for _, step := range []struct {
		what         string
		busy, worked int // ticks of 100
		own          []int
		want         float64
	}{
		{"the first call", 50, 0, []int{7}, 0},
		{"the worker and another", 80, 50, []int{7}, 0.3},
		{"the worker's account runs ahead", 50, 52, []int{7}, 0},
		{"the total catches up", 62, 50, []int{7}, 0.1},
		{"a worker that is gone", 20, 0, []int{8}, 0.2},
		{"no worker", 100, 0, nil, 1},
	} {
		user, waiting, worker = user+step.busy, waiting+100-step.busy, worker+step.worked
		write("stat", "cpu  %d 1 2 3 %d 4 5 6 7 8\ncpu0 1 1 1 1 1 1 1 1 1 1\n", user, waiting)
		write("7/stat", "7 (a) 1 2 (b) S 1 7 7 0 -1 4194560 90 0 0 0 %d 3 900 900 20 0\n", worker)
		if got := others.Share(step.own); got != step.want {
			t.Errorf("%s: got %g, want %g", step.what, got, step.want)
		}
	}
}

func TestThisKernelsAccountsAreUnderstood(t *testing.T) {
	others := Others{Proc: "/proc"}
	for calls := 0; others.own[os.Getpid()] == 0; calls++ {
		if others.Share([]int{os.Getpid()}); others.busy == 0 || others.total < others.busy || calls > 100_000 {
			t.Fatalf("got %+v", others)
		}
	}
}

func FuzzAccounts(f *testing.F) {
	f.Add("cpu  1 2 3 4 5 6 7 8 9 10\n")
	f.Add("7 (a) S 1 7 7 0 -1 4194560 90 0 0 0 5 3")
	f.Fuzz(func(t *testing.T, text string) {
		if busy, total := parseTotals(text); busy < 0 || total < busy || parseProcess(text) < 0 {
			t.Errorf("got %d of %d", busy, total)
		}
	})
}
