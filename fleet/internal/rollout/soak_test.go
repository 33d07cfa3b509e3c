package rollout

import (
	"slices"
	"strings"
	"testing"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/gate"
	"edged/internal/protocol"
)

func everyDevice(w *world) []int {
	indexes := make([]int, len(w.fleet.Devices))
	for i := range indexes {
		indexes[i] = i
	}
	return indexes
}

// servingWorld has release 1 on every device, and traffic on the given ones.
func servingWorld(t *testing.T, size int, busy ...int) *world {
	w := newWorld(t, size)
	w.start(release("1", api.Plan{Waves: []string{everyone}}))
	w.reach(protocol.Serving, everyDevice(w)...)
	w.step()
	w.take(100, busy...)
	return w
}

func (w *world) serve(indexes ...int) {
	w.reach(protocol.Serving, indexes...)
	w.step()
}

func (w *world) view(id int64) api.Rollout {
	view, err := w.state.Describe(id, w.fleet)
	w.must(err)
	return view
}

func (w *world) expect(id int64, state, assigned string) {
	w.t.Helper()
	if got := summary(w.state.get(id)); got != state || w.assigned() != assigned {
		w.t.Fatalf("rollout %d is %q with %s, want %q with %s: %s", id, got, w.assigned(), state, assigned, w.state.get(id).Reason)
	}
}

func TestOneBusyDeviceSoaksUntilTheEvidenceIsEnough(t *testing.T) {
	for name, waves := range map[string][]string{"in waves": nil, "all at once": {everyone}} {
		for _, heardLate := range []bool{false, true} {
			w := servingWorld(t, 1)
			if !heardLate {
				w.take(100, 0)
			}
			w.start(release("2", api.Plan{Waves: waves}))
			w.take(3, 0) // with the report that confirms its assignment
			w.serve(0)
			w.wait(5 * time.Second)
			w.judge(api.Undecided)
			if r := w.view(2); r.Done || r.Soak != "5m" || !r.EndsEarly || !slices.Equal(r.Awaits, []string{"more requests"}) {
				t.Fatalf("%s, heard late %v: %+v", name, heardLate, r)
			}
			w.wait(5 * time.Second)
			w.judge(api.Passed)
			if r := w.view(2); !r.Done || r.Unjudged != nil {
				t.Errorf("%s, heard late %v: %+v", name, heardLate, r)
			}
		}
	}
}

func TestASoakRunsItsLengthIfItWasGivenOrTheEvidenceIsNeverEnough(t *testing.T) {
	for soak, verdict := range map[string]string{"5m": api.Passed, "": api.Undecided} {
		w := servingWorld(t, 1, 0)
		w.start(release("2", api.Plan{Soak: soak}))
		w.serve(0)
		for range 5*60 - 1 {
			w.wait(time.Second)
			w.judge(verdict)
		}
		w.expect(2, "canary 1", "2")
		w.wait(time.Second)
		w.judge(verdict)
		w.expect(2, "open 2 done", "2")
	}
}

func TestExtraLooksAddNoTimesAtWhichAGateMayFailOnOrdinaryEvidence(t *testing.T) {
	w := servingWorld(t, 1, 0)
	w.start(release("2", api.Plan{}))
	w.serve(0)
	var full []time.Duration
	for range 5 * 60 {
		w.wait(time.Second)
		for _, review := range DueReviews(w.state, w.fleet, w.now) {
			if !review.look.Interim {
				full = append(full, review.look.Elapsed/time.Minute)
			}
		}
		w.judge(api.Undecided)
	}
	if !slices.Equal(full, []time.Duration{1, 2, 3, 4, 5}) {
		t.Errorf("the full looks came after %d minutes", full)
	}
}

func TestWavesWithoutTrafficDoNotSoak(t *testing.T) {
	w := servingWorld(t, 3, 2)
	w.fleet.Reception.Since = w.now // a controller that has just started waits for nobody who is there
	w.start(release("2", api.Plan{}))
	w.expect(2, "canary 1", "112")
	w.serve(2)
	w.wait(time.Minute)
	w.judge(api.Passed)
	w.serve(0, 1)
	w.expect(2, "open 2 done", "222")

	w = servingWorld(t, 2, 0, 1)
	w.start(release("2", api.Plan{Soak: "0"}))
	w.serve(0)
	w.serve(1)
	w.expect(2, "open 2 done", "22")
}

