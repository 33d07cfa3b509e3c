package thermal

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"edged/internal/protocol/boardreport"
)

// reported is the name of a board that is replayed from its owner's report.
const reported = "reported board"

// Replay draws a case on the board that a report describes. warmerC is added to the air that it was measured in.
func Replay(r *boardreport.Report, scenario string, seed uint64, spread, warmerC float64) (*Case, error) {
	fitted := r.Heat.Model
	if fitted == nil {
		return nil, fmt.Errorf("the report has no thermal model, since its heat run ended as %.40q: run 'edged report --json' again on a cool board that has a temperature sensor", r.Heat.Outcome)
	}
	if err := checkScenario(scenario); err != nil {
		return nil, err
	}
	// A report cannot tell the air's part of the idle temperature from the board's own, which a fan would lessen.
	const usualAirC = 25
	airC := min(usualAirC, fitted.IdleC)
	b := board{name: reported, throttleC: cmp.Or(r.Heat.LimitC, r.Heat.ThrottleC), airC: airC + warmerC, idleRise: fitted.IdleC - airC, measured: true}
	b.sensor = sensor{noise: fitted.NoiseC, quantum: fitted.QuantumC, delay: fitted.DelaySeconds}
	b.silent = b.throttleC != r.Heat.ThrottleC
	for i, node := range fitted.Nodes {
		b.parts = append(b.parts, part{rise: node.RiseC.Value, tau: node.Seconds.Value, fanned: i == len(fitted.Nodes)-1})
	}
	if b.throttleC <= 0 {
		return nil, errors.New("the report gives no limit: run 'edged report --json' again")
	}
	return newCase(b, scenario, seed, spread), nil
}

// Rough reports whether the report's heat run was too short to bound every figure of the board.
func Rough(r *boardreport.Report) bool {
	return r.Heat.Model != nil && slices.ContainsFunc(r.Heat.Model.Nodes, func(n boardreport.Node) bool { return n.RiseC.Open || n.Seconds.Open })
}
