package simulation

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"slices"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
	"time"

	"edged/internal/durable"
)

var (
	firstSeed   = flag.Uint64("seed", 0, "the first seed")
	seedCount   = flag.Uint64("seeds", 200, "how many seeds to run")
	maxFailures = flag.Int("failures", 3, "stop after this many seeds have failed")
)

// simulate runs one seed. It returns the world, and the check that failed if one did.
func simulate(t *testing.T, seed uint64) (w *world, failure violation) {
	dir, err := os.MkdirTemp(scratch(), "edged-simulation-")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	cryptotest.SetGlobalRandom(t, seed) // for the keys
	synctest.Test(t, func(t *testing.T) {
		w = &world{ctx: t.Context(), dir: dir, random: rand.New(rand.NewPCG(seed, 0)), began: time.Now()}
		defer durable.Observe(dir, w)()
		defer func() {
			cause := recover()
			if found, isViolation := cause.(violation); isViolation {
				failure = found
			} else if cause != nil {
				failure = violation(fmt.Sprintf("panic: %v\n%s", cause, debug.Stack()))
			}
		}()
		w.run()
	})
	return w, failure
}

// scratch prefers memory to a disk, whose syncs would take most of the time.
func scratch() string {
	if exists("/dev/shm") {
		return "/dev/shm"
	}
	return ""
}

func TestBadDays(t *testing.T) {
	warmUp(t)
	failures := 0
	for seed := *firstSeed; seed < *firstSeed+*seedCount && failures < *maxFailures; seed++ {
		w, failure := simulate(t, seed)
		if failure != "" {
			failures++
			t.Errorf("seed %d: %s\n%s\nTo repeat it: go test ./fleet/internal/simulation -run BadDays -seed %[1]d -seeds 1", seed, failure, w.history())
		} else if *seedCount == 1 {
			t.Log("\n" + w.history())
		}
	}
}

func TestASeedRepeatsItself(t *testing.T) {
	warmUp(t)
	for seed := range uint64(10) {
		first, _ := simulate(t, seed)
		second, _ := simulate(t, seed)
		if len(first.events) < 5 || !slices.Equal(first.events, second.events) {
			t.Errorf("seed %d gave\n%s\nand then\n%s", seed, first.history(), second.history())
		}
	}
}

// warmUp has the compressor make its channels, which must be outside any bubble.
func warmUp(t *testing.T) {
	w := &world{ctx: t.Context(), dir: t.TempDir(), random: rand.New(rand.NewPCG(0, 0)), models: []string{"a"}}
	w.found(1)
	r := w.operator.draft("a", healthy)
	r.draft.ModelTOML = fmt.Appendf(r.draft.ModelTOML, "#%999s\n", "")
	w.operator.publish(r)
	if _, err := w.controller.repository.Chunks(r.Release); err != nil {
		t.Fatal(err)
	}
	w.bundle()
}
