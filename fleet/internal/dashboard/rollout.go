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
	Query      url.Values
	Steps      []step
	Actions    []action
	Charts     []chart
	Progress   []segment
	AcceptedAs int64
	Rows       []targetRow
	History    []api.Entry
	pager
}

type step struct{ Name, Size, State, Tone string }

// targetRow is a device's part in the rollout, in words.
type targetRow struct {
	api.Target
	Status   badge
	Presence string // unless it is online
}

func (d Dashboard) rollout(req *http.Request) (page, error) {
	id, err := strconv.ParseInt(req.PathValue("id"), 10, 64)
	if err != nil {
		return page{}, api.Refuse(api.ErrUnknown, "there is no rollout %.40q: a rollout's ID is a whole number", req.PathValue("id"))
	}
	r, err := d.Fleet.Rollout(id)
	if err != nil {
		return page{}, err
	}
	undoing := d.Fleet.Undoing(id)
	v := rolloutView{Rollout: r, Query: req.URL.Query(), Steps: stepsOf(r), Actions: actionsOn(r, undoing)}
	if r.HaltedBy != "" {
		acceptance := d.Fleet.Acceptance(id)
		v.AcceptedAs = acceptance.As
		if acceptance.Possible {
			v.Actions = append(v.Actions, accept(r))
		}
	}
	v.Progress = withWentBack(progressOf(r), r.Targets, undoing.Reached)
	rank := func(t api.Target) int {
		return slices.Index([]string{"bad", "warn", "busy", "good", "idle"}, toneOf(t.State))
	}
	slices.SortStableFunc(r.Targets, func(a, b api.Target) int {
		return cmp.Or(rank(a)-rank(b), cmp.Compare(uint(a.Wave-1), uint(b.Wave-1))) // those in no wave go last
	})
	var targets []api.Target
	targets, v.pager = paginate(r.Targets, v.Query)
	for _, t := range targets {
		v.Rows = append(v.Rows, d.targetRow(r, t, undoing.Reached[t.Device]))
	}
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
			s.State, s.Tone = "Done", "good" // not "Passed", since its gates may have had too little to judge
		case i+1 == r.Wave:
			s.State, s.Tone = status.Text, status.Tone
			if status.Text == "Soaking" {
				s.State += soakLeft(r)
			}
		}
		steps = append(steps, s)
	}
	return steps
}

func soakLeft(r api.Rollout) string {
	left := human.Age(time.Until(r.SoakEnds))
	if !r.EndsEarly {
		return ", " + left + " left"
	}
	return fmt.Sprintf(" until it has %s, for up to %s more", cmp.Or(strings.Join(r.Awaits, " and "), "figures"), left)
}

func (d Dashboard) targetRow(r api.Rollout, t api.Target, reached bool) targetRow {
	row := targetRow{Target: t, Status: badge{sentence(t.State), toneOf(t.State)}}
	switch {
	case reached && t.State == protocol.Serving && !t.Kept:
		row.Status = badge{"Going back", "busy"}
	case t.State != api.Waiting || r.Live():
	case reached:
		row.Status.Text = "Went back"
	default:
		row.Status.Text = "Without it"
	}
	if t.Online {
		return row
	}
	if device, err := d.Fleet.Device(t.Device); err == nil { // else it has just been removed
		row.Presence = strings.ToLower(presenceOf(device).Text)
	}
	return row
}

// withWentBack takes the devices that went back out of the bar's last part, which is those without the change.
func withWentBack(progress []segment, targets []api.Target, reached map[string]bool) []segment {
	back := segment{Label: "Went back", Tone: "warn"}
	for _, t := range targets {
		if t.State == api.Waiting && reached[t.Device] {
			back.Count++
		}
	}
	last := len(progress) - 1
	progress[last].Count -= back.Count
	return stack(slices.Insert(progress, last, back)...)
}

// subject is one device's samples.
type subject struct {
	model   string
	samples []protocol.Sample
}

// comparisons draws what the gates compare: each device against its own earlier figures, as a median over each group.
func (d Dashboard) comparisons(ctx context.Context, r api.Rollout) (charts []chart, err error) {
	verdict := r.Verdict
	frame := chart{from: verdict.From, to: verdict.To, Marks: []mark{{Time: verdict.Changed, Kind: updateMark, Label: fmt.Sprint("wave ", verdict.Wave)}}}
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
