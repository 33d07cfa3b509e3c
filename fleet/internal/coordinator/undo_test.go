package coordinator

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"edged/fleet/internal/api"
	"edged/fleet/internal/rollout"
)

func TestUndoingNamesWhatARollbackGoesBackToAndWhomItReached(t *testing.T) {
	b := newBench(t, "a", "b", "c", "away")
	obey := func() {
		for range 4 {
			for _, name := range []string{"a", "b", "c"} {
				b.obey(name)
			}
		}
	}
	target := func(id int64) string { return strings.Join(b.Fleet.Undoing(id).To, ", ") }
	push := func(version, where string) int64 {
		return b.start(api.RolloutRequest{Model: "m", Version: version, Digest: version, Plan: api.Plan{Where: where, Waves: []string{"1"}, Soak: "0s"}})
	}

	first := push("1", "name=a")
	b.want("a first release under way", target(first), "")
	obey()
	b.want("a first release that is done", target(first), "")
	second := push("2", "name=b|c")
	obey()
	b.want("the first release of other devices", target(second), "")
	third := push("3", "")
	obey()
	b.want("a release that follows two", target(third), "m 1, m 2")
	b.want("a release that has been replaced", target(second), "")
	b.want("a first setting", target(b.start(api.RolloutRequest{Kind: api.KindSetting, Model: "limit_c", Version: "70"})), "the device's own limit_c")

	_, err := b.Coordinator.Steer(third, rollout.Rollback, "vera")
	must(t, err)
	b.want("what the devices are assigned", b.report("a")+b.report("b")+b.report("c"), "122")
	b.want("a release that has been rolled back", target(third), "")
	b.report("away")
	b.want("the devices that it had reached", strings.Join(slices.Sorted(maps.Keys(b.Fleet.Undoing(third).Reached)), " "), "a b c")
	b.want("a removal", target(b.start(api.RolloutRequest{Kind: api.KindRemoval, Model: "m"})), "m 1, m 2")
}
