package dashboard

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/archive"
	"edged/fleet/internal/gate"
	"edged/internal/human"
	"edged/internal/protocol"
	"edged/internal/protocol/answers"
)

const (
	maxChartedModels = 4
	maxEvents        = 30
)

type period struct {
	Name   string
	length time.Duration
}

var periods = []period{{"15m", 15 * time.Minute}, {"1h", time.Hour}, {"6h", 6 * time.Hour}, {"24h", 24 * time.Hour}, {"7d", 7 * 24 * time.Hour}, {"30d", 30 * 24 * time.Hour}}

type deviceView struct {
	api.Device
	Periods []period
	Period  string
	Charts  []chart
	Events  []event
	Energy  []energyRow
	Answers []answersRow

	Diagnosis diagnosisView
}

type event struct {
	protocol.Event
	Time time.Time
}

func (d Dashboard) device(req *http.Request) (page, error) {
	device, err := d.Fleet.Device(req.PathValue("id"))
	if err != nil {
		return d.absentDevice(req)
	}
	shown := periods[1]
	if i := slices.IndexFunc(periods, func(p period) bool { return p.Name == req.FormValue("period") }); i >= 0 {
		shown = periods[i]
	} else if time.Since(d.Fleet.Enrolled(device.ID)) < periods[0].length {
		shown = periods[0]
	}
	to := time.Now()
	samples, err := d.Archive.Read(req.Context(), device.ID, to.Add(-shown.length), to)
	if err != nil {
		return page{}, err
	}
	v := deviceView{Device: device, Periods: periods, Period: shown.Name, Events: eventsIn(samples), Energy: energyIn(samples)}
	v.Answers = answersIn(samples)
	v.Charts = deviceCharts(device, samples, chart{from: to.Add(-shown.length), to: to, Marks: switchesIn(samples)})
	v.Diagnosis = d.diagnosis(req, device)
	return page{template: "device", Title: device.Name, Section: "fleet", Data: v}, nil
}

// absentDevice tells a device that was removed from one that never was.
func (d Dashboard) absentDevice(req *http.Request) (page, error) {
	wanted := req.PathValue("id")
	removed, err := d.DB.RemovedDevices(req.Context())
	if err != nil {
		return page{}, err
	}
	for _, device := range removed {
		if device.ID == wanted || strings.EqualFold(device.Name, wanted) {
			return page{template: "error", status: http.StatusGone, Title: device.Name + " was removed", Section: "fleet",
				Data: "It is no longer in this fleet. To bring it back, enrol it with a new token from 'edgectl token'."}, nil
		}
	}
	return page{}, api.Refuse(api.ErrUnknown, "this fleet has no device with the name or ID %.80q", wanted)
}

func eventsIn(samples []protocol.Sample) (events []event) {
	for _, s := range slices.Backward(samples) {
		for _, e := range slices.Backward(s.Events) {
			if events = append(events, event{e, time.UnixMilli(s.TimeMs - e.AgoMs)}); len(events) == maxEvents {
				return events
			}
		}
	}
	return events
}

// switchesIn marks each change of version or variant. A sample lists its variants in the order in which they served.
func switchesIn(samples []protocol.Sample) (marks []mark) {
	serving := map[string]protocol.ModelSample{}
	for i, s := range samples {
		elapsed := map[string]int64{}
		for _, m := range s.Models {
			was, known := serving[m.Name]
			if m.ServingMs == 0 {
				continue
			}
			at := time.UnixMilli(s.TimeMs - s.SpanMs + elapsed[m.Name])
			if was.Version != m.Version && (known || i > 0) {
				marks = append(marks, mark{Time: at, Kind: updateMark, Label: m.Name + " " + m.Version})
			} else if known && was.Variant != m.Variant {
				marks = append(marks, mark{Time: at, Kind: switchMark, Label: m.Variant})
			}
			serving[m.Name], elapsed[m.Name] = m, elapsed[m.Name]+m.ServingMs
		}
	}
	slices.SortStableFunc(marks, func(a, b mark) int { return a.Time.Compare(b.Time) })
	return marks
}

// reading takes one figure from a sample, if the sample has it.
type reading func(protocol.Sample) (float64, bool)

