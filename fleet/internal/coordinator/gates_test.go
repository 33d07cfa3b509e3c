package coordinator

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"edged/fleet-sim/modelled"
	"edged/fleet/internal/api"
	"edged/internal/protocol"
	"edged/internal/stats"
)

const (
	reportEvery = 10 * time.Second
	// leastCanaries is the default first wave of a small fleet that has traffic.
	leastCanaries = 3
)

// field is a bench whose devices have modelled boards and traffic, in virtual time.
type field struct {
	*bench
	random   *rand.Rand
	boards   map[string]*modelled.Device
	away     map[string]time.Time // until when a device's link is down
	victims  map[string]bool      // that have served version 2
	shadows  bool                 // devices make shadow runs before they switch
	switched time.Time            // when a device last did
}

func newField(t *testing.T, devices int, seed uint64, script ...string) *field {
	var faults []modelled.Fault
	for _, line := range script {
		fault, err := modelled.ParseFault(line)
		must(t, err)
		faults = append(faults, fault)
	}
	f := &field{random: rand.New(rand.NewPCG(seed, 1<<32)), boards: map[string]*modelled.Device{}, away: map[string]time.Time{}, victims: map[string]bool{}}
	var names []string
	for n := range devices {
		names = append(names, fmt.Sprintf("d%03d", n))
		f.boards[names[n]] = modelled.New(n, seed, faults)
	}
	f.bench = newBench(t, names...)
	f.push("1", true)
	for range 6 * time.Minute / reportEvery {
		f.interval()
	}
	return f
}

func (f *field) interval() {
	time.Sleep(reportEvery)
	for _, name := range f.order {
		board, status := f.boards[name], f.statuses[name]
		if f.random.Float64() < 0.0003 { // about once in nine hours, for up to five minutes
			f.away[name] = time.Now().Add(time.Duration(f.random.Int64N(int64(5 * time.Minute))))
		}
		status.Report = board.Report()
		board.Meter.Observe(status.Report)
		sample := board.Meter.Take()
		sample.TimeMs = time.Now().UnixMilli()
		if board.Silent() || time.Now().Before(f.away[name]) {
			continue
		}
		f.samples[name] = append(f.samples[name], sample)
		if version := f.report(name); version != "" && !status.Serves(version) && f.maySwitch(name, version) {
			board.Serve("m", version, version, []string{"best", "light"})
			f.switched = time.Now()
			status.Report, f.victims[name] = board.Report(), f.victims[name] || version == "2"
			board.Meter.Observe(status.Report)
			f.report(name)
		}
	}
	f.tick()
	f.Coordinator.judge(context.Background())
}

// roll pushes version 2 with the default plan, and follows it to its end and a little further.
func (f *field) roll() api.Rollout {
	id := f.push("2", false)
	for range 2 * time.Hour / reportEvery {
		if f.interval(); f.view(id).Done || f.view(id).State == api.Halted {
			f.interval()
			return f.view(id)
		}
	}
	f.t.Fatalf("the rollout never ended: %+v", f.view(id))
	return api.Rollout{}
}

func TestHarmfulReleasesAreHaltedInTheFirstWaveAndRolledBack(t *testing.T) {
	for fault, reason := range map[string]string{
		"slower=40%": "latency rose", "hotter=8": "temperature rose", "crash": "worker crashes rose",
		"errors=10%": "failed requests rose", "silent": "went silent", "hotter=25": "",
	} {
		for seed := range uint64(harmfulSeeds) {
			t.Run(fmt.Sprint(fault, "/", seed), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					script := []string{fault + ",version=2", "warming=12"}
					f := newField(t, 24, seed, script[:1+seed%2]...)
					r := f.roll()
					if r.State != api.Halted || r.Wave != 1 || !strings.Contains(r.Reason, reason) {
						t.Fatalf("it is %s in wave %d: %s\n%+v", r.State, r.Wave, r.Reason, r.Verdict)
					}
					t.Log(r.Ended.Sub(r.Started), r.Reason)
					reached := 0
					for name, victim := range f.victims {
						if victim {
							reached++
						}
						if d := f.Devices.Get(name); d.LastSeen.Equal(time.Now()) && !d.Status.Serves("1") {
							t.Errorf("%s still serves %+v", name, d.Status.Models)
						}
					}
					if reached > leastCanaries+1 { // one may have replaced a canary whose link went down
						t.Errorf("it reached %d devices", reached)
					}
				})
			})
		}
	}
}

func TestAtMostOneHealthyRolloutInAHundredIsHalted(t *testing.T) {
	halted := 0
	var took []time.Duration
	for seed := range uint64(healthySeeds) {
		synctest.Test(t, func(t *testing.T) {
			// A third are on a day that warms quickly enough to push boards onto their fallback variants meanwhile.
			f := newField(t, []int{12, 16, 24, 40}[seed%4], 1000+seed, [][]string{nil, nil, {"warming=24"}}[seed%3]...)
			f.shadows = seed%5 != 0 // without them the soaks are longer, and the weather has more time
			r := f.roll()
			judged := slices.ContainsFunc(r.Verdict.Findings, func(f api.Finding) bool { return f.Unit == " ms" && f.Judged > 0 })
			took = append(took, r.Ended.Sub(r.Started))
			if r.State == api.Halted {
				halted++
				t.Logf("seed %d, wave %d: %s", seed, r.Wave, r.Reason)
			} else if !judged || r.Counts.Serving < r.Counts.Targets*3/4 {
				t.Errorf("seed %d passed without being judged, or without arriving: %+v", seed, r)
			}
		})
	}
	t.Logf("%d of %d halted; the median took %s, and the slowest %s", halted, healthySeeds, stats.Median(took), slices.Max(took))
	if halted > healthySeeds/100 {
		t.Fail()
	}
}

func TestASettingIsGatedLikeARelease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newField(t, 16, 1)
		id := f.start(api.RolloutRequest{Kind: api.KindSetting, Model: protocol.SettingLimit, Version: "90"})
		canaries := 0
		for range time.Hour / reportEvery {
			for name, status := range f.statuses {
				status.Settings = &protocol.SettingsReport{Applied: f.assigned[name].Settings}
				if own := f.samples[name]; status.Settings.Applied != nil { // the higher limit lets them run hot
					own[len(own)-1].TemperatureC, canaries = new(88.0), max(canaries, f.view(id).Counts.Serving)
				}
			}
			f.interval()
		}
		if r := f.view(id); r.State != api.Halted || !strings.Contains(r.Reason, "temperature") || r.Counts.Serving != 0 || canaries != leastCanaries {
			t.Errorf("after reaching %d devices: %+v", canaries, r)
		}
	})
}
