// Package fit estimates the memory of a release's variants. `edged fit`, the governor, a push and through it the updater all go by it.
package fit

import (
	"fmt"
	"path/filepath"
	"runtime/debug"

	"edged/engine"
	"edged/release"
	"edged/release/manifest"
	"edged/task/chat"
)

// Variant estimates the models of one variant as a worker would load them. settings is nil unless they are language models.
// The estimate has the placement of the first that is on a GPU.
func Variant(dir string, v manifest.Variant, settings *manifest.Chat, options engine.FitOptions) (all engine.Estimate, _ error) {
	var host, gpu []engine.Footprint
	budget := options.GPUBudget
	for i, entry := range v.Entries {
		path := filepath.Join(dir, entry.File)
		e, err := model(path, settings, withUsualShape(options, path, entry.Usual))
		if err != nil {
			return engine.Estimate{}, err
		}
		if i == 0 || all.GPU.Peak() == 0 && e.GPU.Peak() > 0 {
			all = e
		}
		host = append(host, e.Host)
		gpu = append(gpu, e.GPU)
		held := sum(gpu)
		options.GPUBudget = BudgetLeft(budget, held.Weights+held.Activations+held.Cache)
	}
	all.Host = sum(host)
	all.GPU = sum(gpu)
	return all, nil
}

// withUsualShape plans for the image that a task will give the entry, since one of the likely size would take far less.
func withUsualShape(options engine.FitOptions, path string, usual manifest.Size) engine.FitOptions {
	if usual == (manifest.Size{}) {
		return options
	}
	outline, _ := engine.ReadOutline(path) // the estimate reports what is wrong
	if len(outline.Inputs) != 1 || len(outline.Inputs[0].Shape) != 4 {
		return options
	}
	input := outline.Inputs[0]
	for axis, size := range []int{1, 3, usual.Height, usual.Width} {
		if input.Shape[axis] < 0 {
			input.Shape[axis] = size
		}
	}
	options.Shapes = map[string][]int{input.Name: input.Shape}
	return options
}

// BudgetLeft is the GPU budget of a variant's next entry, once those before it have taken some. Zero is no budget, and stays so.
func BudgetLeft(budget, taken int64) int64 {
	if budget == 0 {
		return 0
	}
	return max(budget-taken, 1)
}

func model(path string, settings *manifest.Chat, options engine.FitOptions) (engine.Estimate, error) {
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
func OnCPU(dir string, v manifest.Variant, settings *manifest.Chat) (_ engine.Estimate, err error) {
	// The daemon calls this, and must outlive any model, even one that shrinks while it is mapped.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if thrown := recover(); thrown != nil {
			err = fmt.Errorf("variant %s cannot be estimated: %v", v.Name, thrown)
		}
	}()
	var options engine.FitOptions
	options.Backend = "cpu"
	return Variant(dir, v, settings, options)
}

// Least returns, by each variant's name, the bytes without which it cannot run. One that cannot be estimated is left out.
func Least(dir string, modelTOML []byte) map[string]int64 {
	m, err := release.Parse(dir, modelTOML)
	if err != nil {
		return nil
	}
	least := map[string]int64{}
	for _, v := range m.Variants {
		if e, err := OnCPU(dir, v, m.Chat); err == nil {
			least[v.Name] = e.Host.Peak()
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
		Cache: e.Host.Cache + e.GPU.Cache, Kernels: e.Host.Kernels + e.GPU.Kernels,
		Overhead: e.Host.Overhead + e.GPU.Overhead, Loading: e.Host.Loading + e.GPU.Loading}
}

// Ladder is the peak of the host's memory in one worker that loads all these variants. It loads the driver, unless the back end is the CPU.
func Ladder(dir string, variants []manifest.Variant, settings *manifest.Chat, options engine.Options) (int64, error) {
	var pools []engine.Footprint
	for _, v := range variants {
		e, err := Variant(dir, v, settings, engine.FitOptions{LanguageOptions: engine.LanguageOptions{Options: options}})
		if err != nil {
			return 0, err
		}
		pools = append(pools, Pool(e))
	}
	return Together(pools), nil
}

// Together is the peak of one worker that loads these variants one after another.
func Together(variants []engine.Footprint) int64 { return sum(variants).Peak() }

// sum counts once what the models of one process share, or need only while they load.
func sum(models []engine.Footprint) engine.Footprint {
	var all engine.Footprint
	for _, f := range models {
		all = engine.Footprint{Weights: all.Weights + f.Weights, Activations: all.Activations + f.Activations, Cache: all.Cache + f.Cache,
			Kernels: all.Kernels + f.Kernels, Overhead: max(all.Overhead, f.Overhead), Loading: max(all.Loading, f.Loading)}
	}
	return all
}
