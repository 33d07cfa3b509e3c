//go:build soak

package vulkan

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"edged/engine/internal/gpu/dispatch"
	"edged/engine/internal/gpu/vk"
	"edged/engine/internal/graph"
)

// compileLimit is the processor time that one pipeline may take, without an emulator.
const compileLimit = 5 * time.Second

var candidatesTime = flag.Duration("candidates", 20*time.Second, "the processor time that each GPU spends on the tuner's candidates")

// gpu is one that a real driver can be made to compile for.
type gpu struct {
	name string
	system
	manifest       string // the start of the driver's file name
	posing         string // the setting that makes it see this GPU
	driver, device string // what the two must then call themselves

	// Nothing runs on these GPUs, so these stand in for what the probe would find.
	realMatrices, slowCompiler bool
	// newerPi5 adds the fp16 and shared memory that a Pi 5 has in newer Mesa than Debian 13 packages.
	newerPi5 bool
}

func intel(name, pciID, device string) gpu {
	return gpu{name: name, system: amd64System("mesa-amd64"), manifest: "intel", posing: "STAND_IN_GPU=" + pciID,
		driver: "Intel open-source Mesa driver", device: device}
}

func radeon(name, family string) gpu {
	return gpu{name: name, system: amd64System("mesa-amd64"), manifest: "radeon", posing: "RADV_FORCE_FAMILY=" + family,
		driver: "radv", device: strings.ToUpper(family)}
}

func raspberryPi(name, board, device string) gpu {
	return gpu{name: name, system: arm64System("mesa-arm64"), manifest: "broadcom", posing: "STAND_IN_GPU=" + board,
		driver: "V3DV Mesa", device: device}
}

func (g gpu) withRealMatrices() gpu {
	g.realMatrices = true
	return g
}

func (g gpu) withSlowCompiler() gpu {
	g.slowCompiler = true
	return g
}

func (g gpu) withNewerMesa() gpu {
	g.folder = "mesa-arm64-backports"
	g.newerPi5 = true
	return g
}

var (
	irisXe = intel("anv-iris-xe", "9a49", "Iris(R) Xe")
	vega   = radeon("radv-vega", "renoir")
	pi5    = raspberryPi("v3dv-pi5", "pi5", "V3D 7.1")

	// The slowest come first.
	gpus = []gpu{
		raspberryPi("v3dv-pi5-2026", "pi5", "V3D 7.1").withNewerMesa(),
		intel("anv-arrow-lake", "7d51", "ARL").withRealMatrices(),
		intel("anv-lunar-lake", "64a0", "LNL").withRealMatrices(),
		pi5,
		raspberryPi("v3dv-pi4", "pi4", "V3D 4.2").withSlowCompiler(),
		radeon("radv-rdna3", "navi31").withRealMatrices(),
		irisXe,
		vega,
	}
)

// target is what a model would be planned for by default.
func (g gpu) target(told greeting) dispatch.Target {
	half := told.PrefersHalf || g.newerPi5
	target := dispatch.Target{Limits: told.Limits, Half: half, CheckRange: half, FixedSizes: !g.slowCompiler}
	if g.realMatrices {
		target.Matrix = told.Offered
	}
	if g.newerPi5 {
		target.SharedBytes = 32 << 10
	}
	return target
}

// soak is what the GPUs' runs share.
type soak struct {
	work   string
	graphs map[string]*graph.Graph

	slowdownLock sync.Mutex
	slowdowns    map[string]float64 // by architecture
}

// TestSoakDrivers gives the reference models' pipelines to Mesa's real compilers. Nothing is run.
func TestSoakDrivers(t *testing.T) {
	s := &soak{work: t.TempDir(), graphs: referenceGraphs(t), slowdowns: map[string]float64{}}
	maps.Copy(s.graphs, kernelGraphs(t))
	chosen := 0
	for _, g := range gpus {
		t.Run(g.name, func(t *testing.T) {
			chosen++
			t.Parallel()
			s.compileEverything(t, g)
		})
	}
	t.Run("anv-can-fail", s.emulatedMatricesFail)
	t.Run("v3dv-can-fail", s.unrolledKernelsFailOnAPi)
	if chosen == 0 {
		t.Error("no GPU was chosen: set DRIVERS to anv, radv, v3dv or a name in CONTRIBUTING.md")
	}
}

