package vulkan

import (
	"testing"

	"edged/engine/internal/decoder"
	"edged/engine/internal/decoder/decodertest"
	"edged/engine/internal/gpu/dispatch"
)

// The unrolled forms spill registers on these GPUs, and take many times longer to compile: 'make soak-drivers' shows it.
func TestGPUsWithFewRegistersGetCompactKernels(t *testing.T) {
	large := dispatch.Limits{MaxThreads: 1024, SharedBytes: 48 << 10, MaxBufferBytes: 1 << 30, Cores: 12}
	newerPi5 := dispatch.Limits{MaxThreads: 256, SharedBytes: 32 << 10, MaxBufferBytes: 1 << 30, Cores: 12}
	matrices := func(side int) *dispatch.MatrixUnits {
		return &dispatch.MatrixUnits{Shape: dispatch.Dims{M: side, N: side, K: 16}, SubgroupSize: 32, MaxSubgroups: 32}
	}
	for name, c := range map[string]struct {
		target  dispatch.Target
		compact map[string]bool // by shader
	}{
		"a Pi 5 with fp16": {dispatch.Target{Limits: newerPi5}, map[string]bool{"project_vector": true, "attend_vector": true}},
		"Intel": {dispatch.Target{Limits: large, Matrix: matrices(8)},
			map[string]bool{"project_vector": false, "attend_vector": false, "attend_matrix": true}},
		"NVIDIA": {dispatch.Target{Limits: large, Matrix: matrices(16)},
			map[string]bool{"project_vector": false, "attend_vector": false, "attend_matrix": false}},
	} {
		c.target.Half = true
		needed, spec := newCatalogue(c.target), decodertest.Cases["gemma3"].Spec
		m := spec.Load(t, decoder.Config{Accelerator: needed, Wide: c.target.Matrix != nil, Context: 64})
		decodertest.Step(t, m, decoder.Feed{Tokens: spec.Tokens(32)})

		met := map[string]bool{}
		for _, order := range append(needed.defaults, needed.untried()...) {
			k := order.Kernel
			want, hasBothForms := c.compact[k.Shader]
			if !hasBothForms {
				continue
			}
			met[k.Shader] = true
			if isCompact := k.Settings[len(k.Settings)-1] == 1; isCompact != want {
				t.Errorf("%s: %v is compact: %v", name, order, isCompact)
			}
		}
		if len(met) != len(c.compact) {
			t.Errorf("%s: only %v were planned", name, met)
		}
	}
}
