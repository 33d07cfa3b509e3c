package main

import (
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"edged/engine"
	"edged/internal/cli"
	"edged/internal/human"
)

type profileResult struct {
	Dispatches []dispatchResult `json:"dispatches"`
	GPUMs      float64          `json:"gpu_ms"`
	FloorMs    float64          `json:"floor_ms"`
	OverheadUs float64          `json:"overhead_us"`
	Stages     int              `json:"stages"`
	ArenaBytes int64            `json:"arena_bytes"`
	LiveBytes  int64            `json:"live_bytes"`
}

type dispatchResult struct {
	Operator          string  `json:"operator"`
	Name              string  `json:"name"`
	Kernel            string  `json:"kernel"`
	Stage             int     `json:"stage"`
	TimeUs            float64 `json:"time_us"`
	MemoryFloorUs     float64 `json:"memory_floor_us"`
	ArithmeticFloorUs float64 `json:"arithmetic_floor_us"`
}

func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

// summarise takes the floor to be each dispatch's larger one, plus the overhead once for each stage.
func summarise(p engine.Profile) *profileResult {
	r := &profileResult{OverheadUs: microseconds(p.Overhead), ArenaBytes: p.ArenaBytes, LiveBytes: p.LiveBytes}
	for i, d := range p.Dispatches {
		r.Dispatches = append(r.Dispatches, dispatchResult{d.Operator, d.Name, d.Kernel, d.Stage,
			microseconds(d.Time), microseconds(d.MemoryFloor), microseconds(d.ArithmeticFloor)})
		r.GPUMs, r.FloorMs = r.GPUMs+milliseconds(d.Time), r.FloorMs+milliseconds(max(d.MemoryFloor, d.ArithmeticFloor))
		if i == 0 || d.Stage != p.Dispatches[i-1].Stage {
			r.Stages, r.FloorMs = r.Stages+1, r.FloorMs+milliseconds(p.Overhead)
		}
	}
	return r
}

func (r *profileResult) print(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "\nSTAGE\tTIME µs\tMEMORY FLOOR\tARITHMETIC FLOOR\tOPERATOR\tKERNEL\tNAME")
	for _, d := range r.Dispatches {
		fmt.Fprintf(w, "%d\t%.1f\t%.1f\t%.1f\t%s\t%s\t%s\n", d.Stage, d.TimeUs, d.MemoryFloorUs, d.ArithmeticFloorUs, cli.Cell(d.Operator), d.Kernel, cli.Cell(d.Name))
	}
	fmt.Fprintf(w, "\n%d dispatches in %d stages take %.3f ms one by one. The floor is %.3f ms, with %.1f µs for each stage.\n",
		len(r.Dispatches), r.Stages, r.GPUMs, r.FloorMs, r.OverheadUs)
	fmt.Fprintf(w, "Working memory is %s, of which at most %s is in use at once.\n", human.Bytes(r.ArenaBytes), human.Bytes(r.LiveBytes))
	return w.Flush()
}
