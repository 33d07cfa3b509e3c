package placement

import (
	"errors"
	"strings"
	"testing"
	"time"

	"edged/engine/internal/cpu"
	"edged/engine/internal/enginetest"
	"edged/engine/internal/graph"
	"edged/engine/internal/plan"
)

// pretendGPU takes the time that it is told to for each layer. On its clock the CPU takes 20 ms for anything.
type pretendGPU struct {
	compile, run time.Duration
	fault        error
	clock        time.Time
	busy         bool
	compiled     int // layers
}

type pretendProgram struct {
	plan.Program
	gpu    *pretendGPU
	layers int
}

func (g *pretendGPU) now() time.Time {
	if !g.busy {
		g.clock = g.clock.Add(20 * time.Millisecond)
	}
	g.busy = false
	return g.clock
}

func (*pretendGPU) Refuses(*graph.Node) string { return "" }

func (g *pretendGPU) Compile(model *graph.Graph) (plan.Program, error) {
	g.clock, g.compiled = g.clock.Add(g.compile*time.Duration(len(model.Nodes))), g.compiled+len(model.Nodes)
	p, err := cpu.Compile(model)
	return pretendProgram{p, g, len(model.Nodes)}, errors.Join(err, g.fault)
}

func (p pretendProgram) Run() error {
	p.gpu.clock, p.gpu.busy = p.gpu.clock.Add(p.gpu.run*time.Duration(p.layers)), true
	return p.Program.Run()
}

func TestTheFasterBackEndWinsAndASlowGPUIsNotWaitedFor(t *testing.T) {
	const layers, opening = 40, 6
	for want, c := range map[string]struct {
		gpu      pretendGPU
		wins     bool
		compiled int
	}{
		"it takes 20 ms on the CPU and 4.0 ms on the GPU": {pretendGPU{run: 100 * time.Microsecond}, true, opening + layers},
		"and 40 ms on the GPU":                            {pretendGPU{run: time.Millisecond}, false, opening + layers},
		"54 ms on the GPU for only its first layers":      {pretendGPU{run: 9 * time.Millisecond}, false, opening},
		"took 18 s to prepare":                            {pretendGPU{compile: 3 * time.Second}, false, opening},
		"failed on the GPU: no memory":                    {pretendGPU{fault: errors.New("no memory")}, false, opening + layers},
	} {
		m := enginetest.Stack(1, layers)
		watch := newStopwatch(Options{})
		watch.now = c.gpu.now
		runner, v, err := watch.race(&m.Graph, nil, m.Feed, &c.gpu)
		if err != nil || !strings.Contains(v.Reason, want) || v.UseGPU != c.wins || runner.Accelerated() != c.wins || c.gpu.compiled != c.compiled {
			t.Errorf("got %+v, %v after compiling %d layers; want %q", v, err, c.gpu.compiled, want)
		}
	}
}
