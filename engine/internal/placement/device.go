package placement

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"edged/engine/internal/gpu/vulkan"
)

var errStillOpening = errors.New("the GPU's driver did not start in time")

// gpuOpening is the opening of the one device that all models share, and which stays open until the process ends.
// Opening compiles a few kernels, and so can take as long as any compile.
type gpuOpening struct {
	began time.Time
	done  chan struct{}
	// overdue says that a caller has given up waiting.
	overdue atomic.Bool

	device *vulkan.Device
	err    error
}

var openGPU = sync.OnceValue(func() *gpuOpening {
	o := &gpuOpening{began: time.Now(), done: make(chan struct{})}
	go func() {
		defer close(o.done)
		o.device, o.err = vulkan.Open(nil)
	}()
	return o
})

func sharedGPU() (*vulkan.Device, error) {
	o := openGPU()
	<-o.done
	return o.device, o.err
}

// sharedGPUWithin waits only until the opening has taken that long.
func sharedGPUWithin(limit time.Duration) (*vulkan.Device, error) {
	o := openGPU()
	select {
	case <-o.done:
	case <-time.After(time.Until(o.began.Add(limit))):
	}
	select {
	case <-o.done:
		return o.device, o.err
	default:
		o.overdue.Store(true)
		return nil, errStillOpening
	}
}

// VulkanDevice loads the driver and names its device.
func VulkanDevice() (string, error) {
	device, err := sharedGPU()
	if err != nil {
		return "", err
	}
	return device.Name(), nil
}

// HasGPU loads the driver, and reports whether its device is hardware. Only hardware is slow to open.
func HasGPU() bool {
	if openGPU().overdue.Load() {
		return true
	}
	device, err := sharedGPUWithin(DefaultTimingLimit)
	return errors.Is(err, errStillOpening) || err == nil && !device.Target(false).Emulated
}

// whyNoGPU is for a model that "auto" was offered no GPU for.
func whyNoGPU() string {
	if openGPU().overdue.Load() {
		return errStillOpening.Error() + " (the vulkan back end waits for it)"
	}
	return "there is no Vulkan device"
}