func (s *soak) compileEverything(t *testing.T, g gpu) {
	c := startCompiler(t, s.work, g)
	if g.realMatrices && c.Offered == nil {
		t.Fatalf("%s offers no matrices", c.Name)
	}
	needed := newCatalogue(g.target(c.greeting))
	needed.addProbe(c.Offered)
	needed.addGraphs(s.graphs)
	needed.addLanguageModels(t)

	done := tally{slowdown: s.slowdown(t, g.system), shaders: map[string]int{}}
	for _, order := range needed.defaults {
		done.compile(t, c, order)
	}
	done.requireShaders(t, g.realMatrices)
	candidates, start := variedFirst(needed.untried()), done.total
	for _, order := range candidates {
		if done.total-start > *candidatesTime {
			break
		}
		done.compile(t, c, order)
	}
	t.Logf("%s, %s: all %d pipelines, and %d of the tuner's %d candidates, in %.0f s", c.Name, c.DriverVersion,
		len(needed.defaults), done.count-len(needed.defaults), len(candidates), done.total.Seconds())
	t.Logf("the probe's sample took %.3f s, and the slowest %.2f s of the %.0f allowed: %v", c.SampleCompile.Seconds(),
		done.longest.Seconds(), done.slowdown*compileLimit.Seconds(), done.slowest)
}

// variedFirst puts one of each form of each shader first, since there may not be time for all.
func variedFirst(orders []compileOrder) []compileOrder {
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(orders), func(i, j int) { orders[i], orders[j] = orders[j], orders[i] })
	var first, rest []compileOrder
	seen := map[string]bool{}
	for _, order := range orders {
		if form := order.Kernel.Shader + order.Kernel.Form; seen[form] {
			rest = append(rest, order)
		} else {
			seen[form] = true
			first = append(first, order)
		}
	}
	return append(first, rest...)
}

// tally counts one GPU's compiles.
type tally struct {
	slowdown       float64 // of its emulator, or 1
	count          int
	shaders        map[string]int
	total, longest time.Duration
	slowest        compileOrder
}

func (done *tally) compile(t *testing.T, c *compiler, order compileOrder) {
	t.Helper()
	took, fault := c.judge(order, done.slowdown)
	if fault != "" {
		t.Errorf("%v: %s", order, fault)
	}
	done.count++
	done.shaders[order.Kernel.Shader]++
	done.total += took
	if took > done.longest {
		done.longest = took
		done.slowest = order
	}
}

// requireShaders keeps the soak from passing because the models stayed off the GPU.
func (done *tally) requireShaders(t *testing.T, matrices bool) {
	t.Helper()
	wanted := []string{
		"conv_depthwise", "conv_grouped", "elementwise", "matmul", "norm", "pool", "reduce", "resample", "softmax",
		"project_vector", "attend_vector", "remember", "pick",
	}
	if matrices {
		wanted = append(wanted, "conv_matrix", "conv_int8", "project_matrix", "attend_matrix")
	} else {
		wanted = append(wanted, "conv_tiled")
	}
	for _, shader := range wanted {
		if done.shaders[shader] == 0 {
			t.Errorf("no pipeline of %s was compiled, but only of %v", shader, slices.Sorted(maps.Keys(done.shaders)))
		}
	}
}

// judge compiles a pipeline, and says what was wrong, if anything.
func (c *compiler) judge(order compileOrder, slowdown float64) (took time.Duration, fault string) {
	order.Limit = time.Duration(slowdown * float64(compileLimit))
	result := c.compile(order)
	switch {
	case result.Failure != "":
		fault = result.Failure
	case result.Abandoned || result.Took > order.Limit:
		fault = fmt.Sprintf("it takes over %v to compile", compileLimit)
	case c.SharedPerWorkgroup && result.spills < 0:
		fault = "v3dv did not say that it had compiled anything"
	case result.spills > 0:
		fault = fmt.Sprintf("it spills %d registers", result.spills)
	}
	return result.Took, fault
}

