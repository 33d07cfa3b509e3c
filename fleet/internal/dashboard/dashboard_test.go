package dashboard

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"edged/fleet/internal/api"
	"edged/fleet/internal/rollout"
	"edged/internal/protocol"
	"edged/internal/protocol/problem"
)

func want(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

func threeDevices() []api.Device {
	serving := func(version string) protocol.Report {
		return protocol.Report{Models: []protocol.ModelReport{{Name: "m", Version: version, LatencyP99Ms: 12.5}}}
	}
	devices := []api.Device{
		{Name: "porch", ID: "07abcdef12", Online: true, Report: serving("1"), Labels: map[string]string{"site": "North Yard"}},
		{Name: "shed", Online: true, Report: serving("2"), Labels: map[string]string{"site": "south", "door": "north"},
			Health: []problem.Problem{problem.New(problem.Fallback, "m", "it is too warm")}},
		{Name: "gate", Health: []problem.Problem{problem.New(problem.Offline, "", "it has stopped reporting")}},
	}
	devices[0].TemperatureC = new(47.5)
	return devices
}

func names(devices []*api.Device) string {
	var list []string
	for _, d := range devices {
		list = append(list, d.Name)
	}
	return strings.Join(list, " ")
}

func TestASearchFindsWhatTheRowsShow(t *testing.T) {
	for text, found := range map[string]string{
		" ": "porch shed gate", "offline": "gate", "Stepped down": "shed", "too warm": "shed", "healthy": "porch", "online": "porch shed",
		"site: north": "porch", "SITE:north  yard": "porch", "north": "porch shed", "nothing": "gate", "m 2": "shed",
		"47.5 °C": "porch", "12.5 ms": "porch shed", "7": "", "07abcd": "porch", "offline porch": "",
	} {
		devices, _ := Dashboard{}.search(threeDevices(), text)
		want(t, text, names(devices), found)
	}
	for text, explanation := range map[string]string{"memory>lots": "needs a number", "=x": "is not a condition", strings.Repeat("a ", 33): "limited to 32 words"} {
		if devices, mistake := (Dashboard{}).search(threeDevices(), text); devices != nil || !strings.Contains(mistake, explanation) {
			t.Errorf("%q found %q, and said %q", text, names(devices), mistake)
		}
	}
}

func TestTheControlsCountsAndListAgree(t *testing.T) {
	for query, shown := range map[string]string{
		"":                          "[m 1 m 2] All 3, Need attention 2, Offline 1, Stepped down 1: gate shed porch",
		"q=north&sort=name":         "[m 1 m 2] All 2, Need attention 1, Stepped down 1: porch shed",
		"q=north&show=offline":      "[m 1 m 2] All 2, Need attention 1, Offline 0, Stepped down 1: ",
		"release=m+2&show=problems": "[m 1 m 2] All 1, Need attention 1, Stepped down 1: shed",
		"release=m+3&show=later":    "[m 1 m 2 m 3] All 0, Need attention 0, later 0: ",
	} {
		var v fleetView
		var err error
		if v.Query, err = url.ParseQuery(query); err != nil {
			t.Fatal(err)
		}
		devices := threeDevices()
		v.sumUp(devices)
		found, _ := Dashboard{}.search(devices, v.Query.Get("q"))
		v.list(found)
		var chips []string
		for _, c := range v.Chips {
			chips = append(chips, fmt.Sprint(c.Name, " ", c.Count))
		}
		want(t, query, fmt.Sprintf("%v %s: %s", v.Releases, strings.Join(chips, ", "), names(v.Devices)), shown)
	}
}

func TestEachButtonKeepsItsPlace(t *testing.T) {
	earlier := rollout.Undoing{To: []string{"m 1"}}
	for _, c := range []struct {
		rollout api.Rollout
		undoing rollout.Undoing
		buttons string
	}{
		{api.Rollout{State: api.Canary}, earlier, "Pause, (Resume), Abort, Roll back to m 1"},
		{api.Rollout{State: api.Paused}, earlier, "(Pause), Resume, Abort, Roll back to m 1"},
		{api.Rollout{State: api.Canary}, rollout.Undoing{}, "Pause, (Resume), Abort"},
		{api.Rollout{State: api.Open, Done: true}, earlier, "Roll back to m 1"},
		{api.Rollout{State: api.Open, Done: true}, rollout.Undoing{}, ""},
	} {
		var labels []string
		for _, a := range actionsOn(c.rollout, c.undoing) {
			if a.Disabled {
				a.Label = "(" + a.Label + ")"
			}
			labels = append(labels, a.Label)
		}
		want(t, c.rollout.State, strings.Join(labels, ", "), c.buttons)
	}
}

func TestAGateThatJudgedTooFewDevicesNeverReadsPassed(t *testing.T) {
	r := api.Rollout{State: api.Open, Done: true, Plan: api.Plan{Waves: []string{"1", "100%"}, Soak: "5m"}, Unjudged: []string{"latency"},
		Verdict: &api.Verdict{Findings: []api.Finding{{Gate: "latency", Verdict: api.TooFew}}}}
	var out strings.Builder
	if err := templates().ExecuteTemplate(&out, "rollout.html", page{Data: rolloutView{Rollout: r, Steps: stepsOf(r)}}); err != nil {
		t.Fatal(err)
	}
	text := out.String()
	if strings.Contains(text, "Passed") || !strings.Contains(text, `warn">Too few devices`) || !strings.Contains(text, "with figures: latency") {
		t.Errorf("the page is %s", text)
	}
}

func TestAChartNamesTheNewerOfCloseUpdatesWithItsVersion(t *testing.T) {
	start := time.Unix(0, 0)
	c := chart{from: start, to: start.Add(100 * time.Second)}
	add := func(second int, kind, label string) {
		c.Marks = append(c.Marks, mark{Time: start.Add(time.Duration(second) * time.Second), Kind: kind, Label: label})
	}
	add(1, updateMark, "m 1")
	add(30, updateMark, "m 2")
	add(32, updateMark, "a-detector-with-a-long-name 3.0.1")
	for range 2 * maxMarks {
		add(33, switchMark, "small")
	}
	c.layOutMarks()
	var shown []string
	for _, m := range c.Marks {
		if m.Shown != "" {
			shown = append(shown, m.Shown)
		}
	}
	want(t, "the labels", strings.Join(shown, ", "), "m 1, …ith-a-long-name 3.0.1")
}
