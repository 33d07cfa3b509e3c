package selfupdate

import (
	"strings"
	"testing"
	"time"
)

func TestABuildThatFailsASelfTestWhichPassedBeforeGoesBack(t *testing.T) {
	type outcome struct {
		failure    string
		everywhere bool
	}
	passes, onGPU, everywhere := outcome{}, outcome{"off by 9%", false}, outcome{"off by 9%", true}
	for name, c := range map[string]struct {
		before, after outcome
		unrecorded    bool // as by the first release
		kept          bool
	}{
		"right throughout":                 {passes, passes, false, true},
		"wrong everywhere":                 {passes, everywhere, false, false},
		"wrong on the GPU":                 {passes, onGPU, false, false},
		"with a driver that was wrong":     {onGPU, onGPU, false, true},
		"wrong everywhere, past not known": {passes, everywhere, true, false},
		"wrong on the GPU, past not known": {onGPU, onGPU, true, true},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDevice(t)
			d.models = []string{"m"}
			d.FailedSelfTest = func(string) (string, bool) { return c.before.failure, c.before.everywhere }
			d.expect("2.0", 1, errRestarted.Error())
			d.start("2.0")
			if c.unrecorded {
				d.record.Passing = nil
			}
			d.FailedSelfTest = func(string) (string, bool) { return c.after.failure, c.after.everywhere }
			d.live(time.Hour)
			d.Stopped(nil)
			if c.kept {
				d.start("2.0")
				return
			}
			d.start("1.0")
			if err := d.Problem(); err == nil || !strings.Contains(err.Error(), "m served before it, and fails a self-test under it: off by 9%") {
				t.Errorf("got %v", err)
			}
		})
	}
}
