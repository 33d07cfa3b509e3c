package task

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"edged/engine"
)

const (
	maxWarmUpBytes    = 256 << 20
	maxRepeatedWarmUp = 500 * time.Millisecond
)

// WarmUp runs a batch of zeros, so that no request pays for a first run, and times it.
// A model with an open size beyond the batch has no shape to try.
func WarmUp(model *engine.Model) (took time.Duration, _ error) {
	var inputs []engine.Tensor
	for _, port := range model.Inputs() {
		shape := slices.Clone(port.Shape)
		if len(shape) > 0 && shape[0] < 0 {
			shape[0] = 1
		}
		size := port.Type.Size()
		for _, n := range shape {
			if n < 0 || n > 0 && size > maxWarmUpBytes/n {
				return 0, nil
			}
			size *= n
		}
		inputs = append(inputs, engine.Tensor{Type: port.Type, Shape: shape, Data: make([]byte, size)})
	}
	for run := 0; run < 2 && took < maxRepeatedWarmUp; run++ { // the first run is the slower
		began := time.Now()
		if _, err := model.RunAfresh(inputs); errors.Is(err, engine.ErrInput) {
			return 0, nil
		} else if err != nil {
			return 0, fmt.Errorf("warm-up: %w", err)
		}
		took = time.Since(began)
	}
	return took, nil
}
