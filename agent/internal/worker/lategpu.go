package worker

import (
	"cmp"
	"errors"
	"fmt"
	"syscall"
	"time"

	"edged/agent/internal/gpusigns"
	"edged/internal/backoff"
)

// lookForGPUEvery is how often the GPU's files are looked at while Vulkan has none. It is a variable for tests.
var lookForGPUEvery = 3 * time.Second

// After those files change, a board that seems to have a GPU is asked this many times, at intervals that
// double. A Jetson's driver can refuse for a while after its device files appear.
const mostProbes = 6

var errNoGPU = mark(errors.New("there is no GPU, or only a software driver"), syscall.ENODEV)

// awaitGPU sets gpuAppeared once Vulkan has a GPU. Asking takes a process, so it asks only on some sign of one.
func (s *Supervisor) awaitGPU() {
	if s.spec.Background || s.awaitingGPU.Swap(true) {
		return
	}
	root := cmp.Or(s.Root, "/")
	signs := gpusigns.Read(root)
	s.reportMissing(signs)
	s.helpers.Go(func() {
		defer s.awaitingGPU.Store(false)
		looks, probes := 0, 0
		for backoff.Sleep(s.life, lookForGPUEvery) {
			looks++
			due := signs.WorthAsking && probes < mostProbes && looks >= 1<<probes
			if now := gpusigns.Read(root); now != signs {
				signs = now
				s.reportMissing(signs)
				looks, probes, due = 0, 0, true
			}
			if !due {
				continue
			}
			probes++
			if s.probeGPU() {
				s.reportMissing(gpusigns.Signs{})
				s.Log.Info("a GPU has appeared")
				s.gpuAppeared.Store(true)
				s.wakeLoop()
				return
			}
		}
	})
}

// probeGPU starts a worker with no model, since a process never sees a driver that came after it.
func (s *Supervisor) probeGPU() bool {
	w, err := s.start(s.life, Spec{Backend: Auto, NeedsGPU: true})
	if err != nil {
		return false
	}
	w.Close()
	return true
}

func (s *Supervisor) reportMissing(signs gpusigns.Signs) {
	if s.GPUMissing == nil {
		return
	}
	if signs.Evidence == "" {
		s.GPUMissing(nil)
		return
	}
	s.GPUMissing(fmt.Errorf("%s, but Vulkan offers no GPU; models will move to it if it appears", signs.Evidence))
}