func TestAWaveWhoseOnlyDeviceCannotFitTheReleaseDoesNotSoakForEver(t *testing.T) {
	w := servingWorld(t, 2, 0, 1)
	w.report(1, func(s *protocol.Status) { s.MemoryTotalBytes = 1 << 30 })
	request := release("2", api.Plan{})
	request.MemoryBytes = 2 << 30
	w.start(request)
	w.serve(0)
	w.wait(time.Minute)
	w.judge(api.Passed)
	w.reach(protocol.Failed, 1)
	w.step()
	w.expect(2, "open 2 done", "22")
}

func TestADefaultSoakBearsOneRefusalInTheLastWave(t *testing.T) {
	w := servingWorld(t, 3, 0, 1, 2)
	w.start(release("2", api.Plan{Waves: []string{everyone}}))
	w.reach(protocol.Refused, 0)
	w.step()
	w.expect(2, "open 1", "222")
	w.reach(protocol.Refused, 1)
	w.step()
	w.expect(2, "halted 1 retrying", "222")
}

func TestCanariesAreThoseThatCanBeJudged(t *testing.T) {
	w := servingWorld(t, 6, 2, 3, 4, 5)
	w.take(2, 1)
	w.report(2, func(s *protocol.Status) {
		s.Models = slices.Clone(s.Models)
		s.Models[0].Fallback = true
	})
	w.report(3, func(s *protocol.Status) {
		s.TemperatureC = new(73.0)
		s.LimitC = new(75.0)
	})
	w.start(release("2", api.Plan{}))
	if got := names(w.state.get(2).bestCanariesFirst(w.fleet.Devices, w.now)[2:5]); got != "d3, d2, d1" {
		t.Errorf("after the two best come %s", got)
	}
	w.expect(2, "canary 1", "111222")
}

func TestAWaveThatShowedTooLittleIsWidenedWithinBounds(t *testing.T) {
	w := servingWorld(t, 10, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9)
	w.start(release("2", api.Plan{Waves: []string{"1"}}))
	for _, assigned := range []string{"2111111111", "2222111111", "2222222111"} {
		w.expect(2, "canary 1", assigned)
		w.serve(everyDevice(w)[:strings.Count(assigned, "2")]...)
		w.wait(time.Minute)
		w.judge(api.TooFew)
	}
	w.expect(2, "open 2", "2222222222")
	w.serve(7, 8, 9)
	w.wait(time.Minute)
	review := DueReviews(w.state, w.fleet, w.now)[0]
	decision := Conclude(w.state, w.fleet, review, resultOf(api.TooFew), w.now)
	w.apply(decision)
	if r := w.view(2); !slices.Equal(r.Unjudged, []string{gate.Latency}) || !strings.HasSuffix(decision.Events[0].Detail, "too few devices could be judged for latency") {
		t.Errorf("it ends as %+v, with %+v", r, decision.Events)
	}
}

func TestTheBaselineLeavesOutTriesThatWereHalted(t *testing.T) {
	w := servingWorld(t, 1, 0)
	for _, version := range []string{"2", "3"} {
		w.start(release(version, api.Plan{}))
		w.serve(0)
		w.wait(time.Minute)
		w.judge(api.Failed)
		w.serve(0)
	}
	w.start(release("2", api.Plan{}))
	w.serve(0)
	w.wait(time.Minute)
	var samples []protocol.Sample
	for i, version := range []string{"1", "2", "3"} {
		samples = append(samples, protocol.Sample{Models: []protocol.ModelSample{{Name: "m", Version: version, Errors: 1 << i}}})
	}
	if before := DueReviews(w.state, w.fleet, w.now)[0].baseline(samples, "m"); before.Errors != 1 {
		t.Errorf("the baseline is %+v", before)
	}
}
