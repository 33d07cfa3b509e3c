//go:build soak

package vulkan

import (
	"maps"
	"slices"
	"testing"

	"edged/engine/internal/language/languagetest"
)

func TestSoakLanguageModels(t *testing.T) {
	all := slices.Sorted(maps.Keys(languagetest.Cases))
	compareLanguageModels(t, all, all)
}

func TestSoakArchitecturesMatchTransformers(t *testing.T) {
	d, _ := openValidated(t, "pi")
	for architecture := range languagetest.Cases {
		languagetest.MatchTransformers(t, architecture, languageConfig(d.accelerator(false)))
	}
}
