package main

import (
	"errors"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"edged/client"
)

func warming(second int) *client.Status {
	variant := "large"
	if second >= 20 {
		variant = "small"
	}
	return &client.Status{TemperatureC: new(70 + float64(second)/3), LimitC: new(80.0), Sensor: "cpu-thermal", Reason: "holding the board",
		Board:  client.Board{Name: "Raspberry Pi 5", Throttled: true, PowerW: new(7.25)},
		Health: []client.Problem{{Code: "sensor", Severity: client.SeverityNote, Text: "a note\x1b[2J"}},
		Fleet:  &client.Fleet{Updates: []client.Update{{Model: "faces", Version: "2", State: "fetching", DoneBytes: 1 << 20, TotalBytes: 4 << 20}}},
		Models: []client.Model{{Name: "faces", Version: "1", Variant: variant, Variants: []string{"large", "small"}, Requests: uint64(10 * second),
			Reason: "too hot", TokensPerSecond: 12, Ladder: []client.Rung{{Name: "large"}, {Name: "small", Loaded: true, RunMs: 4, Backend: "cpu", BackendReason: "there is no Vulkan device", HeatC: 2.5, JoulesPerAnswer: 4.2, JoulesPerToken: 0.15}}}},
		Events: []client.Event{{Time: time.Now(), Kind: "worker", Model: "faces", Message: "replacing the worker"}}}
}

func TestTopAndStatusSayWhatServesHowHotAndWhy(t *testing.T) {
	view := &topView{}
	for second := range 28 {
		view.add(time.Unix(int64(second), 0), warming(second))
	}
	var status strings.Builder
	if err := printStatus(&status, warming(27)); err != nil {
		t.Fatal(err)
	}
	both := []string{"Raspberry Pi 5, THROTTLED, 7.2 W", "79.0 °C at cpu-thermal, limit 80 °C", "holding the board", "too hot", "writes 12.0 a second", "takes 4.2 J an answer and 150 mJ a token on small",
		"on cpu: there is no Vulkan device", `a note\x1b[2J`,
		"faces 2 fetching █████░░░░░░░░░░░░░░░ 1.0 MiB of 4.0 MiB", "faces: replacing the worker"}
	for screen, wants := range map[string][]string{
		status.String():                       append(both, "small (2 of 2)"),
		strings.Join(view.draw(80, 30), "\n"): append(both, "> ▁ small", "unloaded", "+2.5 °C", "10.0/s", strings.Repeat("█", 20)+"▁▁▁▁▁▁▁▁", "limit 80 ┈"),
	} {
		for _, want := range wants {
			if !strings.Contains(screen, want) {
				t.Errorf("%q is missing from\n%s", want, screen)
			}
		}
	}

	view.add(time.Unix(30, 0), &client.Status{}) // as from an older daemon with no sensor
	view.add(time.Unix(31, 0), warming(31))
	view.failure = errors.New("cannot reach edged")
	for _, size := range [][2]int{{80, 24}, {40, 12}, {8, 40}, {2, 1}, {500, 200}} {
		lines := view.draw(size[0], size[1])
		for _, line := range lines {
			if len(lines) > size[1] || utf8.RuneCountInString(line) >= size[0] {
				t.Errorf("%v: %d lines, such as %q", size, len(lines), line)
			}
		}
	}
}
