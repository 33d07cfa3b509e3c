package worker

import (
	"edged/agent/internal/schedule"
	"edged/engine"
	"edged/release/fit"
)

// checkRoom refuses a load that would take more than the Spec's Room. Only a worker can tell, since that
// depends on the driver, and on whether the GPU's memory is the host's.
func checkRoom(spec Spec) error {
	if spec.Room == 0 || spec.Backend == CPU {
		return nil
	}
	options := engine.Options{Backend: spec.Backend, Precision: spec.Precision, GPUBudget: spec.GPUBudget, Timing: spec.Timing()}
	need, err := fit.Ladder(spec.Dir, spec.Variants, spec.Chat, options)
	if err != nil || need <= spec.Room {
		return nil //nolint:nilerr // loading words what is wrong
	}
	return &schedule.NoRoom{What: "the model and the GPU's driver", Need: need, Spare: spec.Room}
}
