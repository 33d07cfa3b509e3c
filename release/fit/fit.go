// Package fit estimates the memory of a release's variants. `edged fit`, the governor, a push and through it the updater all go by it.
package fit

import (
	"fmt"
	"path/filepath"
	"runtime/debug"

	"edged/engine"
	"edged/release/manifest"
	"edged/task/chat"
)

// Variant estimates one model as a worker would load it. settings is nil unless it is a language model.
func Variant(path string, settings *manifest.Chat, options engine.FitOptions) (engine.Estimate, error) {
	if settings != nil {
		keys, err := engine.ReadMetadata(path)
		if err != nil {
			return engine.Estimate{}, err
		}
		options.LanguageOptions = chat.EngineOptions(keys, options.Options, *settings)
	}
	return engine.Fit(path, options)
}

// OnCPU is Variant for the back end that every device has, and that is the last resort. It loads no driver.
func OnCPU(path string, settings *manifest.Chat) (_ engine.Estimate, err error) {
	// The daemon calls this, and must outlive any model, even one that shrinks while it is mapped.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if thrown := recover(); thrown != nil {
			err = fmt.Errorf("%s cannot be estimated: %v", path, thrown)
		}
	}()
	var options engine.FitOptions
	options.Backend = "cpu"
	return Variant(path, settings, options)
}

// Least returns, by each variant's file, the bytes without which it cannot run. One that cannot be estimated is left out.
func Least(dir string, modelTOML []byte) map[string]int64 {
	m, err := manifest.Parse(modelTOML)
	if err != nil {
		return nil
	}
	least := map[string]int64{}
	for _, v := range m.Variants {
		if e, err := OnCPU(filepath.Join(dir, v.File), m.Chat); err == nil {
			least[v.File] = e.Host.Peak()
		}
	}
	return least
}

// Pool is what an estimate takes of the host's memory: the GPU's share too, where that is the same memory.
func Pool(e engine.Estimate) engine.Footprint {
	if !e.Unified {
		return e.Host
	}
	return engine.Footprint{Weights: e.Host.Weights + e.GPU.Weights, Activations: e.Host.Activations + e.GPU.Activations,
		Cache: e.Host.Cache + e.GPU.Cache, Overhead: e.Host.Overhead + e.GPU.Overhead, Loading: e.Host.Loading + e.GPU.Loading}
}

// Together is the peak of one worker that loads these variants one after another.
func Together(variants []engine.Footprint) int64 {
	var all engine.Footprint
	for _, f := range variants {
		all = engine.Footprint{Weights: all.Weights + f.Weights, Activations: all.Activations + f.Activations, Cache: all.Cache + f.Cache,
			Overhead: max(all.Overhead, f.Overhead), Loading: max(all.Loading, f.Loading)}
	}
	return all.Peak()
}
