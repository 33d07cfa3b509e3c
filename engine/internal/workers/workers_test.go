package workers

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"edged/internal/testenv"

	"edged/internal/cgroup"
)

func TestEveryItemRunsOnceEvenWithSeveralCallers(t *testing.T) {
	var callers sync.WaitGroup
	for range 3 {
		callers.Go(func() {
			for count := range 2000 {
				done, busy := make([]int, count%37), make([]atomic.Bool, Most())
				Do(len(done), func(worker, item int) {
					if busy[worker].Swap(true) {
						t.Errorf("worker %d runs two items at once", worker)
					}
					done[item]++
					busy[worker].Store(false)
				})
				for item, times := range done {
					if times != 1 {
						t.Errorf("item %d of %d ran %d times", item, len(done), times)
					}
				}
			}
		})
	}
	callers.Wait()
}

func TestHelpersSleepWhenIdleAndWakeForWork(t *testing.T) {
	if Most() < 2 {
		testenv.Missing(t, "this needs two cores")
	}
	for range 3 {
		var both sync.WaitGroup
		both.Add(2)
		Do(2, func(int, int) { both.Done(); both.Wait() })
		for !shared().threads[1].asleep.Load() {
			time.Sleep(time.Millisecond)
		}
	}
}

func TestALimitOfOneKeepsWorkOnTheCaller(t *testing.T) {
	Limit(1)
	defer Limit(0)
	Do(50, func(worker, _ int) {
		if time.Sleep(100 * time.Microsecond); worker != 0 {
			t.Errorf("worker %d took part", worker)
		}
	})
}

func TestALoopAllocatesNothing(t *testing.T) {
	var sum atomic.Int64
	task := func(_, item int) { sum.Add(int64(item)) }
	Do(16, task) // AllocsPerRun lowers GOMAXPROCS, and a pool started under it would have no helpers
	if allocations := testing.AllocsPerRun(200, func() { Do(16, task) }); allocations > 0 {
		t.Errorf("%v allocations a loop", allocations)
	}
}

func TestTheTightestControlGroupCounts(t *testing.T) {
	for _, c := range []struct {
		slice, service string
		want           int
	}{
		{"max 100000", "max 100000", maxThreads},
		{"max 100000", "100000 100000\n", 1},
		{"260000 100000", "400000 100000", 3},
		{"max 100000", "20000 100000", 1},
		{"", "nonsense 0", maxThreads},
	} {
		root := fstest.MapFS{
			"self/cgroup":                                  {Data: []byte("1:name=systemd:/\n0::/system.slice/edged.service\n")},
			"fs/cgroup/system.slice/cpu.max":               {Data: []byte(c.slice)},
			"fs/cgroup/system.slice/edged.service/cpu.max": {Data: []byte(c.service)},
		}
		if got := quota(cgroup.Tree{Proc: root, Sys: root}); got != c.want {
			t.Errorf("%q within %q: got %d cores, want %d", c.service, c.slice, got, c.want)
		}
	}
}
