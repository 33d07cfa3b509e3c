package coordinator

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"edged/fleet/internal/api"
	"edged/internal/stats"
)

func (f *field) reached() int {
	reached := 0
	for _, victim := range f.victims {
		if victim {
			reached++
		}
	}
	return reached
}

func TestASlowReleaseIsHaltedInTheFirstWaveOfAFleetThatHasSteppedDown(t *testing.T) {
	for _, share := range []string{"90%", "100%"} {
		for seed := range uint64(harmfulSeeds) {
			t.Run(fmt.Sprint(share, "/", seed), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					f := newField(t, 20, seed, "hotter=30,share="+share, "slower=80%,version=2")
					r := f.roll()
					if r.State != api.Halted || r.Wave != 1 || !strings.Contains(r.Reason, "latency") || f.reached() > leastCanaries+1 {
						t.Errorf("it is %s in wave %d, after reaching %d devices: %s\n%+v", r.State, r.Wave, f.reached(), r.Reason, r.Verdict)
					}
				})
			})
		}
	}
}

func TestAHealthyReleasePassesAFleetThatHasSteppedDown(t *testing.T) {
	for seed := range uint64(harmfulSeeds) {
		synctest.Test(t, func(t *testing.T) {
			if r := newField(t, 12, 2000+seed, "hotter=30,share=90%").roll(); !r.Done {
				t.Errorf("seed %d is %s in wave %d: %s", seed, r.State, r.Wave, r.Reason)
			}
		})
	}
}

func TestSmallFleetsHaltHarmfulReleasesByDefault(t *testing.T) {
	// With no device to show the weather, the temperature gate allows twice as much.
	for fault, reason := range map[string]string{"slower=40%": "latency rose", "hotter=16": "temperature rose", "crash": "crashes rose", "errors=10%": "failed requests rose"} {
		for _, devices := range []int{1, 6} {
			for seed := range uint64(harmfulSeeds) {
				t.Run(fmt.Sprint(fault, "/", devices, "/", seed), func(t *testing.T) {
					synctest.Test(t, func(t *testing.T) {
						r := newField(t, devices, seed, fault+",version=2").roll()
						if r.State != api.Halted || r.Wave != 1 || !strings.Contains(r.Reason, reason) {
							t.Errorf("it is %s in wave %d: %s\n%+v", r.State, r.Wave, r.Reason, r.Verdict)
						}
					})
				})
			}
		}
	}
}

func TestAHealthyReleaseEndsItsSoakEarlyOnSmallFleets(t *testing.T) {
	halted := 0
	var lone []time.Duration
	for seed := range uint64(healthySeeds) {
		synctest.Test(t, func(t *testing.T) {
			devices := []int{1, 1, 2, 3, 5, 9}[seed%6]
			f := newField(t, devices, 3000+seed, [][]string{nil, nil, nil, nil, {"warming=24"}}[seed%5]...)
			f.shadows = true
			r := f.roll()
			switch {
			case r.State == api.Halted:
				halted++
				t.Logf("seed %d, wave %d: %s", seed, r.Wave, r.Reason)
			case r.Verdict == nil:
				t.Errorf("seed %d passed without being judged: %+v", seed, r)
			case devices == 1:
				lone = append(lone, r.Ended.Sub(f.switched))
			}
		})
	}
	t.Logf("%d of %d halted; the median soak on one device took %s", halted, healthySeeds, stats.Median(lone))
	if halted > healthySeeds/100 || stats.Median(lone) >= 3*time.Minute {
		t.Fail()
	}
}
