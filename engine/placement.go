package engine

import (
	"errors"
	"fmt"
	"runtime"
	"slices"

	"edged/engine/internal/cpu"
	"edged/engine/internal/graph"
)

// placement is where, and in what precision, a plan runs.
type placement struct{}

var onCPU = placement{}

// VulkanDevice names the device that the Vulkan back end would use.
func VulkanDevice() (string, error) { return "", errors.New("this build has only the CPU back end") }

func choosePlacement(options Options) (placement, error) {
	if !slices.Contains([]string{"auto", "cpu"}, options.Backend) {
		return onCPU, fmt.Errorf("there is no back end %q: use auto or cpu", options.Backend)
	}
	return onCPU, nil
}

func (p placement) compile(g *graph.Graph) (program, error) { return cpu.Compile(g) }
func (p placement) backend() string                         { return "cpu" }
func (p placement) precision() string                       { return "fp32" }
func (p placement) deviceName() string {
	return fmt.Sprintf("%s, %d threads", runtime.GOARCH, runtime.GOMAXPROCS(0))
}
