package coordinator

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"edged/fleet-sim/modelled"
	"edged/fleet/internal/api"
	"edged/fleet/internal/gate"
	"edged/internal/protocol"
	"edged/internal/stats"
)

var firstSeed = flag.Uint64("first-seed", 0, "where the seeds of the scenes begin")

// maySwitch has a device make its shadow runs, and reports whether they have ended without harm.
func (f *field) maySwitch(name, version string) bool {
	assigned := f.assigned[name].Releases[0]
	if !f.shadows || version == "1" || assigned.AnyAnswers {
		return true
	}
	verdict, over := f.boards[name].Shadow(version)
	update := protocol.Update{Model: "m", Version: version, Rollout: assigned.Rollout, State: protocol.Activating}
	if verdict.Harm != "" {
		update.State = protocol.Failed
		update.Reason = verdict.Harm
		update.Gate = gate.Answers
	} else if over {
		update.State = protocol.Serving
	}
	f.statuses[name].Updates = []protocol.Update{update}
	if update.State != protocol.Serving {
		f.report(name)
	}
	return update.State == protocol.Serving
}

// onScenes rolls version 2 out to cameras, at a time of day that the seed sets.
func onScenes(t *testing.T, seed uint64, shadows bool, script ...string) (r api.Rollout, reached int, byDay bool) {
	synctest.Test(t, func(t *testing.T) {
		f := newField(t, []int{12, 16, 24, 40}[seed%4], *firstSeed+seed, script...)
		f.shadows = shadows
		scene := modelled.NewScene(0, *firstSeed+seed)
		byDay = scene.Daylight(time.Now()) == 1 && scene.Daylight(time.Now().Add(time.Hour)) == 1
		r = f.roll()
		for _, victim := range f.victims {
			if victim {
				reached++
			}
		}
	})
	return r, reached, byDay
}

func modeOf(shadows bool) string {
	if shadows {
		return "with shadow runs"
	}
	return "on summaries alone"
}

func TestWrongAnswersAreHaltedInTheFirstWave(t *testing.T) {
	for _, shadows := range []bool{true, false} {
		for fault, words := range map[string]string{"blind": "goes blind", "flood": "floods", "swapped": "swaps the class"} {
			t.Run(fmt.Sprint(fault, " ", modeOf(shadows)), func(t *testing.T) {
				t.Parallel()
				var took []time.Duration
				var named, unserved, days, missedByDay int
				for seed := range uint64(wrongSeeds) {
					r, reached, byDay := onScenes(t, seed, shadows, fault+",version=2")
					if byDay {
						days++
					}
					if r.State != api.Halted || r.Wave != 1 {
						if byDay {
							missedByDay++
						}
						t.Logf("seed %d is %s in wave %d: %.120s", seed, r.State, r.Wave, r.Reason)
						continue
					}
					took = append(took, r.Ended.Sub(r.Started))
					if strings.Contains(r.Reason, words) {
						named++
					}
					if reached == 0 {
						unserved++
					}
				}
				t.Logf("%s: %d of %d halted in the first wave (%d of %d by day), after a median of %s; %d were named for the fault, and %d never served",
					t.Name(), len(took), wrongSeeds, days-missedByDay, days, stats.Median(took), named, unserved)
				// At night, a few minutes' summaries may hold too few things to tell.
				if shadows && len(took) < wrongSeeds || missedByDay > days/10 || named < len(took)*8/10 {
					t.Fail()
				}
			})
		}
	}
}

func TestHealthyRolloutsAreSeldomHaltedOnChangingScenes(t *testing.T) {
	for _, shadows := range []bool{true, false} {
		t.Run(modeOf(shadows), func(t *testing.T) {
			t.Parallel()
			var took []time.Duration
			for seed := range uint64(sceneSeeds) {
				r, _, _ := onScenes(t, 5000+seed, shadows)
				if r.State == api.Halted {
					t.Logf("seed %d, wave %d: %s", seed, r.Wave, r.Reason)
					continue
				}
				took = append(took, r.Ended.Sub(r.Started))
			}
			t.Logf("%s: %d of %d halted; the median took %s, and the slowest %s", t.Name(), sceneSeeds-len(took), sceneSeeds, stats.Median(took), slices.Max(took))
			if sceneSeeds-len(took) > sceneSeeds/100 {
				t.Fail()
			}
		})
	}
}
