// Package examples picks a few of the operator's images for a release's self-test, and records what each variant answers to them.
package examples

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"image/jpeg"
	"path/filepath"
	"slices"

	"golang.org/x/image/draw"

	"edged/engine"
	"edged/internal/human"
	"edged/internal/plaintext"
	"edged/release/check/dataset"
	"edged/release/manifest"
	"edged/release/selftest"
	"edged/task"
	"edged/task/catalog"
	"edged/task/media/picture"
)

// Every device downloads the examples, and answers them whenever a worker starts.
const (
	mostExamples  = 4
	maxSide       = 1024
	maxImageBytes = 128 << 10
	maxBytes      = 2 << 20
)

const (
	mostTried = 16
	// An image is saved at one quality, and again at a lower one to see whether slight changes alter its answers.
	quality, nudgedQuality = 85, 70
)

// candidate is an image that may become an example.
type candidate struct {
	file          string
	image, nudged []byte
	answers       map[string]selftest.Answer // by variant
	// flaw says why it would make a poor test, or is "".
	flaw string
}

// Make returns the encoded examples for the release in dir, and the files in samples that they were made from.
func Make(ctx context.Context, m *manifest.Manifest, dir, samples string) (encoded []byte, files []string, _ error) {
	if catalog.Of(m).Takes != catalog.Images {
		return nil, nil, fmt.Errorf("--samples signs images into the self-test, and the task %q takes none: leave it out", m.Task)
	}
	candidates, err := readCandidates(ctx, samples)
	if err != nil {
		return nil, nil, err
	}
	fit, err := catalog.Load(m, dir)
	if err != nil {
		return nil, nil, err
	}
	for variant := range m.Variants {
		if err := try(ctx, m, dir, fit, variant, candidates); err != nil {
			return nil, nil, err
		}
	}
	chosen := slices.DeleteFunc(slices.Clone(candidates), func(c *candidate) bool { return c.flaw != "" })
	if len(chosen) == 0 {
		return nil, nil, fmt.Errorf("no image that was tried in %s would make a sound test, since in %s, for one, %s: give --samples clearer ones",
			samples, candidates[0].file, candidates[0].flaw)
	}
	for count := min(len(chosen), mostExamples); count > 0; count-- {
		encoded, files, err = encode(chosen[:count])
		if err != nil || len(encoded) <= maxBytes {
			return encoded, files, err
		}
	}
	return nil, nil, fmt.Errorf("the answers to %s alone are over the limit of %s: give --samples simpler images", chosen[0].file, human.Bytes(maxBytes))
}

func encode(chosen []*candidate) (encoded []byte, files []string, err error) {
	e := selftest.Examples{Answers: map[string][]selftest.Answer{}}
	for _, c := range chosen {
		files = append(files, c.file)
		e.Images = append(e.Images, c.image)
		for variant, answer := range c.answers {
			e.Answers[variant] = append(e.Answers[variant], answer)
		}
	}
	encoded, err = e.Encode()
	return encoded, files, err
}

// readCandidates takes images from all over the folder, in an order that keeps the first few apart too.
func readCandidates(ctx context.Context, dir string) ([]*candidate, error) {
	files, err := dataset.List(dir)
	if err != nil {
		return nil, err
	}
	files = slices.DeleteFunc(files, func(file string) bool { return !dataset.IsImage(file) || dataset.IsMaskImage(file) })
	if len(files) == 0 {
		return nil, fmt.Errorf("%s has no images: give --samples a folder of JPEG, PNG or WebP files", dir)
	}
	count := min(len(files), mostTried)
	stride := (count + mostExamples - 1) / mostExamples
	var candidates []*candidate
	for first := range stride {
		for i := first; i < count; i += stride {
			c := &candidate{file: files[i*len(files)/count], answers: map[string]selftest.Answer{}}
			if err := c.read(ctx, filepath.Join(dir, c.file)); err != nil {
				c.flaw = err.Error()
			}
			candidates = append(candidates, c)
		}
	}
	return candidates, ctx.Err()
}

// read saves the image anew, which makes it small and leaves behind its EXIF data, such as where it was taken.
func (c *candidate) read(ctx context.Context, path string) error {
	data, err := plaintext.ReadFile(path, dataset.MaxImageBytes)
	if err != nil {
		return err
	}
	whole, err := picture.Upright(ctx, picture.Image{Data: data})
	if errors.Is(err, picture.ErrUnreadable) { // whose remedy is for an app
		return errors.New("there is no whole JPEG, PNG or WebP image")
	}
	if err != nil {
		return err
	}
	size := whole.Rect.Size()
	longer := max(size.X, size.Y)
	for side := min(longer, maxSide); c.image == nil || len(c.image) > maxImageBytes; side = side * 4 / 5 {
		small := image.NewRGBA(image.Rect(0, 0, max(size.X*side/longer, 1), max(size.Y*side/longer, 1)))
		draw.BiLinear.Scale(small, small.Rect, whole, whole.Rect, draw.Src, nil)
		var saved, nudged bytes.Buffer
		err := errors.Join(jpeg.Encode(&saved, small, &jpeg.Options{Quality: quality}), jpeg.Encode(&nudged, small, &jpeg.Options{Quality: nudgedQuality}))
		if err != nil {
			return err
		}
		c.image = saved.Bytes()
		c.nudged = nudged.Bytes()
	}
	return nil
}

// try records one variant's answers. An image on which it wavers could fail a sound device, and one in which it finds nothing would pass a blind one.
func try(ctx context.Context, m *manifest.Manifest, dir string, fit task.Fit, variant int, candidates []*candidate) error {
	name := m.Variants[variant].Name
	opened, err := task.Open(dir, m.Variants[variant], engine.Options{Backend: "cpu", Precision: "fp32"})
	if err != nil {
		return fmt.Errorf("variant %s: %w", name, err)
	}
	defer opened.Close()
	t, err := fit.Variant(ctx, m, variant, opened.Model)
	if err != nil {
		return err
	}
	answerer := selftest.Answerer(func(request task.Request) (task.Answer, error) { return task.Do(ctx, t, request, opened.Run) })
	for _, c := range candidates {
		if c.flaw != "" {
			continue
		}
		answer, err := answerer.Ask(m, c.image)
		if err != nil {
			return fmt.Errorf("variant %s, on %s: %w", name, c.file, err)
		}
		nudged, err := answerer.Ask(m, c.nudged)
		if err != nil {
			return fmt.Errorf("variant %s, on %s: %w", name, c.file, err)
		}
		c.answers[name] = answer
		switch {
		case variant == 0 && selftest.Compare(answer, answer).Clear == 0:
			c.flaw = fmt.Sprintf("variant %s finds nothing clearly", name)
		case !selftest.Compare(answer, nudged).IsSmall():
			c.flaw = fmt.Sprintf("variant %s answers otherwise once it is saved again", name)
		}
	}
	return nil
}
