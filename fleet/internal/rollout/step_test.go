package rollout

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"edged/fleet/internal/api"
	"edged/internal/protocol"
)

// soaking brings the first wave to the start of its soak.
func soaking(w *world) {
	w.reach(protocol.Serving, 0)
	w.step()
}

// vanishing has two canaries in turn go offline during their download.
func vanishing(w *world) {
	w.reach(protocol.Fetching, 0)
	w.leave(0)
	w.step()
	w.reach(protocol.Fetching, 1)
	w.leave(1)
}

func TestStep(t *testing.T) {
	quick := api.Plan{Waves: []string{"1", "50%"}}
	watched := api.Plan{Waves: []string{"1", "50%"}, Soak: "10m"}
	// Each case starts rollout 1 on four devices, lets things happen, and takes one more step.
	for _, c := range []struct {
		name     string
		plan     api.Plan
		happens  func(w *world)
		state    string // of rollout 1, with its wave
		assigned string
		events   string // of the last step
		reason   string
	}{
		{name: "nothing happens", plan: quick, happens: func(*world) {}, state: "canary 1", assigned: "1---"},
		{name: "the canary fetches", plan: quick, happens: func(w *world) { w.reach(protocol.Fetching, 0) }, state: "canary 1", assigned: "1---"},
		{name: "the canary serves", plan: quick, happens: func(w *world) { w.reach(protocol.Serving, 0) }, state: "canary 2", assigned: "11--", events: "advanced"},
		{name: "every wave serves", plan: quick, state: "open 3 done", assigned: "1111", events: "completed", happens: func(w *world) {
			soaking(w)
			w.reach(protocol.Serving, 1)
			w.step()
			w.reach(protocol.Serving, 2, 3)
		}},
		{name: "a new member serves it already, but has not confirmed its assignment", plan: quick, state: "canary 2", assigned: "11--", events: "advanced", happens: func(w *world) {
			w.reach(protocol.Serving, 0)
			for i := 1; i < 4; i++ {
				w.report(i, func(s *protocol.Status) { s.Models = w.fleet.Devices[0].Status.Models })
			}
		}},
		{name: "the canary leaves before it starts", plan: quick, happens: func(w *world) { w.leave(0) }, state: "canary 1", assigned: "-1--"},
		{name: "the canary fails", plan: quick, happens: func(w *world) { w.reach(protocol.Failed, 0) },
			state: "halted 1", assigned: "----", events: "halted", reason: "d0: no good"},
		{name: "the canary refuses", plan: quick, happens: func(w *world) { w.reach(protocol.Refused, 0) },
			state: "halted 1 retrying", assigned: "1---", events: "halted", reason: "d0: no good"},
		{name: "the canary refuses and then serves", plan: quick, state: "canary 2", assigned: "11--", events: "continued advanced", happens: func(w *world) {
			w.reach(protocol.Refused, 0)
			w.step()
			w.reach(protocol.Serving, 0)
		}},
		{name: "a last wave without a soak fails", plan: api.Plan{Waves: []string{"100%"}}, happens: func(w *world) { w.reach(protocol.Failed, 0, 1) },
			state: "open 1", assigned: "1111"},
		{name: "canaries keep vanishing during the download", plan: quick, state: "halted 1", assigned: "----", events: "halted", reason: "while fetching it, 2 times", happens: vanishing},
		{name: "they vanish just after the controller is back", plan: quick, state: "canary 1", assigned: "--1-", happens: func(w *world) {
			w.fleet.Reception.Since = w.now
			vanishing(w)
		}},
		{name: "the deadline passes", plan: quick, happens: func(w *world) { w.wait(6*time.Hour + time.Second) },
			state: "halted 1", assigned: "----", events: "halted", reason: "still do not serve it (d0)"},
		{name: "the deadline passes during a pause", plan: quick, state: "canary 1", assigned: "1---", happens: func(w *world) {
			w.reach(protocol.Activating, 0)
			w.steer(1, Pause)
			w.wait(7 * time.Hour)
			w.steer(1, Resume)
		}},
		{name: "the soak has time left", plan: watched, state: "canary 1", assigned: "1---", happens: func(w *world) {
			soaking(w)
			w.wait(10*time.Minute - time.Second)
			w.judge(api.Passed)
		}},
		{name: "the soak is over, but the gates have not seen its end", plan: watched, state: "canary 1", assigned: "1---", happens: func(w *world) {
			soaking(w)
			w.wait(time.Hour)
		}},
		{name: "the gates pass the whole soak", plan: watched, state: "canary 2", assigned: "11--", happens: func(w *world) {
			soaking(w)
			w.wait(10 * time.Minute)
			w.judge(api.Passed)
		}},
		{name: "a gate fails early", plan: watched, state: "halted 1", assigned: "----", reason: "it is slower", happens: func(w *world) {
			soaking(w)
			w.wait(2 * time.Minute)
			w.judge(api.Failed)
		}},
		{name: "a gate fails a soak that has since begun anew", plan: watched, state: "canary 1", assigned: "1---", happens: func(w *world) {
			soaking(w)
			w.wait(2 * time.Minute)
			stale := DueReviews(w.state, w.fleet, w.now)[0]
			w.reach(protocol.Fetching, 0)
			w.step()
			soaking(w)
			w.apply(Conclude(w.state, w.fleet, stale, resultOf(api.Failed), w.now))
		}},
		{name: "the canary is silent for as long as it may be", plan: watched, state: "canary 1", assigned: "1---", happens: func(w *world) {
			soaking(w)
			w.leave(0)
			w.wait(2 * time.Minute)
		}},
		{name: "the canary is silent for longer", plan: watched, state: "halted 1", assigned: "----", events: "halted", reason: "1 of 1 canaries went silent", happens: func(w *world) {
			soaking(w)
			w.leave(0)
			w.wait(2*time.Minute + time.Second)
		}},
		{name: "the canary was silent while the controller was away", plan: watched, state: "canary 1", assigned: "1---", happens: func(w *world) {
			soaking(w)
			w.leave(0)
			w.wait(time.Hour)
			w.fleet.Reception.Since = w.now.Add(-2 * time.Minute)
		}},
		{name: "it is paused", plan: quick, state: "paused 1", assigned: "1---", happens: func(w *world) {
			w.reach(protocol.Serving, 0)
			w.steer(1, Pause)
		}},
		{name: "a later rollout completes", plan: quick, state: "superseded 1", assigned: "2222", events: "completed", happens: func(w *world) {
			w.start(release("2", api.Plan{Waves: []string{"100%"}}))
			w.reach(protocol.Serving, 0, 1, 2, 3)
		}},
		{name: "a later rollout halts", plan: quick, state: "canary 1", assigned: "1---", events: "halted", happens: func(w *world) {
			w.start(release("2", quick))
			w.reach(protocol.Failed, 0)
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, 4)
			w.start(release("1", c.plan))
			c.happens(w)
			decision := Step(w.state, w.fleet, w.now)
			w.apply(decision)
			var events []string
			for _, e := range decision.Events {
				events = append(events, e.Action)
			}
			ro := w.state.get(1)
			got := fmt.Sprintf("%s, %s, [%s]", summary(ro), w.assigned(), strings.Join(events, " "))
			want := fmt.Sprintf("%s, %s, [%s]", c.state, c.assigned, c.events)
			if got != want || !strings.Contains(ro.Reason, c.reason) {
				t.Errorf("got %s: %q\nwant %s: %q", got, ro.Reason, want, c.reason)
			}
		})
	}
}

