package vision

import (
	"fmt"

	"edged/release/manifest"
	"edged/task"
)

// InputFor is NewInput for a task that is being fitted, whose table in model.toml has this name.
// Where a person is present, it refuses image keys that have no effect on the model, or that contradict each other.
func InputFor(table string, settings *manifest.Image, model task.Model) (*Input, error) {
	in, err := NewInput(settings, model.Size, model.Inputs)
	if err != nil || !model.Strict {
		return in, err
	}
	if err := settings.CheckLevels(); err != nil {
		return nil, fmt.Errorf("%s.%w", table, err)
	}
	// Lighter variants are often copies that are fixed at smaller sizes.
	sizeApplies := model.Best && settings.Given("size") && model.Size == (manifest.Size{})
	switch {
	case in.takesPlainPixels() && settings.Given("pixel_max") && settings.PixelMax != 255:
		return nil, fmt.Errorf("it takes %s pixels as they are, so %s.pixel_max cannot apply: remove it", in.element, table)
	case in.channels == 1 && in.bgr:
		return nil, fmt.Errorf("its input has one channel, which is grey, so %s.channels cannot apply: remove it", table)
	case sizeApplies && settings.Size != (manifest.Size{Height: in.framing.Height, Width: in.framing.Width}):
		return nil, fmt.Errorf("its input is fixed at %v, so %s.size cannot apply: remove it, or export the model with open sizes",
			model.Inputs[in.image].Shape, table)
	}
	return in, nil
}
