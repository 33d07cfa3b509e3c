package coordinator

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/rollout"
	"edged/fleet/internal/selector"
	"edged/internal/protocol"
	"edged/ota"
)

// round has every device do as it is told, and returns the versions that they serve.
func (b *bench) round() (versions string) {
	for range 2 {
		for _, name := range b.order {
			b.obey(name)
		}
	}
	for _, name := range b.order {
		if models := b.statuses[name].Models; len(models) > 0 {
			versions += models[0].Digest
		} else {
			versions += "-"
		}
	}
	return versions
}

func (b *bench) steer(id int64, how string) {
	b.t.Helper()
	_, err := b.Coordinator.Steer(id, how, "ann")
	must(b.t, err)
}

func (b *bench) wait(d time.Duration) (versions string) {
	for range d / reportEvery {
		time.Sleep(reportEvery)
		b.round()
		b.Coordinator.judge(b.t.Context())
	}
	return b.round()
}

func inWaves(version string, waves ...string) api.RolloutRequest {
	return api.RolloutRequest{Model: "m", Version: version, Digest: version, Plan: api.Plan{Waves: waves, Soak: "1m"}}
}

func TestWavesSoakPauseSurviveACrashAndRollBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "a", "b", "c", "d", "e", "f")
		first := b.push("1", true)
		b.want("at first", b.round(), "111111")
		if _, err := b.Coordinator.Steer(first, rollout.Rollback, "ann"); !errors.Is(err, api.ErrConflict) {
			t.Errorf("rolling the only release back gave %v", err)
		}
		id := b.start(inWaves("2", "1", "50%"))
		b.want("in the soak", b.wait(50*time.Second), "211111")
		b.want("after it", b.wait(20*time.Second), "222111")
		b.steer(id, rollout.Pause)
		b.restart()
		b.want("paused", b.wait(10*time.Minute), "222111")
		b.steer(id, rollout.Resume)
		b.want("resumed", b.wait(20*time.Second), "222222")
		b.want("the last wave", fmt.Sprint(b.view(id).Done), "false")
		b.wait(time.Minute)
		b.want("after its soak", fmt.Sprint(b.view(id).Done), "true")

		aborted := b.start(inWaves("3", "2"))
		b.round()
		b.steer(aborted, rollout.Abort)
		b.want("aborted", b.wait(10*time.Minute), "332222")
		b.steer(aborted, rollout.Rollback)
		b.want("rolled back", b.round(), "222222")
		b.steer(id, rollout.Rollback)
		b.restart()
		b.want("rolled back again", b.round(), "111111")
		b.want("its reason", b.view(id).Reason, "rolled back by ann")
	})
}

func TestSuccessNeedsTheDigestStillServingAfterTheSoak(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "a", "b")
		b.push("1", true)
		b.round()
		request := inWaves("2", "1")
		request.Gates = map[string]string{"Deadline": " 5m"}
		id := b.start(request)
		b.wait(30 * time.Second)
		b.statuses["a"].Models[0].Digest = "1" // it still claims that the update serves
		for range 60 {
			time.Sleep(reportEvery)
			b.report("a")
			b.want("the other device", b.report("b"), "1")
			b.tick()
			b.Coordinator.judge(t.Context())
		}
		if r := b.view(id); r.State != api.Halted || !strings.Contains(r.Reason, "still do not serve it (a)") {
			t.Errorf("the rollout is %s: %s", r.State, r.Reason)
		}
	})
}

func TestSelectorsFollowLabelsAndHardware(t *testing.T) {
	b := newBench(t, "a", "b", "c", "d")
	label := func(where, site string) {
		_, err := b.Coordinator.Label(t.Context(), api.Labels{Where: where, Labels: map[string]string{" Site": site}})
		must(t, err)
	}
	b.statuses["d"].Board = "Jetson Orin"
	b.push("1", true)
	label("name=a|b", "north")
	b.start(api.RolloutRequest{Model: "m", Version: "2", Digest: "2", Plan: api.Plan{Where: "site=North"}})
	b.round()
	b.start(api.RolloutRequest{Model: "m", Version: "3", Digest: "3", Plan: api.Plan{Where: "board=jetson*"}})
	b.want("each its own", b.round(), "2213")
	label("name=a", "")
	label("name=c", "north")
	b.restart()
	b.want("after moving two", b.round(), "1223")
	for _, d := range b.Fleet.Devices(selector.Selector{}) {
		b.want("what "+d.Name+" waits for", fmt.Sprint(d.Updates), "[]")
	}
}

func TestABuildOfEdgedGoesOnlyToItsArchitecture(t *testing.T) {
	b := newBench(t, "arm", "old", "x86")
	b.statuses["arm"].Agent, b.statuses["x86"].Agent = &protocol.AgentReport{Arch: "arm64"}, &protocol.AgentReport{Arch: "amd64"}
	b.start(api.RolloutRequest{Model: protocol.AgentRelease("arm64"), Version: "7", Digest: "7", AllAtOnce: true})
	b.want("the assignments", b.report("arm")+"/"+b.report("old")+"/"+b.report("x86"), "7//")
}

func TestOnlyRetiringRemovesAModel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "a", "b")
		id := b.start(inWaves("1", "1"))
		b.want("the canary", b.round(), "1-")
		b.steer(id, rollout.Rollback)
		b.want("with nothing to go back to", b.round(), "1-")
		b.want("why", b.view(id).Targets[0].Reason, api.KeptReason)
		b.push("2", true)
		b.round()
		removal := b.start(api.RolloutRequest{Kind: api.KindRemoval, Model: "m"})
		b.want("retired", b.round(), "--")
		b.steer(removal, rollout.Rollback)
		b.want("brought back", b.round(), "22")
	})
}

func TestAnOutageOfTheWholeFleetHaltsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "a", "b", "c", "d")
		b.push("1", true)
		b.round()
		id := b.start(inWaves("2", "1"))
		b.wait(20 * time.Second)
		for range 3600 {
			time.Sleep(time.Second)
			b.tick()
		}
		b.want("during", b.state(id), api.Canary)
		b.want("after", b.wait(3*time.Minute), "2222")
	})
}

func TestPreviewNamesWavesBytesAndWhoCannotFit(t *testing.T) {
	b := newBench(t, "a", "b", "c", "d")
	b.statuses["a"].MemoryTotalBytes = 33 << 20
	b.statuses["c"].DiskTotalBytes, b.statuses["c"].DiskFreeBytes = 1<<30, 100
	b.push("1", true)
	b.obey("b")
	b.report("a")
	b.report("c")
	preview, err := b.Fleet.Preview(api.RolloutRequest{Model: "m", Version: "2", Digest: "2", MemoryBytes: 3 << 20, DiskBytes: 2 << 20}, func(held []ota.Release) int64 { return int64(1000 - 900*len(held)) })
	must(t, err)
	want := []api.Prospect{
		{Device: "b", Online: true, Wave: 1, Bytes: 100},
		{Device: "a", Online: true, Wave: 2, Bytes: 1000, Unfit: "even the lightest variant takes 3.0 MiB, and it has 1.0 MiB of memory for models"},
		{Device: "c", Online: true, Wave: 2, Bytes: 1000, Unfit: "it needs 2.0 MiB of disk, and has 100 B free"},
		{Device: "d", Wave: 2, Bytes: 1000},
	}
	if !slices.Equal(preview.Devices, want) || preview.Bytes != 1100 || len(b.Fleet.Rollouts(0, 10)) != 1 {
		t.Errorf("got %+v", preview)
	}
}
