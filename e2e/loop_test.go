package e2e

import (
	"syscall"
	"testing"
	"time"
)

func TestPushServeStepDownReportAndRestartAlone(t *testing.T) {
	c := newController(t)
	b := newBoard(t, c, "jetson-1")
	c.ctl("push", ladder(t, "1.0.0", nil), "--wait").want(0)
	if d := c.devices()[0]; d.Name != "jetson-1" || !d.Online || len(d.Models) != 1 || d.Models[0].Version != "1.0.0" || d.Models[0].Variant != "rfb" {
		t.Fatalf("straight after the wait, the controller lists %+v", d)
	}

	load := b.startLoad()
	within(t, patience, "an answer from rfb", load.sees(served{"1.0.0", "rfb"}))
	b.setTemperature(limitC + 5)
	within(t, 5*time.Second, "an answer from slim", load.sees(served{"1.0.0", "slim"}))
	within(t, patience, "a report of the variant, temperature, memory and latency", func() bool {
		d := c.devices()[0]
		return d.TemperatureC != nil && *d.TemperatureC == limitC+5 && d.MemoryUsedBytes > 0 &&
			d.Models[0].Name == "faces" && d.Models[0].Variant == "slim" && d.Models[0].LatencyP99Ms > 0
	})

	c.ctl("push", ladder(t, "1.0.1", nil), "--wait", "--soak", "0").want(0)
	within(t, patience, "an answer from the update", load.sees(served{"1.0.1", "slim"}))
	load.stop()

	b.kill()
	within(t, patience, "the killed device listed as offline", func() bool { return !c.devices()[0].Online })
	c.stop()
	b.setTemperature(45)
	b.serve()
	within(t, patience, "an answer with the controller down", func() bool {
		by, err := b.findFace()
		return err == nil && by == served{"1.0.1", "rfb"}
	})

	c.serve()
	within(t, patience, "the device back online", func() bool { return c.devices()[0].Online })
	must(t, b.Signal(syscall.SIGSTOP))
	within(t, 25*time.Second, "the frozen device listed as offline, sooner than the broker would say so", func() bool { return !c.devices()[0].Online })
	must(t, b.Signal(syscall.SIGCONT))
	within(t, patience, "the thawed device back online", func() bool { return c.devices()[0].Online })
}
