package serving

import (
	"edged/telemetry/energy"
	"edged/telemetry/meter"
)

// sourceOf names the variant that an attempt ran on.
func (r *release) sourceOf(a attempt, pinned bool) meter.Source {
	return meter.Source{Model: r.Name, Version: r.Version, Variant: r.Variants[a.variant].Name, Fallback: r.skipped+a.variant > 0 && !pinned}
}

// charge counts the energy of an answer.
func (l *Lease) charge(source meter.Source, a attempt, tokens int) {
	l.registry.Meter.Charge(source, energy.Answer{Backend: a.backend, Took: a.own, Tokens: tokens, Size: a.size})
}

// chargeTokens counts the energy of a language model's answer, also of one that its caller left part of the way through.
func (l *Lease) chargeTokens(a attempt, tokens int) {
	if tokens == 0 {
		return
	}
	_, pinned := l.release.serving(l.pin)
	l.charge(l.release.sourceOf(a, pinned), a, tokens)
}
