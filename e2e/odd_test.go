package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	"edged/internal/testenv"
)

// page gets a path of the controller's HTTP port as the operator.
func (c *controller) page(path string) string {
	c.t.Helper()
	_, rest, _ := strings.Cut(string(read(c.t, filepath.Join(c.dir, "fleet.toml"))), "http = '")
	address, _, _ := strings.Cut(rest, "'")
	request, err := http.NewRequestWithContext(c.t.Context(), http.MethodGet, "http://"+address+path, nil)
	must(c.t, err)
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(read(c.t, filepath.Join(c.dir, "operator/api-token")))))
	response, err := http.DefaultClient.Do(request)
	must(c.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		c.t.Fatalf("GET %s: %s, %v: %.200s", path, response.Status, err, body)
	}
	return string(body)
}

func TestADevicesWordsAndFiguresBreakNoListingOrPage(t *testing.T) {
	c := newController(t)
	d := c.mosquitto("odd")
	text, err := json.Marshal("\x1b]0;T\a\u009b31m\r\u202e<script>" + strings.Repeat("x", 3000))
	must(t, err)
	send := func(kind, message string) {
		d.publish(d.id, "edged/up/"+d.id+"/"+kind, strings.ReplaceAll(message, "TEXT", string(text))).want(0)
	}
	send("status", status("40"))
	within(t, patience, "the device online", func() bool { return c.device("odd").Online })
	c.ctl("push", testenv.BareModel(t)).want(0)
	send("samples", `{"v":1,"run":"r","uptime_ms":5,"samples":[{"n":1,"span_ms":-1,"memory_used_bytes":18446744073709551615,
		"events":[{"ago_ms":-9223372036854775808,"kind":TEXT,"text":TEXT}],
		"models":[{"name":TEXT,"version":TEXT,"serving_ms":9,"errors":-1,"latency":[[1280,4294967296],[-5,-1]]}]}]}`)
	send("status", `{"v":1,"session":"s","interval_ms":60000,"temperature_c":-1.7e308,"limit_c":-1.7e308,"board":TEXT,"problem":TEXT,
		"time_ms":-1,"health":[{"code":TEXT,"subject":TEXT,"severity":TEXT,"since":"9999-12-31T23:59:59-23:00","title":TEXT,"text":TEXT,"remedy":TEXT}],
		"updates":[{"model":"small","version":TEXT,"rollout":1,"state":"failed","reason":TEXT,"done_bytes":-5,"total_bytes":1}],
		"models":[{"name":TEXT,"version":TEXT,"latency_p99_ms":1.7e308,"errors":18446744073709551615}`+strings.Repeat(`,{"name":"m"}`, 1000)+`]}`)
	within(t, patience, "the halt", func() bool { return strings.Contains(c.ctl("audit").want(0), "rollout.halted") })
	within(t, patience, "the sample", func() bool { return strings.Contains(c.page("/v1/devices/odd/samples?since=1h"), "31m") })

	shown := map[string]string{}
	for _, command := range []string{"devices", "rollouts", "rollouts 1", "releases", "audit"} {
		shown[command] = c.ctl(strings.Fields(command)...).want(0)
		shown[command+" --json"] = c.ctl(append(strings.Fields(command), "--json")...).want(0)
	}
	for _, path := range []string{"/", "/devices/odd", "/rollouts", "/rollouts/1", "/audit", "/metrics", "/v1/devices", "/v1/devices/odd/samples?since=1h&step=5m"} {
		shown[path] = c.page(path)
	}
	isControl := func(r rune) bool { return r != '\n' && r != '\t' && !unicode.IsGraphic(r) }
	for where, output := range shown {
		markup := strings.HasPrefix(where, "/") && strings.Contains(output, "<script>x")
		if markup || strings.ContainsFunc(output, isControl) || len(output) > 100<<10 || strings.Contains(output, "e+308") {
			t.Errorf("%s shows %d bytes: %.2000q", where, len(output), output)
		}
	}
	if got := c.device("odd"); len(got.Models) != 2 || got.TemperatureC != nil {
		t.Errorf("the device has %d models, and a temperature of %v", len(got.Models), got.TemperatureC)
	}
}
