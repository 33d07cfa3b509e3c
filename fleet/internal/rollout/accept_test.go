package rollout

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/gate"
	"edged/internal/protocol"
)

func (w *world) accept(id int64) (int64, error) {
	decision, accepted, err := Accept(w.state, w.fleet, id, w.nextNumber(), w.now)
	if err == nil {
		w.apply(decision)
	}
	return accepted, err
}

// fail has devices give their release up, naming the gate if there is one, and then go back.
func (w *world) fail(failedGate string, indexes ...int) {
	for _, i := range indexes {
		w.reach(protocol.Failed, i)
		w.report(i, func(s *protocol.Status) {
			s.Updates = slices.Clone(s.Updates)
			s.Updates[0].Gate = failedGate
		})
		w.apply(Fail(w.state, w.state.NewFailures(w.fleet.Devices[i])))
		w.reach(protocol.Serving, i)
	}
	w.step()
}

func TestAcceptingAHaltRepeatsThePlanWithoutThatGateAndKeepsEarlierAcceptances(t *testing.T) {
	w := servingWorld(t, 4, 0, 1, 2, 3)
	w.start(release("2", api.Plan{Where: "name=d0|d1|d2", Waves: []string{"1", "2"}, Gates: map[string]string{"errors": "5"}}))
	w.fail(gate.Answers, 0)
	if halted := w.view(2); halted.HaltedBy != gate.Answers || !strings.Contains(halted.HowToAccept(), "'edgectl accept 2'") {
		t.Fatalf("%+v", halted)
	}
	for range 2 {
		if id, err := w.accept(2); id != 3 || err != nil {
			t.Fatalf("it goes on as rollout %d: %v", id, err)
		}
	}
	w.expect(3, "canary 1", "2111")
	if w.fleet.Devices[1].Sent.Releases[0].AnyAnswers || !w.fleet.Devices[0].Sent.Releases[0].AnyAnswers {
		t.Error("only the accepted rollout's devices should take any answers")
	}
	w.serve(0)
	w.wait(time.Minute)
	w.judge(api.Failed)
	if _, err := w.accept(2); err == nil || !strings.Contains(err.Error(), "rollout 3, which has halted too") {
		t.Errorf("accepting the first halt again gives %v", err)
	}
	w.serve(0)
	_, err := w.accept(3)
	w.must(err)
	first, last := w.view(2), w.view(4)
	samePlan := last.Where == first.Where && slices.Equal(last.Waves, first.Waves) && last.Soak == "5m" && last.EndsEarly
	if !samePlan || last.Accepts != 3 || !maps.Equal(last.Gates, map[string]string{"errors": "5", "answers": "off", "latency": "off"}) {
		t.Errorf("%+v went on as %+v", first, last)
	}
}

func TestTheOtherGatesWatchAHaltThatIsAcceptedBeforeTheCanaryHasGoneBack(t *testing.T) {
	w := servingWorld(t, 1, 0)
	w.start(release("2", api.Plan{}))
	w.serve(0)
	w.wait(time.Minute)
	w.judge(api.Failed)
	_, err := w.accept(2)
	w.must(err)
	w.serve(0)
	if r := w.view(3); r.Done || r.SoakEnds.IsZero() {
		t.Errorf("%+v", r)
	}
}

func TestHaltsThatCannotBeAccepted(t *testing.T) {
	for reason, happens := range map[string]func(w *world){
		"has no halt to accept":                      func(*world) {},
		"Mend the release and push it again: d0: no": func(w *world) { w.fail("", 0) },
		"once devices stop refusing it: d0: no": func(w *world) {
			w.reach(protocol.Refused, 0)
			w.step()
		},
		"rollout 3 (m 3) came after": func(w *world) {
			w.fail(gate.Answers, 0)
			w.start(release("3", api.Plan{Where: "name=d1"}))
		},
	} {
		w := servingWorld(t, 2)
		w.start(release("2", api.Plan{}))
		happens(w)
		if _, err := w.accept(2); !errors.Is(err, api.ErrConflict) || !strings.Contains(err.Error(), reason) {
			t.Errorf("got %v, want %q", err, reason)
		}
	}
}

func TestWrongAnswersHaltAnyWaveUnlessTheyAreOneDeviceAmongMany(t *testing.T) {
	unwatched := api.Plan{Waves: []string{everyone}, Soak: "0"}

	w := servingWorld(t, 20, 7)
	w.start(release("2", unwatched))
	w.fail(gate.Answers, 7)
	w.expect(2, "halted 1", strings.Repeat("1", 20))

	w = servingWorld(t, 12, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11)
	w.start(release("2", unwatched))
	w.fail(gate.Answers, 0)
	w.expect(2, "open 1", "122222222222")
	w.fail(gate.Answers, 1)
	w.expect(2, "halted 1", "111111111111")

	for after, state := range map[time.Duration]string{4 * time.Minute: "halted 1", time.Hour: "open 1 done"} {
		w = servingWorld(t, 1, 0)
		w.start(release("2", unwatched))
		w.serve(0)
		w.wait(after)
		w.fail(gate.Answers, 0)
		w.expect(2, state, "1")
	}
}

func TestTheAnswersGateIsOnlyOnOrOff(t *testing.T) {
	for limit, valid := range map[string]bool{"on": true, "OFF": true, "5%": false, "": false} {
		if err := CheckPlan(api.Plan{Gates: map[string]string{"answers": limit}}, false); (err == nil) != valid {
			t.Errorf("%q: %v", limit, err)
		}
	}
}
