package rollout

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/devices"
	"edged/fleet/internal/gate"
	"edged/fleet/internal/store"
	"edged/internal/protocol"
)

// world is a State, a Fleet and a time, with no coordinator, database or clock.
type world struct {
	t       testing.TB
	state   State
	fleet   Fleet
	now     time.Time
	counter int64
}

// newWorld has devices named d0, d1 and so on, which are online and have long been heard.
func newWorld(t testing.TB, size int) *world {
	w := &world{t: t, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	w.fleet.Reception.Since = w.now.Add(-time.Hour)
	for i := range size {
		name := fmt.Sprint("d", i)
		w.fleet.Devices = append(w.fleet.Devices, Device{Device: &devices.Device{Device: store.Device{ID: name, Name: name}}, Sent: &Delivery{}})
		w.report(i, func(s *protocol.Status) { s.IntervalMs = 10_000 })
	}
	return w
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) nextNumber() int64 {
	w.counter++
	return w.counter
}

// apply carries a decision out.
func (w *world) apply(d Decision) {
	w.state = d.Numbered(w.nextNumber).Next
	if !d.Reassign {
		return
	}
	for i := range w.fleet.Devices {
		w.reassign(i)
	}
}

func (w *world) reassign(i int) {
	d, changed := w.state.Reassign(w.fleet.Devices[i])
	if changed {
		d = d.Renumber(w.nextNumber(), w.now)
	}
	w.fleet.Devices[i] = d
}

func (w *world) step() { w.apply(Step(w.state, w.fleet, w.now)) }

func (w *world) wait(span time.Duration) { w.now = w.now.Add(span) }

func release(version string, plan api.Plan) api.RolloutRequest {
	return api.RolloutRequest{Model: "m", Version: version, Digest: version, Plan: plan}
}

func (w *world) start(request api.RolloutRequest) {
	d, _, err := Start(w.state, w.fleet, request, w.nextNumber(), w.now)
	w.must(err)
	w.apply(d)
}

func (w *world) steer(id int64, how string) {
	d, err := Steer(w.state, w.fleet, id, how, "ann", w.now)
	w.must(err)
	w.apply(d)
}

// resultOf is one finding of the latency gate. An undecided one awaits more requests.
func resultOf(verdict string) gate.Result {
	finding := api.Finding{Gate: gate.Latency, Verdict: verdict, Reason: "it is slower"}
	if verdict == api.Failed {
		return gate.Result{Findings: []api.Finding{finding}, Failure: &finding}
	}
	result := gate.Result{Findings: []api.Finding{finding}, Thin: verdict == api.TooFew}
	if verdict == api.Undecided {
		result.Awaits = []string{"more requests"}
	}
	return result
}

// judge gives each review that is due one finding with this verdict.
func (w *world) judge(verdict string) {
	for _, review := range DueReviews(w.state, w.fleet, w.now) {
		w.apply(Conclude(w.state, w.fleet, review, resultOf(verdict), w.now))
	}
}

// report has a device acknowledge what it was sent, in a report that change may alter.
func (w *world) report(i int, change func(*protocol.Status)) {
	d := w.fleet.Devices[i]
	status := d.Status
	status.Assigned = true
	status.Sequence = d.Sent.Sequence
	change(&status)
	w.fleet.Devices[i].Device = d.WithReport(status, w.now)
	w.reassign(i)
}

// reach has devices report that they have come so far with the release that they were sent.
func (w *world) reach(state string, indexes ...int) {
	for _, i := range indexes {
		w.report(i, func(s *protocol.Status) {
			s.Updates = nil
			for _, r := range w.fleet.Devices[i].Sent.Releases {
				s.Updates = []protocol.Update{{Model: r.Name, Version: r.Version, Rollout: r.Rollout, State: state, Reason: "no good"}}
				if state == protocol.Serving {
					s.Models = []protocol.ModelReport{{Name: r.Name, Version: r.Version, Digest: r.Digest}}
				}
			}
		})
	}
}

// take has devices report so many more requests for the model.
func (w *world) take(requests uint64, indexes ...int) {
	for _, i := range indexes {
		w.report(i, func(s *protocol.Status) {
			s.Models = slices.Clone(s.Models)
			for m := range s.Models {
				s.Models[m].Requests += requests
			}
		})
	}
}

func (w *world) leave(indexes ...int) {
	for _, i := range indexes {
		offline := *w.fleet.Devices[i].Device
		offline.Online = false
		w.fleet.Devices[i].Device = &offline
	}
}

// assigned gives the version that each device should have, or a dash.
func (w *world) assigned() string {
	var versions strings.Builder
	for _, d := range w.fleet.Devices {
		releases := w.state.assignmentFor(d).Releases
		if len(releases) == 0 {
			versions.WriteString("-")
		} else {
			versions.WriteString(releases[0].Version)
		}
	}
	return versions.String()
}

// dumpState writes out all of a State, following its pointers.
func dumpState(s State) string {
	var out strings.Builder
	for _, ro := range s.rollouts {
		plain := *ro
		plain.Verdict = nil
		fmt.Fprintf(&out, "%+v %+v\n", plain, ro.Verdict)
	}
	for _, t := range s.tracks {
		for _, ro := range t.rollouts {
			fmt.Fprint(&out, t.key, slices.Index(s.rollouts, ro), " ")
		}
	}
	return out.String()
}

func dumpFleet(fleet Fleet) string {
	var out strings.Builder
	for _, d := range fleet.Devices {
		fmt.Fprintf(&out, "%+v %+v\n", *d.Device, *d.Sent)
	}
	return out.String()
}

func dumpDecision(d Decision) string {
	return fmt.Sprintf("%s\n%+v %+v %v", dumpState(d.Next), d.Rows, d.Events, d.Reassign)
}
