package task

import (
	"fmt"

	"edged/engine"
	"edged/release/manifest"
)

// vetImageKeys refuses image keys that have no effect on this model, or that contradict each other.
func vetImageKeys(m *manifest.Manifest, model Model) error {
	settings := m.Image()
	in, err := newImageInput(settings, model.Size, model.Inputs)
	if err != nil {
		return err
	}
	if err := settings.CheckLevels(); err != nil {
		return fmt.Errorf("%s.%w", m.Task, err)
	}
	switch {
	case in.element == engine.Uint8 && settings.Given("pixel_max") && settings.PixelMax != 255:
		return fmt.Errorf("it takes uint8 pixels as they are, so %s.pixel_max cannot apply: remove it", m.Task)
	case in.channels == 1 && in.bgr:
		return fmt.Errorf("its input has one channel, which is grey, so %s.channels cannot apply: remove it", m.Task)
	}
	return nil
}

// vetSize refuses a size in the task's table that the best variant does not get.
// Lighter variants are often copies that are fixed at smaller sizes.
func vetSize(m *manifest.Manifest, variant int, model Model) error {
	settings := m.Image()
	if settings == nil || !settings.Given("size") || variant > 0 || model.Size != (manifest.Size{}) {
		return nil
	}
	in, err := newImageInput(settings, model.Size, model.Inputs)
	if err != nil {
		return err
	}
	if settings.Size == (manifest.Size{Height: in.framing.Height, Width: in.framing.Width}) {
		return nil
	}
	return fmt.Errorf("its input is fixed at %v, so %s.size cannot apply: remove it, or export the model with open sizes",
		model.Inputs[in.image].Shape, m.Task)
}
