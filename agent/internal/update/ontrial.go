package update

import (
	"slices"

	"edged/ota"
)

// OnTrial reports whether the release that should serve a model has yet to pass its trial.
func (u *Updater) OnTrial(model string) bool {
	return slices.ContainsFunc(u.ledger.Trials(), func(a ota.Assigned) bool { return a.Name == model })
}
