package vulkan

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"edged/engine/internal/cache"
	"edged/engine/internal/gpu/dispatch"
	"edged/shaders"
)

const (
	// mostCandidates bounds the kernels tried for a layer. The estimate's order is good enough that the best is rarely further down.
	mostCandidates = 12
	// A rival must beat the default by this much, so that noise changes nothing.
	leastGain = 0.03
)

// tuning holds the form of kernel found fastest for each layer, on one device with one driver.
type tuning struct {
	sync.Mutex
	file   cache.File
	chosen map[string]string
}

// cacheName tells devices and driver versions apart.
func (p *physical) cacheName() string {
	return fmt.Sprintf("vulkan-%x-%x-%x-%x%s", p.properties.VendorID, p.properties.DeviceID, p.properties.DriverVersion,
		p.properties.PipelineCacheUUID[:4], p.imposed)
}

func (t *tuning) stored() map[string]string {
	chosen := map[string]string{}
	if json.Unmarshal(t.file.Read(), &chosen) != nil || chosen == nil {
		return map[string]string{}
	}
	return chosen
}

var shaderDigests sync.Map

// layerKey changes with the shader's code, so that a new release tunes afresh.
func layerKey(s *dispatch.Step) string {
	code, ok := shaderDigests.Load(s.Shader)
	if !ok {
		spirv, _ := shaders.SPIRV(s.Shader)
		code = sha256.Sum256(spirv)
		shaderDigests.Store(s.Shader, code)
	}
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, code, s.Constants(), s.Sizes)))
}

// apply gives each step its chosen kernel, and returns copies of those for which none has been chosen.
// It uses the choices that were stored when the device was opened, so that a process's answers never change.
func (t *tuning) apply(steps []*dispatch.Step) (untuned []dispatch.Step) {
	for _, s := range steps {
		if len(s.Alternatives) == 0 {
			continue
		}
		form, tuned := t.chosen[layerKey(s)]
		if !tuned {
			untuned = append(untuned, *s)
		} else if i := slices.IndexFunc(s.Alternatives, func(k dispatch.Kernel) bool { return k.Form == form }); i >= 0 {
			s.Kernel = s.Alternatives[i]
		}
		s.Alternatives = nil
	}
	return untuned
}

// Tuner returns a function that times other kernels for the program's layers, heaviest first, until its context ends.
// It has its own memory, so it may run beside the program and outlive it. Later processes use what it finds.
func (p *Program) Tuner() func(context.Context) error {
	d, steps := p.device, slices.Clone(p.untuned)
	slices.SortStableFunc(steps, func(a, b dispatch.Step) int { return cmp.Compare(work(&b), work(&a)) })
	return func(ctx context.Context) error {
		d.tuning.Lock()
		defer d.tuning.Unlock()
		defer d.savePipelines()
		chosen := d.tuning.stored()
		for _, s := range steps {
			key := layerKey(&s)
			if _, done := chosen[key]; done || ctx.Err() != nil {
				continue
			}
			kernels := append([]dispatch.Kernel{s.Kernel}, s.Alternatives[:min(len(s.Alternatives), mostCandidates-1)]...)
			times, err := d.race(s, kernels)
			if err != nil {
				return err
			}
			times[0] -= time.Duration(leastGain * float64(times[0]))
			chosen[key] = kernels[slices.Index(times, slices.Min(times))].Form
			maps.Copy(chosen, d.tuning.stored()) // another process may be tuning too
			content, _ := json.Marshal(chosen)
			if !d.tuning.file.Write(content) {
				return fmt.Errorf("cannot keep what tuning finds in %q: set EDGED_CACHE_DIR to a folder that this user can write to", cache.Dir())
			}
		}
		return nil
	}
}
