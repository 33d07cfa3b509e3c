package selfupdate

import (
	"fmt"
	"slices"
)

// passing picks the models whose self-tests this build passes. It is never nil.
func (k *Keeper) passing(models []string) []string {
	passing := []string{}
	for _, model := range models {
		failure := ""
		if k.FailedSelfTest != nil {
			failure, _ = k.FailedSelfTest(model)
		}
		if failure == "" {
			passing = append(passing, model)
		}
	}
	return passing
}

// miscomputes says which self-test this build fails that the one before it passed, or returns "". Another back end or an
// earlier release may be answering in its place, so health does not show it. A driver that was already wrong fails no build.
func (k *Keeper) miscomputes(r record) string {
	if k.FailedSelfTest == nil {
		return ""
	}
	for _, model := range r.Models {
		failure, everywhere := k.FailedSelfTest(model)
		if failure != "" && (slices.Contains(r.Passing, model) || r.Passing == nil && everywhere) {
			return fmt.Sprintf("%s served before it, and fails a self-test under it: %s", model, failure)
		}
	}
	return ""
}
