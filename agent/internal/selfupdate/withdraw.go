package selfupdate

import (
	"slices"

	"edged/internal/protocol"
)

// Withdraw gives up a build whose rollout was halted or rolled back, for the one before it or else the package.
// That needs no download. shortDigest is as protocol.ShortDigest cuts it.
func (k *Keeper) Withdraw(shortDigest string) error {
	named := func(b *Build) bool { return b != nil && protocol.ShortDigest(b.Digest) == shortDigest }
	before := k.snapshot()
	if !slices.ContainsFunc([]*Build{before.Current, before.Previous}, named) {
		return nil
	}
	err := k.change(func(r *record) {
		if named(r.Previous) {
			r.Previous = nil
		}
		switch {
		case !named(r.Current):
		case r.Trial != nil: // that goes on, and has another build to return to
			r.Current = r.Previous
			r.Previous = nil
		default:
			r.reject("its rollout was halted or rolled back")
		}
	})
	if err != nil {
		return err
	}
	if named(before.Current) && k.runs(before.Current) {
		k.announce(*before.Current, "restarting", "restarting without edged "+before.Current.Version+", which the fleet has withdrawn")
		k.Restart()
	}
	return nil
}
