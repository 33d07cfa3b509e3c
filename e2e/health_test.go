package e2e

import (
	"encoding/json"
	"html"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// listedProblem spells out the fields that scripts rely on, apart from the product's own types.
type listedProblem struct {
	Code, Subject, Severity, Title, Text, Remedy string
	Since                                        time.Time
}

type listedHealth struct {
	Health []listedProblem
}

// codes leaves out notes, which depend on the machine that runs the test.
func (h listedHealth) codes() string {
	var codes []string
	for _, p := range h.Health {
		if p.Severity != "note" {
			codes = append(codes, p.Code)
		}
	}
	return strings.Join(codes, " ")
}

func (b *board) edged(args ...string) result {
	return run(b.t, filepath.Join(binDir, "edged"), append(args, "--socket", filepath.Join(b.dir, "sock"))...)
}

func (b *board) awaitProblems(codes string) (listed listedHealth) {
	b.t.Helper()
	within(b.t, patience, "the device lists "+codes, func() bool {
		listed = listedHealth{}
		return json.Unmarshal([]byte(b.edged("status", "--json").stdout), &listed) == nil && listed.codes() == codes
	})
	return listed
}

func (c *controller) awaitProblems(device, codes string) (listed listedHealth) {
	c.t.Helper()
	within(c.t, patience, "the controller lists "+codes, func() bool {
		listed = listedHealth{}
		must(c.t, json.Unmarshal([]byte(c.page("/v1/devices/"+device)), &listed))
		return listed.codes() == codes
	})
	return listed
}

func TestTheDeviceAndTheControllerShowOneListOfProblems(t *testing.T) {
	c := newController(t)
	b := newBoard(t, c, "roof")
	c.awaitProblems("roof", "")

	config := filepath.Join(b.dir, "edged.toml")
	goodConfig := read(t, config)
	bundle := filepath.Join(b.state, "import", "<b>junk.edged")
	write(t, config, []byte("[thermal]\nlimt_c = 70\n"))
	write(t, bundle, []byte(strings.Repeat("not a bundle\n", 1000)))
	b.setTemperature(90)
	own := b.awaitProblems("config hot bundle")
	if told := c.awaitProblems("roof", "config hot bundle"); !slices.Equal(own.Health, told.Health) {
		t.Errorf("the device lists\n%+v\nand the controller\n%+v", own.Health, told.Health)
	}
	views := map[string]string{
		"edged status":    b.edged("status").want(0),
		"edged doctor":    b.edged("doctor", "--config", config, "--state-dir", b.state, "--sysfs-root", filepath.Join(b.dir, "sys")).want(1),
		"edgectl devices": c.ctl("devices").want(0),
		"the dashboard":   html.UnescapeString(c.page("/devices/roof")),
	}
	for name, view := range views {
		for _, p := range own.Health {
			if !strings.Contains(view, p.Text) || !strings.Contains(view, p.Remedy) || !strings.Contains(view, p.Code) {
				t.Errorf("%s lacks %+v:\n%s", name, p, view)
			}
		}
	}
	if doctor := views["edged doctor"]; strings.Count(doctor, "[config") != 1 || strings.Count(doctor, "[hot") != 1 {
		t.Errorf("the doctor repeats what it and the daemon both found:\n%s", doctor)
	}
	if page := c.page("/devices/roof"); strings.Contains(page, "<b>junk") {
		t.Errorf("a file's name became markup:\n%s", page)
	}

	t.Log("each end misses the other")
	write(t, config, goodConfig)
	c.awaitProblems("roof", "hot bundle")
	c.stop()
	if !external { // Mosquitto outlives the controller, so the device keeps its link
		b.awaitProblems("link hot bundle")
	}
	b.stop()
	c.serve()
	within(t, patience, "the controller", func() bool { return c.ctl("devices").code == 0 })
	c.awaitProblems("roof", "offline bundle")
}
