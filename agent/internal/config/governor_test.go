package config

import (
	"strings"
	"testing"
	"time"
)

func TestTheGovernorsSettings(t *testing.T) {
	usual := Governor{0, true, 20, 0, "auto", 0, Fallback{RemoteTimeout: 10 * time.Second}}
	if c, err := parse(nil); err != nil || c.Governor != usual {
		t.Errorf("got %+v, %v", c.Governor, err)
	}
	c, err := parse([]byte(`thermal = {step_up_every = "1m", pacing = false}
		battery.low_percent = 0
		power.limit_w = 7.5
		engine = {precision = "FP32", gpu_budget_mib = 3}
		fallback = {cache_mib = 2, remote = " https://models.example.com/edge/ ", remote_token_file = "/t", remote_timeout = "1s"}`))
	if want := (Governor{time.Minute, false, 0, 7.5, "fp32", 3 << 20, Fallback{2 << 20, "https://models.example.com/edge", "/t", time.Second}}); err != nil || c.Governor != want {
		t.Errorf("got %+v, %v", c.Governor, err)
	}
	for remote, want := range map[string]string{"http://[::1]:8000": "", "http://localhost": "", "http://hub.example.com": "unencrypted",
		"hub.example.com": "use an address", "https://hub.example.com/?key=1": "use an address", "https://me:hunter2@hub.example.com": "holds a password"} {
		_, err := parse([]byte("fallback.remote = '" + remote + "'"))
		if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("%s: got %v, want %q", remote, err, want)
		}
	}
}
