package dashboard

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"edged/client"
	"edged/fleet/internal/api"
	"edged/fleet/internal/selector"
	"edged/internal/protocol/problem"
	"edged/internal/stats"
)

const (
	rowsPerPage = 50
	// A halted rollout stays on the fleet's page for this long.
	haltShown = 7 * 24 * time.Hour
	// The histogram of temperatures.
	coolestC, binC, bins = 30, 2.5, 26
)

type fleetView struct {
	Query                       url.Values
	Notices                     []string
	Total, Online, Reconnecting int
	Troubled, Severe            int
	Health                      []segment
	Presence                    []segment
	MedianC, HottestC           *float64
	Histogram                   []bin
	Rollouts                    []api.Rollout
	Moving, Models              int
	Chips                       []chip
	Boards, Releases            []string
	Sort                        string
	Mistake                     string // in the search
	Devices                     []*api.Device
	pager
}

type bin struct{ X, Y, Height, Tone string }

type pager struct{ Matched, First, Last, Previous, Next int }

func paginate[T any](all []T, query url.Values) ([]T, pager) {
	pages := (len(all) + rowsPerPage - 1) / rowsPerPage
	number, _ := strconv.Atoi(query.Get("page")) // nonsense means the first
	number = max(min(number, pages), 1)
	p := pager{Matched: len(all), First: (number-1)*rowsPerPage + 1, Last: min(number*rowsPerPage, len(all)), Previous: number - 1}
	if number < pages {
		p.Next = number + 1
	}
	return all[p.First-1 : p.Last], p
}

func (d Dashboard) fleet(req *http.Request) (page, error) {
	devices := d.Fleet.Devices(selector.Selector{})
	v := fleetView{Query: req.URL.Query(), Notices: d.Warnings(), Total: len(devices)}
	if !d.Fleet.Linked() {
		v.Notices = append(v.Notices, "The controller cannot reach its broker, so it cannot hear its devices. They keep serving, and keep their telemetry.")
	}
	v.sumUp(devices)
	for _, r := range d.Fleet.Current() {
		moving := r.Live() && !r.Done
		if moving {
			v.Moving++
		}
		if moving || r.State == api.Halted && (r.Retrying || time.Since(r.Ended) < haltShown) {
			v.Rollouts = append(v.Rollouts, r)
		}
	}
	var found []*api.Device
	found, v.Mistake = d.search(devices, v.Query.Get("q"))
	v.list(found)
	return page{template: "fleet", Title: "Fleet", Section: "fleet", Data: v}, nil
}

// list applies the menus and the chip to what the search has found.
func (v *fleetView) list(found []*api.Device) {
	show, board, release := v.Query.Get("show"), v.Query.Get("board"), v.Query.Get("release")
	found = slices.DeleteFunc(found, func(d *api.Device) bool {
		return board != "" && d.Board != board || release != "" && !slices.Contains(releasesOf(d), release)
	})
	v.Chips = chipsFor(found, show)
	found = slices.DeleteFunc(found, func(d *api.Device) bool { return !slices.Contains(chipsOf(d), show) })
	v.Sort = sortBy(v.Query.Get("sort"), found)
	v.Devices, v.pager = paginate(found, v.Query)
}

// sumUp is of the whole fleet, whatever the filters.
func (v *fleetView) sumUp(devices []api.Device) {
	boards, releases, models := map[string]bool{}, map[string]bool{}, map[string]bool{}
	var temperatures []float64
	for i := range devices {
		d := &devices[i]
		v.count(d)
		boards[d.Board] = true
		if d.Online && d.TemperatureC != nil {
			temperatures = append(temperatures, *d.TemperatureC)
		}
		for _, release := range releasesOf(d) {
			releases[release] = true
		}
		for _, m := range d.Models {
			models[m.Name] = true
		}
	}
	v.Boards = choices(boards, v.Query.Get("board"))
	v.Releases = choices(releases, v.Query.Get("release"))
	v.Models = len(models)
	v.Presence = stack(segment{Label: "Online", Tone: "good", Count: v.Online}, segment{Label: "Reconnecting", Tone: "busy", Count: v.Reconnecting},
		segment{Label: "Offline", Tone: "idle", Count: v.Total - v.Online - v.Reconnecting})
	v.Health = stack(segment{Label: "Urgent", Tone: "bad", Count: v.Severe}, segment{Label: "Degraded", Tone: "warn", Count: v.Troubled - v.Severe},
		segment{Label: "Healthy", Tone: "idle", Count: v.Total - v.Troubled})
	if len(temperatures) > 0 {
		slices.Sort(temperatures)
		v.MedianC = new(stats.Median(temperatures))
		v.HottestC = new(slices.Max(temperatures))
		v.Histogram = histogram(temperatures)
	}
}

func (v *fleetView) count(d *api.Device) {
	if d.Online {
		v.Online++
	}
	if d.Reconnecting {
		v.Reconnecting++
	}
	troubles := problem.WithoutNotes(d.Health)
	if len(troubles) == 0 {
		return
	}
	v.Troubled++
	if troubles[0].Severity == client.SeverityError {
		v.Severe++
	}
}

func histogram(temperatures []float64) (bars []bin) {
	counts := make([]float64, bins)
	for _, c := range temperatures {
		counts[int(min(max((c-coolestC)/binC, 0), bins-1))]++
	}
	tallest := slices.Max(counts)
	for i, n := range counts {
		tone, height := "calm", max(n, tallest/12)
		if n == 0 {
			tone = "idle"
		}
		bars = append(bars, bin{percent(float64(i), bins), percent(tallest-height, tallest), percent(height, tallest), tone})
	}
	return bars
}
