package coordinator

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"edged/fleet/internal/api"
	"edged/fleet/internal/rollout"
	"edged/internal/protocol"
	"edged/ota"
)

func (b *bench) entitledVersions(name string) string {
	var versions []string
	for _, release := range b.Entitlements.Entitled(name) {
		versions = append(versions, release.Version)
	}
	slices.Sort(versions)
	return strings.Join(slices.Compact(versions), " ")
}

func TestADeviceIsEntitledToWhatItWasEverAssignedOrBundled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "a", "b", "away")
		label := func(site string) {
			_, err := b.Coordinator.Label(t.Context(), api.Labels{Device: "a", Labels: map[string]string{"site": site}})
			must(t, err)
		}
		label("north")
		b.report("a")
		b.report("b")
		b.push("1", true)
		b.obey("a")
		b.obey("b")
		b.start(api.RolloutRequest{Model: "m", Version: "2", Digest: "2", AllAtOnce: true, Plan: api.Plan{Where: "site=north"}})
		b.obey("a")
		withdrawn := b.push("3", true)
		b.obey("a")
		b.obey("b")
		_, err := b.Coordinator.Steer(withdrawn, rollout.Rollback, "ann")
		must(t, err)
		label("south")
		must(t, b.Entitlements.RecordBundle(ota.Release{Name: "m", Version: "4", Digest: "4"}, []string{"b"}))
		must(t, b.Entitlements.RecordBundle(ota.Release{Name: "m", Version: "5", Digest: "5"}, nil))
		b.statuses["b"].Models = []protocol.ModelReport{{Name: "other", Version: "2", Digest: "2"}}
		b.report("b")

		for range 2 {
			b.want("relabelled", b.entitledVersions("a"), "1 2 3 5")
			b.want("claiming another's digest", b.entitledVersions("b"), "1 3 4 5")
			b.want("offline throughout", b.entitledVersions("away"), "1 5")
			b.want("a stranger", b.entitledVersions("nobody"), "")
			b.restart()
		}
	})
}
