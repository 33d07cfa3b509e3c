package vision

import (
	"context"
	"image"

	"edged/engine"
	"edged/task"
	"edged/task/media/picture"
)

// Reader makes an answer of a model's outputs for a framed image. It must keep no part of them.
type Reader func(outputs []engine.Tensor, framed picture.Framed) (task.Answer, error)

var errTakesImage = task.BadInput("the model takes an image, not text: send one to its predict route")

// Decode reads the request's image, for a task that frames parts of it with FrameRegion.
func Decode(ctx context.Context, request task.Request) (*picture.Decoded, error) {
	if request.Texts != nil {
		return nil, errTakesImage
	}
	return picture.Decode(ctx, request.Image)
}

// Prepare frames the request's image, for a task that runs the model on it once.
func (in *Input) Prepare(ctx context.Context, request task.Request, read Reader) (task.Job, error) {
	if request.Texts != nil {
		return nil, errTakesImage
	}
	inputs, framed, err := in.frame(ctx, request.Image)
	if err != nil {
		return nil, err
	}
	return &job{inputs: inputs, framed: framed, read: read}, nil
}

// frame returns the model's inputs for an image, and where the image lies in what the model sees.
func (in *Input) frame(ctx context.Context, photo picture.Image) ([]engine.Tensor, picture.Framed, error) {
	decoded, err := picture.Decode(ctx, photo)
	if err != nil {
		return nil, picture.Framed{}, err
	}
	defer decoded.Close()
	inputs, framed := in.FrameRegion(decoded, decoded.Bounds())
	return inputs, framed, nil
}

// FrameRegion is frame for a part of an image.
func (in *Input) FrameRegion(photo *picture.Decoded, region image.Rectangle) ([]engine.Tensor, picture.Framed) {
	framed := in.framing.FrameRegion(photo, region)
	inputs := in.tensors(framed)
	if in.masksPadding() { // the model gives its fractions of the part that it sees
		framed.RGBA = framed.SubImage(framed.Place).(*image.RGBA)
	}
	return inputs, framed
}

// job is one framed image.
type job struct {
	inputs []engine.Tensor // nil once the model has run
	framed picture.Framed
	read   Reader
	answer task.Answer
}

func (j *job) Next() (task.Call, bool) { return task.Call{Inputs: j.inputs}, j.inputs != nil }

func (j *job) Read(outputs []engine.Tensor) (err error) {
	j.inputs = nil
	j.answer, err = j.read(outputs, j.framed)
	return err
}

func (j *job) Finish() (task.Answer, error) { return j.answer, nil }

func (j *job) Close() {}
