package engine

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"edged/engine/internal/cpu"
	"edged/engine/internal/enginetest"
	"edged/engine/internal/graph"
	"edged/engine/internal/plan"
)

func stack(seed uint64, layers int) *enginetest.Model {
	m := enginetest.New(seed)
	x := m.Input(1, 4, 6, 6)
	for range layers {
		x = m.Conv(x, 4, 1, nil)
	}
	return m.Output(x)
}

func TestWithOnlyLavapipeAutoChoosesTheCPUAndRemembers(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("EDGED_CACHE_DIR", dir)
	first := open(t, stack(1, 2).File(t), "auto")
	if name, _ := VulkanDevice(); !strings.Contains(name, "llvmpipe") {
		t.Skipf("the Vulkan device is %s", name)
	}
	if first.Backend() != "cpu" || !strings.HasPrefix(first.Choice(), "it takes") || !strings.Contains(first.Choice(), "ms on the GPU") {
		t.Errorf("it chose %s: %s", first.Backend(), first.Choice())
	}
	if retrained := open(t, stack(2, 2).File(t), "auto"); retrained.Backend() != "cpu" || retrained.Choice() != "as found earlier, "+first.Choice() {
		t.Errorf("with other weights it chose %s: %s", retrained.Backend(), retrained.Choice())
	}
	if other := open(t, stack(1, 3).File(t), "auto"); strings.Contains(other.Choice(), "earlier") {
		t.Errorf("for another model it says: %s", other.Choice())
	}

	files, _ := filepath.Glob(dir + "/auto-*")
	for _, file := range files {
		if err := os.Truncate(file, 90); err != nil {
			t.Fatal(err)
		}
	}
	for _, dir := range []string{dir, "/dev/null/unwritable"} {
		t.Setenv("EDGED_CACHE_DIR", dir)
		if m := open(t, stack(1, 2).File(t), "auto"); m.Backend() != "cpu" || !strings.HasPrefix(m.Choice(), "it takes") {
			t.Errorf("with a useless cache in %s it chose %s: %s", dir, m.Backend(), m.Choice())
		}
	}
}

func TestAModelThatCannotTakeGuessesIsTimedOnItsFirstRequest(t *testing.T) {
	t.Setenv("EDGED_CACHE_DIR", t.TempDir())
	model := enginetest.New(1)
	x := model.Input(1)
	x.Shape = []int{1, -1}
	m := open(t, model.Output(model.Op("Relu", nil, model.Reshape(x, 3, -1))).File(t), "auto")
	if _, err := m.Run([]Tensor{floats([]int{1, 2}, 1, 2)}); !errors.Is(err, ErrInput) || !strings.Contains(m.Choice(), "first request") {
		t.Errorf("got %v, and %q", err, m.Choice())
	}
	if _, err := m.Run([]Tensor{floats([]int{1, 3}, 1, 2, 3)}); err != nil || !strings.HasPrefix(m.Choice(), "it takes") {
		t.Errorf("got %v, and %q", err, m.Choice())
	}
}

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
		m := stack(1, layers)
		runner, v, err := race(&m.Graph, nil, m.Feed, &c.gpu, false, c.gpu.now)
		if err != nil || !strings.Contains(v.Reason, want) || v.UseGPU != c.wins || runner.Accelerated() != c.wins || c.gpu.compiled != c.compiled {
			t.Errorf("got %+v, %v after compiling %d layers; want %q", v, err, c.gpu.compiled, want)
		}
	}
}
