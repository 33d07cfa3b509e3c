package agent

import (
	"time"

	"edged/agent/governor"
	"edged/client"
	"edged/internal/human"
	"edged/telemetry"
	"edged/telemetry/energy"
)

// observeEnergy shows the ledger what the board drew, and what ran meanwhile.
func observeEnergy(ledger *energy.Ledger, now time.Time, board telemetry.Reading, loads []governor.Load) {
	if board.Watts == nil {
		ledger.Observe(now, "", 0, nil)
		return
	}
	var activities []energy.Activity
	for _, load := range loads {
		for _, v := range load.Variants {
			variant := energy.Variant{Model: load.Name, Name: v.Name}
			activities = append(activities, energy.Activity{Variant: variant, Release: load.Release, Busy: v.Busy})
		}
	}
	ledger.Observe(now, board.PowerSensor, *board.Watts, activities)
}

// describeEnergy fills in a status that already has its models.
func describeEnergy(ledger *energy.Ledger, s *client.Status) {
	s.Board.IdlePowerW = hundredths(ledger.IdleWatts())
	for _, m := range s.Models {
		for i := range m.Ladder {
			rung := &m.Ladder[i]
			cost := ledger.Cost(energy.Variant{Model: m.Name, Name: rung.Name})
			rung.JoulesPerAnswer = human.ThreeDigits(cost.PerAnswerJ)
			rung.JoulesPerToken = human.ThreeDigits(cost.PerTokenJ)
		}
	}
}
