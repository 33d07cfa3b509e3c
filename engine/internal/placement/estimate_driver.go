package placement

import (
	"slices"

	"edged/engine/internal/budget"
	"edged/engine/internal/gpu/dispatch"
	"edged/engine/internal/gpu/vulkan"
)

// driverCosts is what a kind of driver takes of the host's memory on a first start, when it has to compile every kernel.
// `make bench-fit` sets the sum beside what is measured.
type driverCosts struct {
	// opened is for loading it, and is measured where the device is at hand.
	opened int64
	// compiler is the compiler's code and tables, which stay once they have been used.
	compiler int64
	// pipeline is one compiled kernel, with its copy in the driver's cache. A language model's are
	// longer, since their loops over blocks of weights are unrolled.
	pipeline, languagePipeline int64
	// heavyCompile is what compiling the largest kernel needs while it lasts, and compile what each of those beside it does.
	heavyCompile, compile int64
}

const mib = 1 << 20

var (
	// Measured on an H200 with driver 580. It also stands for drivers that were not measured, being the hungriest.
	nvidiaCosts = driverCosts{opened: 72 * mib, compiler: 28 * mib, pipeline: mib / 2, languagePipeline: mib, heavyCompile: 16 * mib, compile: 10 * mib}
	// Measured on Mesa 25.0's ANV, with a stand-in for the kernel. Loading any of Mesa's drivers loads LLVM, for its software one.
	mesaCosts = driverCosts{opened: 64 * mib, compiler: 8 * mib, pipeline: mib / 8, languagePipeline: mib / 2, heavyCompile: 40 * mib, compile: 20 * mib}
	// Measured on Mesa 22.3's lavapipe.
	softwareCosts = driverCosts{opened: 60 * mib, compiler: 22 * mib, pipeline: 3 * mib / 2, languagePipeline: 4 * mib, heavyCompile: 10 * mib, compile: 4 * mib}
)

const (
	// stepBytes is one dispatch as it is planned and recorded.
	stepBytes = 16 << 10
	// gpuDriverBytes is what a discrete GPU's driver takes there, beyond what it says that it holds.
	gpuDriverBytes = 43 * mib
	// v3dvPoolBytes is the most that a Raspberry Pi's driver keeps of what commands have freed, to use it again.
	v3dvPoolBytes = 64 * mib
)

func costsOf(device *vulkan.Device) driverCosts {
	costs := nvidiaCosts
	if device.Target(false).Emulated {
		costs = softwareCosts
	} else if device.IsMesa() {
		costs = mesaCosts
	}
	if measured := device.OpenedBytes(); measured > 0 {
		costs.opened = int64(measured)
	}
	return costs
}

// driverWork is what preparing a model's plans takes of the host for a while.
type driverWork struct{ compiling, uploading int64 }

// addDriver counts what the driver keeps for some plans, and returns what more it needs while they are prepared.
func (e *estimator) addDriver(need budget.Need, gpu *vulkan.Budget) driverWork {
	var steps []*dispatch.Step
	var mapped, atOnce, largest int
	for _, p := range need.Plans {
		steps = append(steps, p.Steps...)
		heaps := p.Layout(dispatch.Alignment)
		mapped += heaps[dispatch.Upload] + heaps[dispatch.Download]
		atOnce = max(atOnce, dispatch.Pipelines(p.Steps))
		largest = max(largest, p.LargestContent())
	}
	e.Host.Overhead += e.driver.compiler
	unrolled := int64(dispatch.Pipelines(slices.DeleteFunc(slices.Clone(steps), func(s *dispatch.Step) bool { return !s.ReadsBlocks() })))
	others := int64(dispatch.Pipelines(steps)) - unrolled
	e.Host.Kernels += unrolled*e.driver.languagePipeline + others*e.driver.pipeline + int64(len(steps))*stepBytes
	if e.Unified {
		e.GPU.Overhead = int64(min(gpu.Recorded(steps), v3dvPoolBytes))
	} else {
		_, held := gpu.Device.Memory()
		e.GPU.Overhead = int64(held) + gpuDriverBytes
		e.Host.Activations += int64(mapped + need.DoubleBuffer)
	}
	staged := min(need.Weights, vulkan.StagingBytes)
	return driverWork{
		compiling: e.driver.heavyCompile + int64(min(atOnce, e.cores, vulkan.MostCompiles)-1)*e.driver.compile,
		// What is staged is first made in Go's heap, or read from a mapped file.
		uploading: int64(staged + max(staged, largest)),
	}
}

// idleRecordings is what a budget sets aside for plans that record their commands as they run, though only one of them runs at a time.
func idleRecordings(need budget.Need, gpu *vulkan.Budget) int {
	count := 0
	for _, p := range need.Plans {
		if gpu.Recorded(p.Steps) > dispatch.MostRecordedBytes {
			count++
		}
	}
	return max(count-1, 0) * dispatch.MostRecordedBytes
}