func summary(ro *rollout) string {
	text := fmt.Sprint(ro.State, " ", ro.Wave+1)
	if ro.Done {
		text += " done"
	}
	if ro.Retrying {
		text += " retrying"
	}
	return text
}

func TestOnlyStopsKeepsAHaltAndDropsAnotherRolloutsProgress(t *testing.T) {
	w := newWorld(t, 4)
	w.start(release("1", api.Plan{Where: "name=d0|d1"}))
	w.start(release("2", api.Plan{Where: "name=d2|d3"}))
	w.reach(protocol.Serving, 0)
	w.reach(protocol.Failed, 2)
	stops := Step(w.state, w.fleet, w.now).OnlyStops()
	w.apply(stops)
	if w.assigned() != "1---" || len(stops.Events) != 1 || stops.Events[0].Action != "halted" {
		t.Errorf("devices get %s, after %+v", w.assigned(), stops.Events)
	}
}

// BenchmarkStep times a step while a wave soaks, and one that takes in half of the fleet.
func BenchmarkStep(b *testing.B) {
	for _, size := range []int{1000, 10_000} {
		for _, kind := range []struct{ name, soak string }{{"soaking", "10m"}, {"enlisting", "0s"}} {
			b.Run(fmt.Sprint(kind.name, "/", size), func(b *testing.B) {
				w := newWorld(b, size)
				w.start(release("1", api.Plan{Waves: []string{"10%", "60%"}, Soak: kind.soak}))
				for i := range size {
					w.reach(protocol.Serving, i)
				}
				if kind.name == "soaking" {
					w.step()
				}
				for b.Loop() {
					Step(w.state, w.fleet, w.now)
				}
			})
		}
	}
}