// slowdown is how many times longer a compiler takes under emulation. Debian builds v3dv only for Arm, but RADV
// for both architectures, and the two share their front end. So it is measured on RADV, with the same pipelines on each.
func (s *soak) slowdown(t *testing.T, on system) float64 {
	t.Helper()
	if !on.isEmulated() {
		return 1
	}
	s.slowdownLock.Lock()
	defer s.slowdownLock.Unlock()
	if known, ok := s.slowdowns[on.architecture]; ok {
		return known
	}
	vegaOnArm := vega
	vegaOnArm.system = arm64System("mesa-arm64")
	slowdown := s.timeResNet(t, vegaOnArm) / s.timeResNet(t, vega)
	if on.architecture == "amd64" {
		slowdown = 1 / slowdown
	}
	t.Logf("emulating %s makes a compiler %.1f times slower", on.architecture, slowdown)
	s.slowdowns[on.architecture] = slowdown
	return slowdown
}

// timeResNet adds up each pipeline's best of several times, which leaves out an emulator's translating and a busy machine's noise.
func (s *soak) timeResNet(t *testing.T, g gpu) (seconds float64) {
	t.Helper()
	c := startCompiler(t, s.work, g)
	defer c.stop()
	needed := newCatalogue(g.target(c.greeting))
	needed.addGraphs(map[string]*graph.Graph{"resnet18": s.graphs["resnet18"]})
	for _, order := range needed.defaults {
		var times []time.Duration
		for range 4 {
			took, fault := c.judge(order, 100)
			if fault != "" {
				t.Fatalf("%v: %s", order, fault)
			}
			times = append(times, took)
		}
		seconds += slices.Min(times).Seconds()
	}
	return seconds
}

// requireFault compiles a shader's first pipeline for a target that does not suit the GPU.
func (s *soak) requireFault(t *testing.T, c *compiler, on system, target dispatch.Target, shader, want string) {
	t.Helper()
	needed := newCatalogue(target)
	needed.addLanguageModels(t)
	order := needed.defaults[slices.IndexFunc(needed.defaults, func(o compileOrder) bool { return o.Kernel.Shader == shader })]
	if _, fault := c.judge(order, s.slowdown(t, on)); !strings.Contains(fault, want) {
		t.Errorf("%v: got the fault %q, want %q", order, fault, want)
	}
	order.Kernel.Shader = "absent"
	if _, fault := c.judge(order, 1); !strings.Contains(fault, "absent") {
		t.Errorf("a shader that does not exist has the fault %q", fault)
	}
}

func (s *soak) emulatedMatricesFail(t *testing.T) {
	c := startCompiler(t, s.work, irisXe)
	s.requireFault(t, c, irisXe.system, irisXe.withRealMatrices().target(c.greeting), "attend_matrix", "it takes over")
}

func (s *soak) unrolledKernelsFailOnAPi(t *testing.T) {
	c := startCompiler(t, s.work, pi5)
	target := pi5.target(c.greeting)
	target.MaxThreads++ // which hides that it has few registers
	s.requireFault(t, c, pi5.system, target, "project_vector", "it spills")
}

// The newer lavapipe is the one driver at hand that runs emulated matrices. It sums them in fp32, so only their speed gives them away.
func TestSoakTheProbeFindsEmulatedMatrices(t *testing.T) {
	onMatrixDevice(t, func(d *Device) {
		software := d.isSoftware()
		d.properties.DeviceType = vk.PhysicalDeviceTypeIntegratedGpu
		d.cores = 1
		found := d.measure(time.Now().Add(time.Minute))
		t.Logf("%s: %+v", d.Name(), found)
		if refusal := found.againstMatrices(); strings.Contains(refusal, "emulates") != software {
			t.Errorf("against the matrices: %q", refusal)
		}
	})
}