func pointsOf(samples []protocol.Sample, read reading) (points []point) {
	for _, s := range samples {
		if value, found := read(s); found {
			points = append(points, point{time.UnixMilli(s.TimeMs), time.Duration(s.SpanMs) * time.Millisecond, value})
		}
	}
	return points
}

func optional(value *float64) (float64, bool) {
	if value == nil {
		return 0, false
	}
	return *value, true
}

func temperature(s protocol.Sample) (float64, bool) { return optional(s.TemperatureC) }

func latency(model string, q float64) reading {
	return func(s protocol.Sample) (float64, bool) {
		var all protocol.Sketch
		for _, m := range s.Models {
			if m.Name == model {
				all.Merge(m.Latency)
			}
		}
		return all.QuantileMs(q), len(all) > 0
	}
}

func perSecond(of func(protocol.ModelSample) int64) reading {
	return func(s protocol.Sample) (total float64, found bool) {
		for _, m := range s.Models {
			total += float64(of(m))
		}
		return 1000 * total / float64(s.SpanMs), len(s.Models) > 0
	}
}

// runningTimeNote tells a chart's latency from that in the table of models. The legend gives the last point.
func runningTimeNote(points []point) string {
	if len(points) == 0 {
		return ""
	}
	last := points[len(points)-1]
	return fmt.Sprintf("Running time alone, without queueing. The figures are over the %s that ended %s.",
		human.Age(max(last.span.Round(time.Second), time.Second)), human.Ago(last.at))
}

func deviceCharts(device api.Device, samples []protocol.Sample, frame chart) (charts []chart) {
	samples = archive.Thin(samples, frame.to.Sub(frame.from)/chartSteps)
	add := func(title, unit string, leastRange float64, fromZero bool, ref *reference, lines ...series) {
		c := frame
		c.Title, c.Unit, c.leastRange, c.fromZero, c.Reference, c.Series = title, unit, leastRange, fromZero, ref, lines
		charts = append(charts, c.drawn())
	}
	line := func(name, tone string, read reading) series {
		return series{Name: name, Tone: tone, Filled: tone == "first", points: pointsOf(samples, read)}
	}
	var limit *reference
	if device.LimitC != nil {
		limit = &reference{Label: "limit", value: *device.LimitC}
	}
	add("Temperature", " °C", 10, false, limit, line("Temperature", "first", temperature))
	var models []string
	if busiest := gate.Busiest(samples); busiest != "" {
		models = append(models, busiest)
	}
	for _, m := range device.Models {
		if !slices.Contains(models, m.Name) && len(models) < maxChartedModels {
			models = append(models, m.Name)
		}
	}
	for _, model := range models {
		add("Latency of "+model, " ms", 0, true, nil, line("p99", "second", latency(model, 0.99)), line("Median", "first", latency(model, 0.5)))
		charts[len(charts)-1].Note = runningTimeNote(pointsOf(samples, latency(model, 0.99)))
		if findsThings(samples, model) {
			add("Things that "+model+" finds", answers.PerAnswer, 0, true, nil, line("Found", "first", thingsFound(model)))
		}
	}
	add("Memory in use", " MiB", 64, true, nil,
		line("Memory", "first", func(s protocol.Sample) (float64, bool) {
			return float64(s.MemoryUsedBytes >> 20), s.MemoryUsedBytes > 0
		}))
	add("Requests", "/s", 1, true, nil, line("Answered", "first", perSecond(func(m protocol.ModelSample) int64 { return m.Latency.Count() })),
		line("Failed", "bad", perSecond(func(m protocol.ModelSample) int64 { return m.Errors })))
	if device.PowerW != nil {
		add("Power", " W", 1, true, nil, line("Power", "first", func(s protocol.Sample) (float64, bool) { return optional(s.PowerW) }))
	}
	if device.DiskTotalBytes > 0 {
		add("Free disk", " GiB", 1, true, nil,
			line("Free", "first", func(s protocol.Sample) (float64, bool) {
				return float64(s.DiskFreeBytes) / (1 << 30), s.DiskFreeBytes > 0
			}))
	}
	return charts
}
