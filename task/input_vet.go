package task

import (
	"fmt"

	"edged/release/manifest"
)

// vetImageKeys refuses image keys that have no effect on this model, or that contradict each other.
func vetImageKeys(m *manifest.Manifest, model Model) error {
	settings := m.Image()
	in, err := newImageInput(settings, model.Size, model.Inputs)
	if err != nil {
		return err
	}
	framed := manifest.Size{Height: in.framing.Height, Width: in.framing.Width}
	if settings.Given("size") && model.Size == (manifest.Size{}) && framed != settings.Size {
		return fmt.Errorf("its input is fixed at %v, so %s.size cannot apply: remove it, or export the model with open sizes",
			model.Inputs[in.image].Shape, m.Task)
	}
	return nil
}
