package agent

import (
	"fmt"
	"strings"
	"testing"

	"edged/client"
	"edged/internal/protocol"
)

func TestAReportGivesWayToWhatTheDeviceServes(t *testing.T) {
	usual := func() client.Status {
		return client.Status{
			Models: []client.Model{
				{Name: "faces", LatencyP50Ms: 10, LatencyP99Ms: 20, LatencyBudgetMs: 50},
				{Name: "chat", LatencyP50Ms: 900, TokensPerSecond: 30},
				{Name: "unused"},
			},
			Fleet:    &client.Fleet{Updates: []protocol.Update{{State: protocol.Serving}}},
			Governor: client.Governor{Duty: 1},
		}
	}
	for i, c := range []struct {
		change func(*client.Status)
		want   string
	}{
		{func(*client.Status) {}, "<nil>"},
		{func(s *client.Status) { s.Models[0].LatencyP50Ms = 16 }, "<nil>"},
		{func(s *client.Status) { s.Models[1].LatencyP50Ms = 9000 }, "<nil>"},
		{func(s *client.Status) { s.Models[2].LatencyP50Ms = 9000 }, "<nil>"},
		{func(s *client.Status) { s.Board.BatteryPercent = new(5.0) }, "<nil>"},
		{func(s *client.Status) { s.Fleet.Updates[0].State = protocol.Failed }, "<nil>"},
		{func(s *client.Status) { s.Models[0].LatencyP50Ms = 18 }, "slowed"},
		{func(s *client.Status) { s.Models[0].LatencyP99Ms = 51 }, "slowed"},
		{func(s *client.Status) { s.Models[1].TokensPerSecond = 19 }, "slowed"},
		{func(s *client.Status) { s.Models[0].Fallback = true }, "stepped down"},
		{func(s *client.Status) { s.Governor.Duty = 0.9 }, "paced"},
		{func(s *client.Status) { s.Fleet.Updates[0].OnTrial = true }, "on trial"},
		{func(s *client.Status) { s.Fleet.Updates[0].State = protocol.Fetching }, "being installed"},
		{func(s *client.Status) { s.Board = client.Board{OnBattery: true, BatteryPercent: new(20.0)} }, "battery"},
	} {
		now := usual()
		c.change(&now)
		if got := fmt.Sprint(objectionIn(now, usual(), 20)); !strings.Contains(got, c.want) {
			t.Errorf("case %d: got %s, want %s", i, got, c.want)
		}
	}
}
