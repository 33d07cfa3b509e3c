package agent

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"edged/agent/internal/testmodel"
	"edged/client"
)

// awaitProblems waits until the device lists exactly these codes, apart from notes on the machine that runs the test.
func (r *rig) awaitProblems(want string) *client.Status {
	r.t.Helper()
	return r.await("the problems "+want, func(s *client.Status) bool {
		var codes []string
		for _, p := range s.Health {
			if p.Severity != client.SeverityNote {
				codes = append(codes, p.Code)
			}
		}
		return strings.Join(codes, " ") == want
	})
}

func TestEveryPartsProblemsMeetInOneListAndLeaveItWhenMended(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Reload = make(chan os.Signal)
	r.release("version = '1'", doubles, squares)
	r.start()
	r.awaitProblems("")

	broken := testmodel.Release(t, filepath.Join(r.ModelsDir, "broken"), "version = '1'", "not a model")
	testmodel.Write(t, r.ConfigFile, "[thermal]\nlimt_c = 70\n")
	r.setTemperature("90000")
	s := r.awaitProblems("folder config hot fallback")
	for _, p := range s.Health {
		if p.Since.IsZero() || p.Title == "" || p.Text == "" || p.Remedy == "" {
			t.Errorf("%+v is not whole", p)
		}
	}
	if want := []string{s.Health[0].Text, s.Health[1].Text}; !slices.Equal(s.Problems, want) {
		t.Errorf("the older field has %q, want %q", s.Problems, want)
	}

	if err := os.RemoveAll(broken); err != nil {
		t.Fatal(err)
	}
	testmodel.Write(t, r.ConfigFile, "thermal.limit_c = 60\n")
	if s := r.awaitProblems("hot fallback"); len(s.Problems) > 0 {
		t.Errorf("the older field keeps %q", s.Problems)
	}
}

func TestASensorThatStopsAnsweringIsMoreThanANote(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.start()
	if err := os.RemoveAll(r.SysfsRoot); err != nil {
		t.Fatal(err)
	}
	r.awaitProblems("sensor_lost")
	r.setTemperature("40000")
	r.awaitProblems("")
}

func TestAPortThatIsTakenAtTheStartIsAProblemUntilItOpens(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	r := newRig(t)
	reload := make(chan os.Signal)
	r.Reload = reload
	r.ModelsDir = ""
	testmodel.Write(t, r.ConfigFile, "api.listen = '"+taken.Addr().String()+"'\n")
	// Only an enrolled device starts without its port. This one cannot read the rest of its identity.
	testmodel.Write(t, filepath.Join(r.StateDir, "identity/enrolment.json"), "torn")
	r.launch()
	has := func(code string) func(*client.Status) bool {
		return func(s *client.Status) bool {
			return slices.ContainsFunc(s.Health, func(p client.Problem) bool { return p.Code == code })
		}
	}
	reload <- os.Interrupt
	if s := r.await("the identity's problem", has("identity")); s.Ready || !has("port")(s) || has("config")(s) {
		t.Errorf("got %+v", s)
	}

	if err := taken.Close(); err != nil {
		t.Fatal(err)
	}
	reload <- os.Interrupt
	r.await("the port", func(s *client.Status) bool { return !has("port")(s) })
}
