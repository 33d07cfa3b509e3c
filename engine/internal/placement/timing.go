package placement

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"edged/engine/internal/graph"
	"edged/engine/internal/plan"
	"edged/engine/internal/tensor"
)

const (
	// A back end runs until it has had this long, or this many runs. That lets a GPU raise its clocks.
	timingLength = 150 * time.Millisecond
	timingRuns   = 20
	// A GPU that can be far slower than the CPU, as a Raspberry Pi's is, can also take minutes to compile a model.
	// So with a model of many layers it first tries this share of them, which it must prepare within the limit.
	openingShare  = 8
	leastLayers   = 16
	openingLimit  = 10 * time.Second
	hopelessRatio = 3
)

// race returns a runner, with its plan made, for whichever of the CPU and the GPU is faster on these inputs.
func race(source *graph.Graph, guard *plan.Guard, inputs []tensor.Tensor, gpu plan.Accelerator, emulated bool, now func() time.Time) (*plan.Runner, verdict, error) {
	cpu := &plan.Runner{Source: source, Guard: guard}
	onCPU, _, err := timeRuns(cpu, inputs, math.MaxInt64, now)
	if err != nil {
		cpu.Close()
		return nil, verdict{}, err
	}
	because := func(format string, args ...any) verdict {
		return verdict{Reason: fmt.Sprintf("it takes %s on the CPU and ", inMilliseconds(onCPU)) + fmt.Sprintf(format, args...)}
	}

	if start := opening(source); start != nil {
		runner := &plan.Runner{Source: start, Accelerator: gpu, Guard: guard}
		took, prepared, err := timeRuns(runner, inputs, hopelessRatio*onCPU, now)
		runner.Close()
		if err == nil && took > onCPU {
			return cpu, because("%s on the GPU for only its first layers", inMilliseconds(took)), nil
		} else if err == nil && prepared > openingLimit {
			return cpu, because("the GPU took %.0f s to prepare only its first layers", prepared.Seconds()), nil
		}
	}

	runner := &plan.Runner{Source: source, Accelerator: gpu, Guard: guard}
	took, _, err := timeRuns(runner, inputs, hopelessRatio*onCPU, now)
	v := because("%s on the GPU", inMilliseconds(took))
	switch {
	case err != nil:
		v = because("failed on the GPU: %v", err)
		v.basis = gpuFailure
	case emulated: // it runs on the same cores, so only noise could make it win
		v.Reason += ", which is software"
	case took < onCPU:
		cpu.Close()
		runner.MayUseCPU = true
		v.UseGPU = true
		return runner, v, nil
	}
	runner.Close()
	return cpu, v, nil
}

// timeRuns returns the least time of a run, and that of the first, which compiles. It gives up on runs slower than hopeless.
func timeRuns(r *plan.Runner, inputs []tensor.Tensor, hopeless time.Duration, now func() time.Time) (least, first time.Duration, err error) {
	const leastRuns = 3
	run := func() time.Duration {
		start := now()
		_, err = r.Run(inputs)
		return now().Sub(start)
	}
	first = run()
	least = first
	for runs, total := 0, time.Duration(0); err == nil && runs < timingRuns; runs++ {
		if total >= timingLength && (runs >= leastRuns || least > hopeless || least > time.Second) {
			break
		}
		took := run()
		least = min(least, took)
		total += took
	}
	return least, first, err
}

// opening returns the first layers of a model that has many, or else nil.
func opening(source *graph.Graph) *graph.Graph {
	var layers []int
	for i, n := range source.Nodes {
		if slices.Contains([]string{"Conv", "ConvTranspose", "Gemm", "MatMul", "QLinearConv", "QLinearMatMul", "ConvInteger", "MatMulInteger"}, n.Op) {
			layers = append(layers, i)
		}
	}
	if len(layers) < leastLayers {
		return nil
	}
	last := layers[len(layers)/openingShare]
	return &graph.Graph{Inputs: source.Inputs, Nodes: source.Nodes[:last+1], Outputs: source.Nodes[last].Outputs}
}

func inMilliseconds(d time.Duration) string {
	ms := float64(d) / float64(time.Millisecond)
	return strconv.FormatFloat(ms, 'f', max(0, 1-int(math.Floor(math.Log10(max(ms, 1e-3))))), 64) + " ms"
}
