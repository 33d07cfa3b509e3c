package engine

import (
	"context"
	"errors"
	"strings"
	"time"
)

// Profile says where a request's time on the GPU goes.
type Profile struct {
	Dispatches []Dispatch
	// Overhead is the time of a dispatch that does nothing, with its barrier.
	Overhead time.Duration
	// ArenaBytes is the working memory, and LiveBytes the most of it that is in use at once.
	ArenaBytes, LiveBytes int64
}

// Dispatch is one run of a shader, timed alone.
type Dispatch struct {
	Operator, Name, Kernel string
	Stage                  int // dispatches of one stage overlap in a request
	Time                   time.Duration
	// The floors are how long its bytes and its arithmetic would take at the best rates measured on this device.
	MemoryFloor, ArithmeticFloor time.Duration
}

// Profile repeats the latest request with the GPU's clock running.
func (m *Model) Profile() (Profile, error) {
	if len(m.placed.GPUPrograms()) == 0 {
		return Profile{}, errors.New("only work on a GPU can be profiled: use the vulkan back end, and run the model first")
	}
	peaks, err := m.placed.GPU().Peaks()
	if err != nil {
		return Profile{}, err
	}
	profile, firstStage := Profile{Overhead: peaks.Dispatch}, 0
	for _, p := range m.placed.GPUPrograms() {
		timings, err := p.Profile()
		if err != nil {
			return Profile{}, err
		}
		for _, t := range timings {
			rate := peaks.FLOPs
			if t.SubgroupSize != 0 {
				rate = peaks.MatrixFLOPs
			}
			profile.Dispatches = append(profile.Dispatches, Dispatch{t.Op, t.Label, strings.TrimSpace(t.Shader + " " + t.Form), firstStage + t.Stage, t.Took,
				time.Duration(1e9 * t.Bytes / peaks.BytesPerSecond), time.Duration(1e9 * t.FLOPs / rate)})
		}
		arena, live := p.Arena()
		profile.ArenaBytes, profile.LiveBytes = profile.ArenaBytes+int64(arena), profile.LiveBytes+int64(live)
		firstStage = len(profile.Dispatches)
	}
	return profile, nil
}

// Tune looks, in the background, for faster GPU kernels for the latest request's shapes, until it has tried every
// layer or ctx ends. The model may run, or be closed, meanwhile. What it finds is kept in the cache folder and used
// from the next process on, so that answers never change within one. The channel gets one value, at the end.
func (m *Model) Tune(ctx context.Context) <-chan error {
	var tuners []func(context.Context) error
	for _, p := range m.placed.GPUPrograms() {
		// A software driver never serves if the CPU may, and a model that overflows has left no room to try kernels in.
		if !m.placed.GPU().Emulated && m.Overflow() == "" {
			tuners = append(tuners, p.Tuner())
		}
	}
	done := make(chan error, 1)
	go func() {
		var err error
		for _, tune := range tuners {
			err = errors.Join(err, tune(ctx))
		}
		done <- err
	}()
	return done
}
