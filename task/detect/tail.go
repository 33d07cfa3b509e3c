package detect

import (
	"image"

	"edged/engine"
	"edged/task"
	"edged/task/internal/tensor"
	"edged/task/media/picture"
)

// Tail is the numbers that end each row of a YOLO's table, such as a mask's weights or key points, and what a task makes of them.
type Tail struct {
	Columns int
	// Settle, if set, sees the tails of each trial once the boxes' units are known.
	Settle func(trials []tensor.Grid, boxUnits string) error
	// Reader, if set, is called once for each run that finds something.
	Reader func(outputs []engine.Tensor, framed picture.Framed) (TailReader, error)
}

// TailReader completes a detection that has outlasted suppression. It reports false for one that is to be dropped after all.
type TailReader func(d *task.Detection, tail []float64) (keep bool, _ error)

// FindPrototypes finds the output of a segmenting YOLO from which every mask is mixed.
// frame is the size of the model's input, and channelsLast its layout.
func FindPrototypes(outputs []engine.Tensor, frame image.Point, channelsLast bool) (output int, prototypes tensor.Planes, found bool) {
	if len(outputs) != 2 {
		return 0, tensor.Planes{}, false
	}
	for output, t := range outputs {
		if len(t.Shape) == 4 && tensor.IsFloat(t.Type) && tensor.GridOf(outputs[1-output]).Columns > 0 {
			prototypes = tensor.PlanesOf(t, tensor.HasChannelsLast(t.Shape, frame, channelsLast))
			return output, prototypes, prototypes.Channels > 0
		}
	}
	return 0, tensor.Planes{}, false
}
