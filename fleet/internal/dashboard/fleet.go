package dashboard

import (
	"cmp"
	"maps"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"edged/client"
	"edged/fleet/internal/api"
	"edged/fleet/internal/selector"
	"edged/internal/protocol"
	"edged/internal/protocol/problem"
	"edged/internal/stats"
)

const (
	rowsPerPage = 50
	maxChoices  = 100
	// A halted rollout stays on the fleet's page for this long.
	haltShown = 7 * 24 * time.Hour
	// The histogram of temperatures.
	coolestC, binC, bins = 30, 2.5, 26
)

type fleetView struct {
	Query                           url.Values
	Notices                         []string
	Total, Online, Troubled, Severe int
	Health                          []segment
	Presence                        []segment
	MedianC, HottestC               *float64
	Histogram                       []bin
	Rollouts                        []api.Rollout
	Moving, Models                  int
	Filters                         []filter
	Boards, Releases                []string
	Mistake                         string // in the search
	Devices                         []*api.Device
	pager
}

type bin struct{ X, Y, Height, Tone string }

type filter struct {
	Code, Name, Tone string
	Count            int
}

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
		v.Notices = append(v.Notices, "The controller cannot reach its broker, so devices will seem to go offline. They keep serving, and keep their telemetry.")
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
	search := strings.ToLower(strings.TrimSpace(v.Query.Get("q")))
	if strings.Contains(search, "=") {
		where, err := selector.Parse(search)
		devices = d.Fleet.Devices(where)
		search = ""
		if err != nil {
			devices = nil
			v.Mistake = err.Error()
		}
	}
	wanted, rows := v.wanted(strings.Fields(search)), []*api.Device(nil)
	for i := range devices {
		if wanted(&devices[i]) {
			rows = append(rows, &devices[i])
		}
	}
	order := orderBy(v.Query.Get("sort"))
	slices.SortStableFunc(rows, func(a, b *api.Device) int { return cmp.Compare(order(a), order(b)) })
	v.Devices, v.pager = paginate(rows, v.Query)
	return page{template: "fleet", Title: "Fleet", Section: "fleet", Data: v}, nil
}

func (v *fleetView) sumUp(devices []api.Device) {
	boards, releases, models := map[string]bool{}, map[string]bool{}, map[string]bool{}
	var temperatures []float64
	for i := range devices {
		d := &devices[i]
		if boards[d.Board] = true; d.Online {
			if v.Online++; d.TemperatureC != nil {
				temperatures = append(temperatures, *d.TemperatureC)
			}
		}
		for _, m := range d.Models {
			releases[m.Name+" "+m.Version], models[m.Name] = true, true
		}
	}
	v.countProblems(devices)
	delete(boards, "")
	v.Boards, v.Releases, v.Models = choices(boards), choices(releases), len(models)
	v.Presence = stack(segment{Label: "Online", Tone: "good", Count: v.Online}, segment{Label: "Offline", Tone: "idle", Count: v.Total - v.Online})
	v.Health = stack(segment{Label: "Urgent", Tone: "bad", Count: v.Severe}, segment{Label: "Degraded", Tone: "warn", Count: v.Troubled - v.Severe},
		segment{Label: "Healthy", Tone: "idle", Count: v.Total - v.Troubled})
	if len(temperatures) > 0 {
		slices.Sort(temperatures)
		v.MedianC = new(stats.Median(temperatures))
		v.HottestC = new(slices.Max(temperatures))
		v.Histogram = histogram(temperatures)
	}
}

// countProblems counts the devices that need attention, and those with each kind of problem.
func (v *fleetView) countProblems(devices []api.Device) {
	counts := map[string]int{}
	for i := range devices {
		troubles := problem.WithoutNotes(devices[i].Health)
		if len(troubles) == 0 {
			continue
		}
		v.Troubled++
		if troubles[0].Severity == client.SeverityError {
			v.Severe++
		}
		for _, p := range slices.CompactFunc(troubles, func(a, b problem.Problem) bool { return a.Code == b.Code }) {
			counts[p.Code]++
		}
	}
	for _, kind := range problem.Table {
		if counts[kind.Code] > 0 {
			v.Filters = append(v.Filters, filter{kind.Code, kind.Title, severityTones[kind.Severity], counts[kind.Code]})
		}
	}
}

// shows reports whether a device is among those that a chip chooses.
func shows(chip string, d *api.Device) bool {
	switch chip {
	case "":
		return true
	case "problems":
		return len(problem.WithoutNotes(d.Health)) > 0
	}
	return slices.ContainsFunc(d.Health, func(p problem.Problem) bool { return p.Code == chip })
}

// gravity is lowest for the device with the gravest problem.
func gravity(d *api.Device) float64 {
	if len(d.Health) == 0 || d.Health[0].Severity == client.SeverityNote {
		return math.Inf(1)
	}
	return float64(problem.Rank(d.Health[0].Code))
}

func choices(set map[string]bool) []string {
	return slices.Sorted(maps.Keys(set))[:min(len(set), maxChoices)]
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

func (v *fleetView) wanted(words []string) func(*api.Device) bool {
	show, board, release := v.Query.Get("show"), v.Query.Get("board"), v.Query.Get("release")
	return func(d *api.Device) bool {
		switch {
		case !shows(show, d),
			board != "" && d.Board != board,
			release != "" && !slices.ContainsFunc(d.Models, func(m protocol.ModelReport) bool { return m.Name+" "+m.Version == release }):
			return false
		case len(words) == 0:
			return true
		}
		parts := slices.AppendSeq([]string{d.Name, d.ID, d.Board, d.GPU}, maps.Values(d.Labels))
		for _, m := range d.Models {
			parts = append(parts, m.Name, m.Version, m.Variant)
		}
		text := strings.ToLower(strings.Join(parts, " "))
		return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
	}
}

// orderBy returns a key that rises down the page. Devices come by name, so that breaks ties.
func orderBy(column string) func(*api.Device) float64 {
	return func(d *api.Device) (key float64) {
		switch column {
		case "name":
		case "temperature":
			if key = math.Inf(1); d.TemperatureC != nil {
				key = -*d.TemperatureC
			}
		case "memory":
			key = -float64(d.MemoryUsedBytes) / float64(max(d.MemoryTotalBytes, 1))
		case "latency":
			for _, m := range d.Models {
				key = min(key, -m.LatencyP99Ms)
			}
		default:
			key = gravity(d)
		}
		return key
	}
}
