package e2e

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"testing"
)

func TestJoulesReachTheDashboard(t *testing.T) {
	t.Parallel()
	c := newController(t)
	b := newBoard(t, c, "metered")
	c.ctl("push", ladder(t, "1.0.0", nil), "--wait").want(0)
	b.stop()
	for name, content := range map[string]string{"in1_label": "VDD_IN", "in1_input": "5000", "curr1_input": "2000"} {
		write(t, filepath.Join(b.dir, "sys/bus/i2c/drivers/ina3221/1-0040/hwmon/hwmon1", name), []byte(content))
	}
	b.serve()

	row := regexp.MustCompile(`(?s)aria-label="Energy".*>rfb<.*?<td class="figure"[^>]*>[\d.]+ m?J</td>`)
	within(t, patience, "the variant's energy on the device's page", func() bool {
		_, err := b.findFace() // it fails until the daemon is back
		return err == nil && row.MatchString(c.page("/devices/metered"))
	})

	var status struct {
		Models []struct {
			Ladder []struct {
				Joules float64 `json:"joules_per_answer"`
			}
		}
	}
	must(t, json.Unmarshal([]byte(b.edged("status", "--json").want(0)), &status))
	if ladder := status.Models[0].Ladder; ladder[0].Joules <= 0 || ladder[1].Joules != 0 {
		t.Errorf("got %+v", ladder)
	}
}
