package devices

import (
	"strings"
	"testing"
	"time"

	"edged/fleet/internal/api"
	"edged/internal/protocol"
	"edged/internal/protocol/problem"
)

var noon = time.Date(2027, time.March, 1, 12, 0, 0, 0, time.UTC)

// hear gives the device a report as it comes over the wire.
func hear(t *testing.T, d *Device, at time.Time, report string) *Device {
	t.Helper()
	var status protocol.Status
	if err := protocol.Decode([]byte(report), &status); err != nil {
		t.Fatal(err)
	}
	status.Bound()
	return d.WithReport(status, at)
}

func wantListed(t *testing.T, entry api.Device, wantHealth, wantAlerts string) {
	t.Helper()
	var health, alerts []string
	for _, p := range entry.Health {
		health = append(health, p.Code+"@"+p.Since.Format("15:04"))
		if p.Text == "" || p.Title == "" || p.Remedy == "" {
			t.Errorf("%+v is not whole", p)
		}
	}
	for _, alert := range entry.Alerts {
		alerts = append(alerts, alert.Code)
	}
	if strings.Join(health, " ") != wantHealth || strings.Join(alerts, " ") != wantAlerts {
		t.Errorf("got %q and the alerts %q, want %q and %q", health, alerts, wantHealth, wantAlerts)
	}
}

func TestADeviceThatKeepsNoListIsJudgedByItsReports(t *testing.T) {
	d := hear(t, &Device{}, noon, `{"v":1,"throttled":true,"models":[{"name":"m","digest":"d"}]}`)
	d = hear(t, d, noon.Add(time.Minute), `{"v":1,"throttled":true,"problem":"no valid signature","temperature_c":81,"limit_c":80,
		"disk_free_bytes":1000,"disk_total_bytes":1000000000,"memory_used_bytes":990,"memory_total_bytes":1000,
		"models":[{"name":"m","digest":"d","variant":"small","fallback":true,"requests":10,"errors":5},{"name":"n","fallback":true}]}`)
	standing := Standing{
		Problem: "no valid signature",
		Updates: []protocol.Update{{Model: "m", Version: "2", State: protocol.Failed, Reason: "it crashes"}, {Model: "n", Reason: api.KeptReason}},
		DateOf:  func(int64) time.Time { return noon.Add(-time.Hour) },
	}
	wantListed(t, d.Describe(standing, d.LastSeen),
		"update@11:00 assignment@12:01 withdrawn@11:00 disk_full@12:01 throttled@12:00 hot@12:01 errors@12:01 fallback@12:01 fallback@12:01 memory@12:01",
		"update assignment withdrawn disk_full throttled hot errors fallback disk memory")

	d.Online = false
	wantListed(t, d.Describe(standing, d.LastSeen), "update@11:00 offline@12:01 withdrawn@11:00", "update offline withdrawn")
}

func TestADevicesOwnListIsDatedByTheControllersClock(t *testing.T) {
	// The device booted in 1970, an hour before this report. It has had its say on the heat, which is too young to show.
	d := hear(t, &Device{}, noon, `{"v":1,"time_ms":3600000,"temperature_c":81,"limit_c":80,"health":[
		{"code":"no_sensor","severity":"error","since":"1970-01-01T00:00:00Z","text":"t"},
		{"code":"from_a_later_release","severity":"error","since":"1970-01-01T00:50:00Z","title":"T","text":"t","remedy":"r"},
		{"code":"assignment","since":"1970-01-01T00:50:00Z","text":"a stale copy"},
		{"code":"update","subject":"m","since":"1970-01-01T00:30:00Z","text":"m 2 failed"}]}`)
	standing := Standing{
		Updates: []protocol.Update{{Model: "m", Version: "2", State: protocol.Failed}},
		DateOf:  func(int64) time.Time { return noon.Add(-time.Hour) },
	}
	wantListed(t, d.Describe(standing, noon), "update@11:30 from_a_later_release@11:50 no_sensor@11:00", "update from_a_later_release")
}

func TestADeviceThatHasNeverReportedHasThatProblemAlone(t *testing.T) {
	d := &Device{}
	d.Enrolled = noon
	wantListed(t, d.Describe(Standing{}, noon), problem.Unseen+"@12:00", problem.Unseen)
}
