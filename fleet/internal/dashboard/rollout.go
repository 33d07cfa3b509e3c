package dashboard

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/archive"
	"edged/fleet/internal/gate"
	"edged/fleet/internal/rollout"
	"edged/fleet/internal/store"
	"edged/internal/human"
	"edged/internal/protocol"
	"edged/internal/stats"
)

const (
	// The charts follow this many canaries, and as many others, in this many steps.
	maxCharted      = 12
	comparisonSteps = 30
)

type rolloutView struct {
	api.Rollout
	Query   url.Values
	Steps   []step
	Actions []action
	Charts  []chart
	Rows    []api.Target
	History []api.Entry
	pager
}

type step struct{ Name, Size, State, Tone string }

// action is a button. One with a Question asks it first.
type action struct {
	Verb, Label, Question string
	Disabled              bool
}

func (d Dashboard) rollout(req *http.Request) (page, error) {
	id, _ := strconv.ParseInt(req.PathValue("id"), 10, 64) // there is no rollout 0
	r, err := d.Fleet.Rollout(id)
	if err != nil {
		return page{}, err
	}
	v := rolloutView{Rollout: r, Query: req.URL.Query(), Steps: stepsOf(r), Actions: actionsOn(r)}
	rank := func(t api.Target) int {
		return slices.Index([]string{"bad", "warn", "busy", "good", "idle"}, toneOf(t.State))
	}
	slices.SortStableFunc(r.Targets, func(a, b api.Target) int {
		return cmp.Or(rank(a)-rank(b), cmp.Compare(uint(a.Wave-1), uint(b.Wave-1))) // those in no wave go last
	})
	v.Rows, v.pager = paginate(r.Targets, v.Query)
	v.History, err = d.DB.Entries(req.Context(), store.AuditQuery{Subject: fmt.Sprint("rollout ", id), Limit: maxEvents})
	if err == nil && r.Verdict != nil {
		v.Charts, err = d.comparisons(req.Context(), r)
	}
	return page{template: "rollout", Title: fmt.Sprint("Rollout ", id), Section: "rollouts", Data: v}, err
}

func stepsOf(r api.Rollout) (steps []step) {
	for i, size := range r.Waves {
		s := step{Name: fmt.Sprint("Wave ", i+1), Size: size + " of devices", State: "Not begun", Tone: "idle"}
		switch {
		case size == "100%":
			s.Size = "All devices"
		case size == "1":
			s.Size = "1 device"
		case !strings.HasSuffix(size, "%"):
			s.Size = size + " devices"
		}
		switch status := statusOf(r); {
		case r.Done || i+1 < r.Wave:
			s.State, s.Tone = "Passed", "good"
		case i+1 == r.Wave:
			if s.State, s.Tone = status.Text, status.Tone; status.Text == "Soaking" {
				s.State += ", " + human.Age(time.Until(r.SoakEnds)) + " left"
			}
		}
		steps = append(steps, s)
	}
	return steps
}

func actionsOn(r api.Rollout) (actions []action) {
	if r.Live() && !r.Done {
		// Both always show, so that neither ever takes the other's place.
		paused := r.State == api.Paused
		actions = append(actions, action{Verb: rollout.Pause, Label: "Pause", Disabled: paused}, action{Verb: rollout.Resume, Label: "Resume", Disabled: !paused})
	}
	if len(actions) > 0 || r.Retrying {
		actions = append(actions, action{Verb: rollout.Abort, Label: "Abort", Question: "No more devices will get " + r.Title() + ". Those that have it keep it."})
	}
	if len(actions) > 0 || r.State == api.Open || r.State == api.Aborted {
		actions = append(actions, action{Verb: rollout.Rollback, Label: "Roll back", Question: fmt.Sprintf("Every device with %s goes back to what came before. It is on %s now.", r.Title(), count(r.Counts.Serving))})
	}
	return actions
}

