//go:build soak

package vulkan

import (
	"maps"
	"slices"
	"testing"

	"edged/engine/internal/decoder/decodertest"
)

func TestSoakLanguageModels(t *testing.T) {
	all := slices.Sorted(maps.Keys(decodertest.Cases))
	compareLanguageModels(t, all, all)
}

func TestSoakArchitecturesMatchTransformers(t *testing.T) {
	d, _ := openValidated(t, "pi")
	for architecture := range decodertest.Cases {
		decodertest.MatchTransformers(t, architecture, languageConfig(d.accelerator(false)))
	}
}

func TestSoakUnfusedDecoders(t *testing.T) {
	eachDevice(t, func(t *testing.T, a Accelerator) {
		config := languageConfig(a)
		config.Accelerator = onlyLookupsOnCPU{a, t}
		for _, architecture := range []string{"llama", "qwen2", "qwen3", "gemma3"} {
			for seed, share := range []float64{1, 0.5, 0.2, 0.1} {
				config.Edit = decodertest.Disguise(share, uint64(seed))
				decodertest.ComparePatches(t, architecture, config, max(languageTolerance(a, decodertest.Case{}), 2e-3))
			}
		}
	})
}
