// Package placement decides on which back end and in what precision a model runs, and what of it fits there.
// The same rules serve for opening a model, for inspecting it and for estimating its memory.
package placement

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"

	"edged/engine/internal/gpu/dispatch"
	"edged/engine/internal/gpu/vulkan"
	"edged/engine/internal/kernel"
	"edged/engine/internal/plan"
	"edged/engine/internal/workers"
)

// Options are engine.Options.
type Options struct {
	Backend   string
	Precision string
	GPUBudget int64
	Overflow  string
	Timing    *Timing
}

// checked fills in the defaults.
func (o Options) checked() (Options, error) {
	o.Backend = cmp.Or(o.Backend, "auto")
	o.Precision = cmp.Or(o.Precision, "auto")
	o.Overflow = cmp.Or(o.Overflow, "auto")
	switch {
	case !slices.Contains([]string{"auto", "vulkan", "cpu"}, o.Backend):
		return o, fmt.Errorf("there is no back end %q: use auto, vulkan or cpu", o.Backend)
	case !slices.Contains([]string{"auto", "fp32", "fp16"}, o.Precision):
		return o, fmt.Errorf("there is no precision %q: use auto, fp32 or fp16", o.Precision)
	case !slices.Contains([]string{"auto", "cpu", "stream"}, o.Overflow):
		return o, fmt.Errorf("there is no overflow %q: use auto, cpu or stream", o.Overflow)
	case o.GPUBudget < 0:
		return o, fmt.Errorf("the GPU budget is %d: give bytes, or zero for what the driver has free", o.GPUBudget)
	}
	return o, nil
}

// Placement is where, and in what precision, a model runs. The zero value is the CPU.
type Placement struct {
	gpu      *vulkan.Budget // nil for the CPU; its Device is nil for a board that is not at hand
	overflow overflow
}

var onCPU = Placement{}

// prefersHalf is a variable so that tests can treat a software driver as a GPU.
var prefersHalf = (*vulkan.Device).PrefersHalf

// offered returns the GPU if checked options allow it and there is one, and otherwise the CPU.
func offered(options Options) (Placement, error) {
	if options.Backend == "cpu" {
		return onCPU, nil
	}
	if options.Backend == "auto" {
		if _, err := sharedGPUWithin(options.timing().Limit); err != nil {
			return onCPU, nil //nolint:nilerr // the verdict words it
		}
	}
	device, err := sharedGPU()
	if err != nil {
		return onCPU, fmt.Errorf("%w; or use the cpu back end", err)
	}
	free, _ := device.Memory()
	return onGPU(device, device.Target(usesHalf(options, prefersHalf(device))), free, options), nil
}

func usesHalf(options Options, preferred bool) bool {
	return options.Precision == "fp16" || options.Precision == "auto" && preferred
}

func onGPU(device *vulkan.Device, target dispatch.Target, freeBytes int, options Options) Placement {
	target.CheckRange = target.Half && options.Precision == "auto"
	return Placement{gpu: &vulkan.Budget{
		Accelerator: vulkan.Accelerator{Device: device, Target: target},
		Bytes:       budgetOf(options, freeBytes),
		Way:         firstWay(options),
	}}
}

func (p Placement) accelerator() plan.Accelerator {
	if p == onCPU {
		return nil
	}
	return p.gpu
}

// Backend returns "vulkan" or "cpu".
func (p Placement) Backend() string {
	if p == onCPU {
		return "cpu"
	}
	return "vulkan"
}

// Precision returns "fp32" or "fp16".
func (p Placement) Precision() string {
	if p != onCPU && p.gpu.Half {
		return "fp16"
	}
	return "fp32"
}

// Device names the GPU or the processor.
func (p Placement) Device() string {
	if p == onCPU {
		return fmt.Sprintf("%s, %d threads", processor(), workers.Threads())
	}
	return p.gpu.Device.Name()
}

// Overflow says what became of the weights that the GPU budget had no room for, if there were any.
func (p Placement) Overflow() string { return p.overflow.text }

// withStreamed adds the streamed weights, which the host keeps, to what a model's plans take.
func (p Placement) withStreamed(host, gpu int) (int64, int64) {
	return int64(host + p.gpu.Spooled()), int64(gpu)
}

// processor names the architecture and the kernels chosen for it.
func processor() string {
	switch set := kernel.Best(); {
	case set == nil:
		return runtime.GOARCH + " with no vector kernels"
	case set.MultiplyBytes != nil:
		return runtime.GOARCH + " with " + set.Name + " and int8"
	default:
		return runtime.GOARCH + " with " + set.Name
	}
}
