package rollout

import (
	"testing"

	"edged/fleet/internal/api"
)

func TestOnlyAHaltThatAcceptWouldRepeatIsOffered(t *testing.T) {
	w := servingWorld(t, 4, 0, 1, 2, 3)
	want := func(when string, acceptance Acceptance) {
		t.Helper()
		if got := w.state.Acceptance(2, w.fleet, w.now); got != acceptance {
			t.Errorf("%s: got %+v, want %+v", when, got, acceptance)
		}
	}
	w.start(release("2", api.Plan{Waves: []string{"1"}, Soak: "5m"}))
	want("under way", Acceptance{})
	w.fail("answers", 0)
	want("once it has halted", Acceptance{Possible: true})
	_, err := w.accept(2)
	w.must(err)
	want("once it is accepted", Acceptance{As: 3})
	w.steer(3, Rollback)
	w.start(release("3", api.Plan{}))
	want("once another release has its devices", Acceptance{As: 3})
}
