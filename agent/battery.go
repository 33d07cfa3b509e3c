package agent

import (
	"context"
	"time"

	"edged/agent/internal/battery"
	"edged/agent/internal/worker"
	"edged/client"
	"edged/internal/backoff"
)

const batteryPeriod = 2 * time.Second

// spareBattery keeps each model on the back end that costs less energy, while the board is unplugged.
func (d *device) spareBattery(ctx context.Context) {
	var chooser battery.Chooser
	began := time.Now()
	wasOnBattery := false
	for backoff.Sleep(ctx, batteryPeriod) {
		board := d.heat.latest.Load()
		reading := battery.Reading{OnBattery: board.OnBattery && board.Joules != nil}
		if !reading.OnBattery && !wasOnBattery {
			continue
		}
		wasOnBattery = reading.OnBattery
		if reading.OnBattery {
			reading.Joules = *board.Joules
			reading.IdleWatts = d.meter.Energy.IdleWatts()
		}
		for _, m := range d.models.Models() {
			reading.Models = append(reading.Models, d.onBattery(m.Model))
		}
		for _, move := range chooser.Step(board.at.Sub(began), reading) {
			d.models.PreferBackend(move.Model, move.Backend, move.Reason)
		}
	}
}

// onBattery describes a model as the battery's policy needs it.
func (d *device) onBattery(m client.Model) battery.Model {
	usage := d.meter.Energy.Usage(m.Name)
	model := battery.Model{
		Name: m.Name, Release: m.Name + " " + m.Version + " " + m.Digest, Variant: m.Variant, Backend: m.Backend,
		OverBudget: m.LatencyBudgetMs > 0 && m.LatencyP90Ms > m.LatencyBudgetMs,
		Busy:       usage.Busy, Answers: usage.Answers, Work: usage.Size,
	}
	if hasChoice, _ := d.models.BackendChoice(m.Name); hasChoice {
		model.Other = worker.CPU
		if m.Backend == worker.CPU {
			model.Other = worker.Vulkan
		}
	}
	return model
}
