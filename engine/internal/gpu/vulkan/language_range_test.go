package vulkan

import (
	"testing"

	"edged/engine/internal/decoder/decodertest"
)

func TestPromptsBeyondFP16(t *testing.T) {
	onMatrixDevice(t, func(d *Device) {
		a := d.accelerator(true)
		a.CheckRange = true
		for name, model := range decodertest.BeyondFP16 {
			if distance := model.Distance(t, languageConfig(a)); !(distance < 2e-3) {
				t.Errorf("%s: the logits are off by %.2g", name, distance)
			}
		}
		decodertest.CheckCacheOverflow(t, languageConfig(a))
	})
}

func TestOrdinaryPromptsStayOnMatrices(t *testing.T) {
	onMatrixDevice(t, func(d *Device) {
		a := d.accelerator(true)
		unchecked := decodertest.Scaled{}.Distance(t, languageConfig(a))
		a.CheckRange = true
		checked := decodertest.Scaled{}.Distance(t, languageConfig(a))
		if checked != unchecked {
			t.Errorf("the logits are off by %g with the check, and by %g without", checked, unchecked)
		}
	})
}
