// Package ocr finds the lines of text in an image and reads them, with models in the forms of PaddleOCR's PP-OCR.
//
// The finder scores each pixel, and a patch of high scores is a line. Each line is cut out and straightened,
// the turner says whether it is upside down, and the reader scores every character at each step along it.
package ocr

import (
	"cmp"
	"context"
	"fmt"
	"image"

	"edged/engine"
	"edged/release/manifest"
	"edged/task"
	"edged/task/internal/tensor"
)

// Load implements task.Load.
func Load(m *manifest.Manifest, dir string) (task.Fit, error) {
	listed, err := readCharacters(dir, m.OCR.Characters)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, model task.Model) (task.Task, error) {
		r := &recogniser{settings: cmp.Or(model.OCR, m.OCR)}
		return r, r.fit(ctx, model, listed)
	}, nil
}

type recogniser struct {
	task.Findings
	settings   *manifest.OCR
	lineHeight int         // of the reader's input
	turnerSize image.Point // zero without a turner
	alphabet   alphabet
}

// The sizes that PP-OCR's models were trained at, for files that leave them open.
const (
	usualLineHeight  = 48
	usualTurnerWidth = 192
)

// fit tries each model once, since exporters leave the sizes of outputs open.
func (r *recogniser) fit(ctx context.Context, model task.Model, listed []string) error {
	if err := tryFinder(ctx, model); err != nil {
		return fmt.Errorf("its finder %w", err)
	}
	if err := r.fitReader(ctx, model, listed); err != nil {
		return fmt.Errorf("its reader %w", err)
	}
	if _, has := model.Entries[manifest.EntryTurner]; !has {
		return nil
	}
	if err := r.fitTurner(ctx, model); err != nil {
		return fmt.Errorf("its turner %w", err)
	}
	return nil
}

func tryFinder(ctx context.Context, model task.Model) error {
	size, err := inputSize(model.Entries[manifest.EntryFinder])
	if err != nil {
		return err
	}
	if size != (image.Point{}) {
		return fmt.Errorf("is fixed at %v, but images come in all sizes: export it with its height and width open",
			model.Entries[manifest.EntryFinder].Inputs[0].Shape)
	}
	size = image.Pt(2*manifest.OCRSideStep, manifest.OCRSideStep)
	output, err := tryBlank(ctx, model, manifest.EntryFinder, size)
	if err != nil {
		return err
	}
	_, err = scoresOf(output, size)
	return err
}

func (r *recogniser) fitReader(ctx context.Context, model task.Model, listed []string) error {
	entry := model.Entries[manifest.EntryReader]
	size, err := inputSize(entry)
	if err != nil {
		return err
	}
	if size.X != 0 {
		return fmt.Errorf("is fixed at %v, but lines come in all lengths: export it with its width open", entry.Inputs[0].Shape)
	}
	r.lineHeight = cmp.Or(size.Y, usualLineHeight)
	output, err := tryBlank(ctx, model, manifest.EntryReader, image.Pt(leastLineWidth, r.lineHeight))
	if err != nil {
		return err
	}
	if len(output.Shape) != 3 || !holdsChances(tensor.GridOf(output)) {
		return fmt.Errorf("gives %v, not each character's probability at each step along a line: name PP-OCR's rec model, with its softmax", output.Shape)
	}
	return r.settleAlphabet(output.Shape[2], listed, entry, model.Best)
}

func (r *recogniser) fitTurner(ctx context.Context, model task.Model) error {
	size, err := inputSize(model.Entries[manifest.EntryTurner])
	if err != nil {
		return err
	}
	r.turnerSize = image.Pt(cmp.Or(size.X, usualTurnerWidth), cmp.Or(size.Y, usualLineHeight))
	output, err := tryBlank(ctx, model, manifest.EntryTurner, r.turnerSize)
	if err != nil {
		return err
	}
	if tensor.ClassesOf(output) != 2 || !holdsChances(tensor.Cut(output, 1)) {
		return fmt.Errorf("gives %v, not the probabilities that a line is upright and upside down: name PP-OCR's cls model, or leave it out", output.Shape)
	}
	return nil
}

// inputSize is zero along a side that the model leaves open.
func inputSize(entry task.Entry) (image.Point, error) {
	if len(entry.Inputs) == 1 && len(entry.Outputs) == 1 {
		in := entry.Inputs[0]
		if in.Type == engine.Float32 && len(in.Shape) == 4 && in.Shape[0] <= 1 && (in.Shape[1] == 3 || in.Shape[1] < 0) {
			return image.Pt(max(in.Shape[3], 0), max(in.Shape[2], 0)), nil
		}
	}
	return image.Point{}, fmt.Errorf("takes %v and gives %v, where PP-OCR's models take one float32 image as [1 3 height width] and have one output",
		entry.Inputs, entry.Outputs)
}

func tryBlank(ctx context.Context, model task.Model, entry string, size image.Point) (engine.Tensor, error) {
	outputs, err := model.Run(ctx, callWith(entry, &image.RGBA{}, size))
	if err != nil {
		return engine.Tensor{}, fmt.Errorf("fails on a blank image: %w", err)
	}
	if !tensor.IsFloat(outputs[0].Type) {
		return engine.Tensor{}, fmt.Errorf("gives %s, not float32 or float16 scores", outputs[0].Type)
	}
	return outputs[0], nil
}

// holdsChances looks at the first row, with room for fp16's rounding over a large alphabet.
func holdsChances(g tensor.Grid) bool {
	return g.Rows > 0 && g.Columns > 1 && g.Sum(0) > 0.9 && g.Sum(0) < 1.1 && g.All(func(v float64) bool { return v >= 0 })
}
