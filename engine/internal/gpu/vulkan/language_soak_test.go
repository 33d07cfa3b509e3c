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
