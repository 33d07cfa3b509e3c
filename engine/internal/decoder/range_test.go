package decoder_test

import (
	"testing"

	"edged/engine/internal/decoder"
	"edged/engine/internal/decoder/decodertest"
)

func TestTheCPUHoldsWhatFP16Cannot(t *testing.T) {
	for name, model := range decodertest.BeyondFP16 {
		if distance := model.Distance(t, decoder.Config{}); !(distance < 2e-3) {
			t.Errorf("%s: the logits are off by %.2g", name, distance)
		}
	}
}

func TestOverflowOfTheCacheIsRefused(t *testing.T) {
	decodertest.CheckCacheOverflow(t, decoder.Config{})
}
