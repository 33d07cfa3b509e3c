package engine

import (
	"fmt"
	"runtime"
	"slices"
	"sync"

	"edged/engine/internal/gpu/vulkan"
	"edged/engine/internal/kernel"
	"edged/engine/internal/plan"
)

// placement is where, and in what precision, a plan runs.
type placement struct {
	gpu      *vulkan.Device // nil for the CPU
	half     bool
	ration   *vulkan.Ration
	overflow overflow
}

var onCPU = placement{}

// All models share one device, which stays open until the process ends.
var sharedGPU = sync.OnceValues(func() (*vulkan.Device, error) { return vulkan.Open(nil) })

// prefersHalf is a variable so that tests can treat a software driver as a GPU.
var prefersHalf = (*vulkan.Device).PrefersHalf

// VulkanDevice loads the driver and names the device that the Vulkan back end
// uses. If there is none, the error says what to install.
func VulkanDevice() (string, error) {
	gpu, err := sharedGPU()
	if err != nil {
		return "", err
	}
	return gpu.Name(), nil
}

func (o Options) check() error {
	if !slices.Contains([]string{"auto", "vulkan", "cpu"}, o.Backend) {
		return fmt.Errorf("there is no back end %q: use auto, vulkan or cpu", o.Backend)
	}
	if !slices.Contains([]string{"auto", "fp32", "fp16"}, o.Precision) {
		return fmt.Errorf("there is no precision %q: use auto, fp32 or fp16", o.Precision)
	}
	if !slices.Contains([]string{"auto", "cpu", "stream"}, o.Overflow) {
		return fmt.Errorf("there is no overflow %q: use auto, cpu or stream", o.Overflow)
	}
	if o.GPUBudget < 0 {
		return fmt.Errorf("the GPU budget is %d: give bytes, or zero for what the driver has free", o.GPUBudget)
	}
	return nil
}

func choosePlacement(options Options) (placement, error) {
	if err := options.check(); err != nil || options.Backend == "cpu" {
		return onCPU, err
	}
	gpu, err := sharedGPU()
	switch {
	case err == nil:
		p := placement{gpu: gpu, half: options.Precision == "fp16" || options.Precision == "auto" && prefersHalf(gpu)}
		target := gpu.Target(p.half)
		target.CheckRange = p.half && options.Precision == "auto"
		free, _ := gpu.Memory()
		p.ration = &vulkan.Ration{Accelerator: vulkan.Accelerator{Device: gpu, Target: target}, Bytes: budgetOf(options, free), Way: firstWay(options)}
		return p, nil
	case options.Backend == "auto":
		return onCPU, nil
	}
	return onCPU, fmt.Errorf("%w; or use the cpu back end", err)
}

func (p placement) accelerator() plan.Accelerator {
	if p == onCPU {
		return nil
	}
	return p.ration
}

func (p placement) backend() string {
	if p == onCPU {
		return "cpu"
	}
	return "vulkan"
}

func (p placement) precision() string {
	if p.half {
		return "fp16"
	}
	return "fp32"
}

func (p placement) deviceName() string {
	if p == onCPU {
		return fmt.Sprintf("%s, %d threads", processor(), Threads())
	}
	return p.gpu.Name()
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
