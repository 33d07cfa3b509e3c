package main

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"edged/client"
	"edged/fleet"
	"edged/internal/protocol"
)

func TestTableShowsWhatDevicesSayAsText(t *testing.T) {
	now := time.Now()
	lowDisk := client.Problem{Code: "disk", Severity: client.SeverityWarning, Since: now.Add(-5 * time.Hour), Text: "little is free", Remedy: "free some"}
	var out strings.Builder
	err := printDevices(&out, []fleet.Device{
		{Name: "a", Online: true, Report: protocol.Report{TemperatureC: new(51.24), MemoryUsedBytes: 1 << 30, MemoryTotalBytes: 4 << 30, Models: []protocol.ModelReport{
			{Name: "faces", Version: "1.0", Variant: "rfb", Backend: "cpu", LatencyP99Ms: 12.34}, {Name: "x\t\x1b[2J", Version: "2", Variant: "v", Backend: "cpu"}}}},
		{Name: "b", LastSeen: new(now.Add(-3 * time.Hour)), Updates: []protocol.Update{{Model: "faces", Version: "1.0", State: protocol.Delayed, Reason: "two\nlines"}},
			Health: []client.Problem{lowDisk}},
		{Name: "c", Health: []client.Problem{{Code: "odd\t", Severity: client.SeverityError, Since: now, Text: "\x1b[2J", Remedy: "a\nb"}, lowDisk}},
	}, now)
	const want = `NAME  STATUS      TEMP     MEMORY         MODEL       VERSION  VARIANT  BACKEND  P99
a     online      51.2 °C  1024/4096 MiB  faces       1.0      rfb      cpu      12.3 ms
                                          x\t\x1b[2J  2        v        cpu      -
b     offline 3h  -        -              -           -        -        -        -
c     never seen  -        -              -           -        -        -        -

b: faces 1.0 delayed: two\nlines

NAME  SEVERITY  CODE   FOR  PROBLEM
b     warning   disk   5h   little is free
c     error     odd\t  0s   \x1b[2J
c     warning   disk   5h   little is free

CODE   REMEDY
disk   free some
odd\t  a\nb
`
	if err != nil || out.String() != want {
		t.Errorf("got (%v)\n%s\nwant\n%s", err, out.String(), want)
	}
}

func TestAControllerWithoutAListStillShowsItsAlerts(t *testing.T) {
	var devices []fleet.Device
	err := json.Unmarshal([]byte(`[{"name":"a","alerts":[{"code":"update","severe":true,"text":"m 2 failed: slow"}]}]`), &devices)
	var out strings.Builder
	err = errors.Join(err, printDevices(&out, devices, time.Now()))
	if err != nil || !strings.Contains(out.String(), "a     error     update  -    m 2 failed: slow") {
		t.Errorf("got (%v)\n%s", err, &out)
	}
}
