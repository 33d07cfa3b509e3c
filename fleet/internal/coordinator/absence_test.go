package coordinator

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/selector"
	"edged/internal/protocol"
)

// presence gives each device's name with how it is shown, and the codes of its problems.
func (b *bench) presence() string {
	var words []string
	for _, d := range b.Fleet.Devices(selector.Selector{}) {
		word := d.Name
		if d.Reconnecting {
			word += ":reconnecting"
		}
		for _, alert := range d.Alerts {
			word += ":" + alert.Code
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

// pass lets time go by, in which the named devices keep reporting.
func (b *bench) pass(span time.Duration, reporting ...string) {
	for range span / (5 * time.Second) {
		time.Sleep(5 * time.Second)
		for _, name := range reporting {
			b.report(name)
		}
		b.tick()
	}
}

func TestDevicesAreReconnectingWhileTheControllerIsToBlame(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "a", "b", "dead", "new")
		b.report("dead")
		b.pass(5*time.Minute, "a", "b")
		b.Devices.SaveAll(t.Context())
		b.restart()
		b.want("after a restart", b.presence(), "a:reconnecting b:reconnecting dead:offline new:unseen")
		b.pass(30*time.Second, "a")
		b.want("with one back", b.presence(), "a b:reconnecting dead:offline new:unseen")
		b.pass(30*time.Second, "a")
		b.want("once they have had their time", b.presence(), "a b:offline dead:offline new:unseen")

		b.Devices.SetLinked(false)
		b.pass(5 * time.Minute)
		b.want("without a broker", b.presence(), "a:reconnecting b:offline dead:offline new:unseen")
		b.Devices.SetLinked(true)
		b.pass(time.Minute)
		b.want("a minute after the broker's return", b.presence(), "a:offline b:offline dead:offline new:unseen")
	})
}

func TestAStopInGoodOrderDuringActivationHaltsNothing(t *testing.T) {
	for orderly, want := range map[bool]string{true: api.Canary, false: api.Halted} {
		synctest.Test(t, func(t *testing.T) {
			b := newBench(t, "a", "b", "c", "d")
			b.pass(time.Minute, b.order...)
			id := b.start(api.RolloutRequest{Model: "m", Version: "1", Digest: "1", Plan: api.Plan{Waves: []string{"2"}}})
			for _, name := range []string{"a", "b"} {
				b.want("the assignment of "+name, b.report(name), "1")
				b.statuses[name].Updates = []protocol.Update{{Model: "m", Version: "1", Rollout: id, State: protocol.Activating}}
				b.report(name)
			}
			for _, name := range []string{"a", "b"} {
				if orderly {
					b.Devices.Stopped(name, "first")
				} else {
					b.Devices.Left(name, "first")
				}
			}
			b.pass(10*time.Minute, "c", "d")
			r, err := b.Fleet.Rollout(id)
			must(t, err)
			b.want(fmt.Sprint("with an orderly stop ", orderly, ", and the reason ", r.Reason), r.State, want)
			b.want("the devices", b.presence(), "a:offline b:offline c d")
		})
	}
}