// subject is one device's samples.
type subject struct {
	model   string
	samples []protocol.Sample
}

// comparisons draws what the gates compare: each device against its own earlier figures, as a median over each group.
func (d Dashboard) comparisons(ctx context.Context, r api.Rollout) (charts []chart, err error) {
	verdict := r.Verdict
	frame := chart{from: verdict.From, to: verdict.To, Marks: []mark{{Time: verdict.Changed, Kind: "update", Label: fmt.Sprint("wave ", verdict.Wave)}}}
	if !r.SoakEnds.IsZero() && r.Wave == verdict.Wave {
		frame.to = time.Now()
	}
	step := frame.to.Sub(frame.from) / comparisonSteps
	var groups [2][]subject
	for i, ids := range [][]string{verdict.Canaries, verdict.Controls} {
		for _, id := range ids[:min(len(ids), maxCharted)] {
			samples, err := d.Archive.Read(ctx, id, frame.from, frame.to)
			if err != nil {
				return nil, err
			}
			if len(samples) > 0 {
				step = max(step, time.Duration(samples[len(samples)/2].SpanMs)*time.Millisecond*5/4)
			}
			groups[i] = append(groups[i], subject{cmp.Or(verdict.Model, gate.Busiest(samples)), samples})
		}
	}
	for _, group := range groups {
		for i := range group {
			group[i].samples = archive.Thin(group[i].samples, step)
		}
	}
	add := func(title, unit string, leastRange float64, fromZero bool, read func(subject) []point) {
		c := frame
		c.Title, c.Unit, c.leastRange, c.fromZero = title, unit, leastRange, fromZero
		c.Series = []series{{Name: "Others", Tone: "rest", points: medians(groups[1], step, frame, read)}, {Name: "Canaries", Tone: "first", points: medians(groups[0], step, frame, read)}}
		charts = append(charts, c.drawn())
	}
	for _, q := range []struct {
		name  string
		share float64
	}{{"median", 0.5}, {"p99", 0.99}} {
		add("Change in "+q.name+" latency", "%", 40, false, func(s subject) []point {
			return rebased(pointsOf(s.samples, latency(s.model, q.share)), verdict.Changed, func(before, now float64) float64 { return 100 * (now/before - 1) })
		})
	}
	add("Change in temperature", " °C", 8, false, func(s subject) []point {
		return rebased(pointsOf(s.samples, temperature), verdict.Changed, func(before, now float64) float64 { return now - before })
	})
	add("Failed requests", "%", 4, true, func(s subject) []point {
		return pointsOf(s.samples, func(sample protocol.Sample) (float64, bool) {
			f := gate.Sum([]protocol.Sample{sample}, s.model, "")
			return 100 * float64(f.Errors) / float64(max(f.Requests, 1)), f.Requests > 0
		})
	})
	return charts, nil
}

// rebased compares each point with the median of those before the change.
func rebased(points []point, changed time.Time, compare func(before, now float64) float64) []point {
	var earlier []float64
	for _, p := range points {
		if p.at.Before(changed) {
			earlier = append(earlier, p.value)
		}
	}
	if len(earlier) == 0 {
		return nil
	}
	before := stats.Median(earlier)
	for i := range points {
		points[i].value = compare(before, points[i].value)
	}
	return points
}

func medians(group []subject, step time.Duration, frame chart, read func(subject) []point) (points []point) {
	values, stepMs := map[int64][]float64{}, max(step.Milliseconds(), 1)
	for _, s := range group {
		for _, p := range read(s) {
			values[p.at.UnixMilli()/stepMs] = append(values[p.at.UnixMilli()/stepMs], p.value)
		}
	}
	for _, slot := range slices.Sorted(maps.Keys(values)) {
		middle := min(max(slot*stepMs+stepMs/2, frame.from.UnixMilli()), frame.to.UnixMilli())
		points = append(points, point{time.UnixMilli(middle), step, stats.Median(values[slot])})
	}
	return points
}
