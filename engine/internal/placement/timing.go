package placement

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"edged/engine/internal/graph"
	"edged/engine/internal/plan"
	"edged/engine/internal/tensor"
)

const (
	// A GPU that can be far slower than the CPU, as a Raspberry Pi's is, can also take minutes to compile a model.
	// So with a model of many layers it first tries this share of them.
	openingShare = 8
	leastLayers  = 16
	// Those must be ready within this part of the limit. They have most of the kinds of kernel, but not all.
	openingTimeShare = 3
)

// race returns a runner, with its plan made, for whichever of the CPU and the GPU is faster on these inputs.
func (w *stopwatch) race(source *graph.Graph, guard *plan.Guard, inputs []tensor.Tensor, gpu plan.Accelerator) (*plan.Runner, verdict, error) {
	timeRunner := func(execute executor, r *plan.Runner, hopeless time.Duration) (least, first time.Duration, _ error) {
		return w.time(execute, func() error {
			_, err := r.Run(inputs)
			return err
		}, hopeless)
	}
	cpu := &plan.Runner{Source: source, Guard: guard}
	if err := cpu.Prepare(nil, inputs); err != nil {
		return nil, verdict{}, err
	}
	w.begin()
	onCPU, _, err := timeRunner(unlimited, cpu, math.MaxInt64)
	if err != nil {
		cpu.Close()
		return nil, verdict{}, err
	}
	prefix := fmt.Sprintf("it takes %s on the CPU and ", inMilliseconds(onCPU))

	if start := opening(source); start != nil {
		runner := &plan.Runner{Source: start, Accelerator: gpu, Guard: guard}
		took, prepared, err := timeRunner(w.limited, runner, hopelessRatio*onCPU)
		w.release(runner.Close)
		if err == nil && took > onCPU {
			return cpu, verdict{Reason: prefix + inMilliseconds(took) + " on the GPU for only its first layers"}, nil
		}
		if err == nil && prepared > w.Limit/openingTimeShare {
			return cpu, w.tooSlow(prefix + fmt.Sprintf("the GPU took %.0f s to prepare only its first layers", prepared.Seconds())), nil
		}
	}

	runner := &plan.Runner{Source: source, Accelerator: gpu, Guard: guard}
	took, _, err := timeRunner(w.limited, runner, hopelessRatio*onCPU)
	v := w.judge(prefix, onCPU, took, err)
	if v.heeding(w.Timing).UseGPU {
		cpu.Close()
		runner.MayUseCPU = true
		return runner, v, nil
	}
	w.release(runner.Close)
	return cpu, v, nil
}

// judge gives the verdict on what the GPU did. prefix has the words for the CPU's time.
func (w *stopwatch) judge(prefix string, onCPU, onGPU time.Duration, gpuErr error) verdict {
	switch {
	case errors.Is(gpuErr, errOutOfTime) && w.leftOver == nil:
		return w.tooSlow(prefix + "the GPU's driver was still compiling for another model")
	case errors.Is(gpuErr, errOutOfTime):
		return w.tooSlow(prefix + fmt.Sprintf("the GPU was not ready within %s (the vulkan back end waits for it)", w.Limit))
	case gpuErr != nil:
		return verdict{Reason: prefix + fmt.Sprintf("failed on the GPU: %v", gpuErr), basis: gpuFailure}
	}
	return verdict{UseGPU: onGPU < onCPU, Reason: prefix + inMilliseconds(onGPU) + " on the GPU"}
}

func (w *stopwatch) tooSlow(reason string) verdict {
	return verdict{Reason: reason, Waited: w.Limit, Expires: time.Now().Add(slowGPUSpell), basis: slowCompiler}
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
