package optimize

import (
	"context"
	"errors"
	"slices"

	"edged/engine"
	"edged/release/check"
	"edged/task"
	"edged/task/media/picture"
)

// chooseReader takes samples as the task's own requests, unless most of the files are tensors.
func (b *bench) chooseReader(ctx context.Context, files []string, original loaded) (reader, error) {
	others := slices.DeleteFunc(slices.Clone(files), isNpy)
	b.takesTensors = original.task == nil || 2*len(others) < len(files)
	switch {
	case original.task == nil:
		return b.tensorReader(original)
	case b.source.Embed != nil:
		return b.textReader(ctx, original)
	}
	return b.imageReader(ctx, original)
}

const wantedTensors = ".npy tensors"

func (b *bench) tensorReader(original loaded) (reader, error) {
	report, err := engine.Inspect(b.path(b.Candidates[0]), engine.Options{Backend: "cpu"}, nil)
	for i, port := range report.Inputs {
		size := port.Type.Size()
		for _, n := range report.Shapes[i] {
			size *= n
		}
		b.blank.tensors = append(b.blank.tensors, engine.Tensor{Type: port.Type, Shape: report.Shapes[i], Data: make([]byte, size)})
	}
	if errors.Is(err, engine.ErrInput) { // its open sizes cannot be guessed, so the samples must do
		err = nil
	}
	read := func(file string) ([]sample, error) { return readTensors(file, original.Inputs()) }
	return reader{wanted: wantedTensors, read: read}, err
}

func (b *bench) textReader(ctx context.Context, original loaded) (reader, error) {
	b.blank.request.Texts = []string{"Any sentence of an ordinary length will do for the timing of a model."}
	b.blank.request.Truncate = new(true)
	vet := func(s sample) error { // the task may refuse a text that is too long
		_, err := original.input(ctx, s)
		return err
	}
	if !b.takesTensors {
		return reader{wanted: "lines of text", read: readLines, vet: vet}, nil
	}
	oneWord, err := original.answer(ctx, sample{request: task.Request{Texts: []string{wordOfOneToken}}})
	ports := slices.Clone(original.Inputs())
	read := func(file string) ([]sample, error) {
		samples, err := readTensors(file, ports)
		for i := range samples {
			standInText(&samples[i], ports, oneWord.Tokens-1)
		}
		return samples, err
	}
	return reader{wanted: wantedTensors, read: read, vet: vet}, err
}

func (b *bench) imageReader(ctx context.Context, original loaded) (reader, error) {
	b.blank.request.Image = blankImage(8, 8)
	inputs, err := original.input(ctx, b.blank)
	if err != nil {
		return reader{}, err
	}
	shape := imageShape(inputs)
	wanted := "images"
	side := slices.Max(shape)
	if b.isTiled() {
		side = picture.MaxSide // tiles are cut from the image at its own size
	}
	read := func(file string) ([]sample, error) { return readImage(ctx, file, side) }
	if b.takesTensors {
		wanted = wantedTensors
		read = imageTensorReader(original.Inputs(), inputs)
	}
	topK := 0 // a detector's own
	if b.source.Classify != nil {
		topK = check.TopK
	}
	return reader{wanted: wanted, read: func(file string) ([]sample, error) {
		samples, err := read(file)
		for i := range samples {
			samples[i].request.TopK = topK
		}
		return samples, err
	}}, nil
}

func (b *bench) isTiled() bool { return b.source.Detect != nil && b.source.Detect.Tiling.Size > 0 }

// imageTensorReader takes tensors like those that the task made. Their stand-in has the same size, so that no box is cut.
func imageTensorReader(declared []engine.Port, made []engine.Tensor) func(string) ([]sample, error) {
	ports := slices.Clone(declared)
	for i := range ports {
		ports[i].Shape = made[i].Shape
	}
	sides := sidesOf(imageShape(made))
	standIn := blankImage(sides[0], sides[1])
	return func(file string) ([]sample, error) {
		samples, err := readTensors(file, ports)
		for i := range samples {
			samples[i].request.Image = standIn
		}
		return samples, err
	}
}

func imageShape(inputs []engine.Tensor) []int {
	if at := slices.IndexFunc(inputs, func(t engine.Tensor) bool { return len(t.Shape) == 4 }); at >= 0 {
		return inputs[at].Shape
	}
	return nil
}
