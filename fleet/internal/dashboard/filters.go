package dashboard

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"edged/client"
	"edged/fleet/internal/api"
	"edged/internal/protocol"
	"edged/internal/protocol/problem"
)

const maxChoices = 100

// The chips that stand for no one kind of problem.
const (
	showAll          = ""
	showProblems     = "problems"
	showReconnecting = "reconnecting"
)

// chip narrows the list to Count of its devices.
type chip struct {
	Code, Name, Tone string
	Count            int
}

// chipsOf lists the chips that show a device.
func chipsOf(d *api.Device) []string {
	codes := []string{showAll}
	if d.Reconnecting {
		codes = append(codes, showReconnecting)
	}
	for i, p := range problem.WithoutNotes(d.Health) {
		if i == 0 {
			codes = append(codes, showProblems)
		}
		if !slices.Contains(codes, p.Code) {
			codes = append(codes, p.Code)
		}
	}
	return codes
}

// chipsFor counts the devices that the other filters have left. The chosen chip stays, even with none.
func chipsFor(devices []*api.Device, chosen string) []chip {
	counts := map[string]int{}
	for _, d := range devices {
		for _, code := range chipsOf(d) {
			counts[code]++
		}
	}
	all := []chip{{Code: showAll, Name: "All"}, {Code: showProblems, Name: "Need attention"}, {Code: showReconnecting, Name: "Reconnecting", Tone: "busy"}}
	for _, kind := range problem.Table {
		all = append(all, chip{Code: kind.Code, Name: kind.Title, Tone: severityTones[kind.Severity]})
	}
	if !slices.ContainsFunc(all, func(c chip) bool { return c.Code == chosen }) {
		all = append(all, chip{Code: chosen, Name: chosen})
	}
	var shown []chip
	for _, c := range all {
		c.Count = counts[c.Code]
		if c.Count > 0 || slices.Contains([]string{showAll, showProblems, chosen}, c.Code) {
			shown = append(shown, c)
		}
	}
	return shown
}

// releasesOf lists what a device serves, as the page of releases counts it.
func releasesOf(d *api.Device) (releases []string) {
	for _, m := range d.Models {
		releases = append(releases, m.Name+" "+m.Version)
	}
	if d.Agent != nil && d.Agent.Digest != "" {
		releases = append(releases, protocol.AgentRelease(d.Agent.Arch)+" "+d.Agent.Version)
	}
	return releases
}

// choices are those of a menu. The chosen one stays among them after the last device has lost it.
func choices(set map[string]bool, chosen string) []string {
	delete(set, "")
	list := slices.Sorted(maps.Keys(set))[:min(len(set), maxChoices)]
	if chosen != "" && !slices.Contains(list, chosen) {
		list = append(list, chosen)
	}
	return list
}

// orders holds, by column, a key that rises down the page. Devices come by name, so that breaks ties.
var orders = map[string]func(*api.Device) float64{
	"":     gravity,
	"name": func(*api.Device) float64 { return 0 },
	"temperature": func(d *api.Device) float64 {
		if d.TemperatureC == nil {
			return math.Inf(1)
		}
		return -*d.TemperatureC
	},
	"memory": func(d *api.Device) float64 { return -float64(d.MemoryUsedBytes) / float64(max(d.MemoryTotalBytes, 1)) },
	"latency": func(d *api.Device) (key float64) {
		for _, m := range d.Models {
			key = min(key, -m.LatencyP99Ms)
		}
		return key
	},
}

// sortBy returns the column that it went by, which is the status unless it knows the one given.
func sortBy(column string, devices []*api.Device) string {
	if orders[column] == nil {
		column = ""
	}
	order := orders[column]
	slices.SortStableFunc(devices, func(a, b *api.Device) int { return cmp.Compare(order(a), order(b)) })
	return column
}

// gravity is lowest for the device with the gravest problem.
func gravity(d *api.Device) float64 {
	if len(d.Health) == 0 || d.Health[0].Severity == client.SeverityNote {
		return math.Inf(1)
	}
	return float64(problem.Rank(d.Health[0].Code))
}
