package devices

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/store"
	"edged/internal/protocol"
)

// process is one start of edged as the device "a".
type process struct {
	id    string
	began time.Time
}

func startProcess(id any) process { return process{fmt.Sprint(id), time.Now()} }

// status is a report on a new connection.
func (p process) status() protocol.Status {
	return protocol.Status{Session: time.Now().String(), IntervalMs: 10_000, Spool: &protocol.SpoolReport{Run: p.id, UptimeMs: time.Since(p.began).Milliseconds() + 1}}
}

func (b *bench) cloneAlerted() bool {
	d := b.Get("a").Describe(Standing{}, time.Now())
	return slices.ContainsFunc(d.Alerts, func(a api.Alert) bool { return a.Code == "clone" })
}

func TestCopiesOfAnIdentityAreReportedOnceUntilOneIsLeft(t *testing.T) {
	for name, c := range map[string]struct {
		copies        int
		onlyInSamples bool
	}{"two": {2, false}, "a hundred": {100, false}, "two that name their run only in samples": {2, true}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := newBench(t, "a")
				var copies []process
				for i := range c.copies {
					copies = append(copies, startProcess(i))
				}
				for range 5 {
					for _, p := range copies {
						time.Sleep(2 * time.Second / time.Duration(c.copies))
						status := p.status()
						if c.onlyInSamples {
							b.HeardSamples("a", protocol.Batch{Run: p.id, UptimeMs: status.Spool.UptimeMs})
							status.Spool = &protocol.SpoolReport{}
						}
						b.Heard("a", status)
					}
				}
				b.SaveDue(t.Context())
				entries, err := b.store.Entries(t.Context(), store.AuditQuery{Search: "device.cloned", Limit: 10})
				must(t, err)
				if !b.cloneAlerted() || len(entries) != 1 {
					t.Errorf("the alert is %v, and the audit log has %+v", b.cloneAlerted(), entries)
				}
				for range 12 {
					time.Sleep(time.Minute)
					b.Heard("a", copies[0].status())
				}
				if b.cloneAlerted() {
					t.Error("the alert outlasted the copies")
				}
			})
		})
	}
}

func TestRestartsFlakyLinksAndLateMessagesAreNoClone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "a")
		var sent, late []protocol.Status
		hear := func(status protocol.Status) {
			b.Heard("a", status)
			if b.cloneAlerted() {
				t.Fatalf("a false alarm at %+v", status.Spool)
			}
		}
		for start := range 40 {
			p := startProcess(start)
			for i := range 1 + start%7 {
				time.Sleep(time.Duration(1+start%3) * time.Second)
				sent = append(sent, p.status())
				hear(p.status())
				hear(sent[(start*31+i)%len(sent)]) // repeated
				b.HeardSamples("a", protocol.Batch{Run: fmt.Sprint(start - 1)})
				if len(late) > 0 { // the last run's final words
					hear(late[0])
					late = late[1:]
				}
			}
			late = nil
			for range 4 {
				time.Sleep(time.Second)
				late = append(late, p.status())
			}
		}
	})
}
