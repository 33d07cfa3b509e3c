package board

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"edged/client"
	"edged/fleet-sim/modelled"
	"edged/internal/protocol/boardreport"
)

// askEvery is how often a replayed board asks its daemon how busy it has been.
const askEvery = time.Second

// CheckReplay refuses a report that has no model of its board's heat.
func CheckReplay(report *boardreport.Report) error {
	if report.Heat.Model != nil {
		return nil
	}
	return fmt.Errorf("the report has no time constants to replay, since %.200s: make another on a board whose sensor follows its load, with the default --duration", report.Heat.Detail)
}

// imitate gives the board the name, memory, throttle point and heat of the one in a report that CheckReplay took.
func (b *Board) imitate(report *boardreport.Report) error {
	b.replay = newReplay(*report.Heat.Model)
	b.idleC = report.Heat.Model.IdleC
	b.celsius = b.idleC
	b.throttleC = report.Heat.ThrottleC
	return errors.Join(
		b.Become(modelled.Board{Name: report.Board.Name + " (replayed)", MemoryBytes: uint64(report.Board.MemoryBytes)}),
		b.write(zone+"/trip_point_0_temp", millidegrees(b.throttleC)),
		b.write(zone+"/temp", millidegrees(b.celsius)))
}

// replay is the heat that a board's own inference makes, and the sensor that shows it.
type replay struct {
	model boardreport.Thermal
	nodes []float64
	// unseen are the temperatures of the latest ticks, which the sensor has yet to show.
	unseen []float64
}

func newReplay(model boardreport.Thermal) *replay {
	return &replay{model: model, nodes: make([]float64, len(model.Nodes))}
}

// step returns the reading after one more tick of a load from 0 to 1, on a board that would otherwise be at baseC.
func (r *replay) step(baseC, load float64) float64 {
	celsius := baseC
	for i, node := range r.model.Nodes {
		r.nodes[i] += (load*node.RiseC.Value - r.nodes[i]) * (1 - math.Exp(-tick.Seconds()/node.Seconds.Value))
		celsius += r.nodes[i]
	}
	r.unseen = append(r.unseen, celsius)
	if late := int(math.Round(r.model.DelaySeconds / tick.Seconds())); len(r.unseen) > late+1 {
		r.unseen = r.unseen[1:]
	}
	// The report's noise includes that of rounding, which is added again here.
	quantum := max(r.model.QuantumC, 0.001)
	noise := math.Sqrt(max(r.model.NoiseC*r.model.NoiseC-quantum*quantum/12, 0))
	return quantum * math.Round((r.unseen[0]+noise*rand.NormFloat64())/quantum)
}

// followLoad takes the board's load to be the share of time for which its models run.
func (b *Board) followLoad(ctx context.Context) {
	daemon := client.New(b.Socket)
	defer daemon.Close()
	var meter loadMeter
	for ticks := time.Tick(askEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		var models []client.Model
		if status, err := daemon.Status(ctx); err == nil { // a daemon that does not answer runs nothing
			models = status.Models
		}
		b.load.Store(new(meter.share(models, askEvery)))
	}
}

// loadMeter has the count of each variant's requests, as of its latest look.
type loadMeter map[[2]string]uint64

func (m *loadMeter) share(models []client.Model, elapsed time.Duration) float64 {
	counts, seconds := loadMeter{}, 0.0
	for _, model := range models {
		for _, rung := range model.Ladder {
			key := [2]string{model.Digest, rung.Name}
			counts[key] = rung.Requests
			seconds += float64(rung.Requests-min((*m)[key], rung.Requests)) * rung.RunMs / 1000
		}
	}
	*m = counts
	return min(seconds/elapsed.Seconds(), 1)
}
