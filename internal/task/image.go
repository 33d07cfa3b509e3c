// Package task turns images into a model's input, and its output into answers.
package task

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	_ "image/jpeg" // registers the format
	_ "image/png"  // registers the format
	"math"

	"golang.org/x/image/draw"
	_ "golang.org/x/image/webp" // registers the format
	"golang.org/x/sync/semaphore"
)

const (
	maxPixels = 1 << 25 // an 8K frame fits
	maxSide   = 1 << 14
)

// What can be wrong with a caller's image.
var (
	ErrImage     = errors.New("the body is not a readable JPEG, PNG or WebP image")
	ErrImageSize = errors.New("the image is too large")
)

// pixels bounds the memory of all images being decoded at once. Others wait.
var pixels = semaphore.NewWeighted(maxPixels)

// framing says which part of an image is kept, and at what size.
type framing struct {
	width, height int
	crop          float64 // the fraction of the largest centred window; zero stretches
}

func (f framing) decode(ctx context.Context, encoded []byte) (*image.RGBA, error) {
	header, _, err := image.DecodeConfig(bytes.NewReader(encoded))
	if err != nil {
		return nil, fmt.Errorf("%w (%w): send the file's own bytes, as with curl --data-binary @photo.jpg", ErrImage, err)
	}
	w, h := header.Width, header.Height
	if w <= 0 || h <= 0 {
		return nil, fmt.Errorf("%w: it has no pixels", ErrImage)
	}
	if max(w, h) > maxSide || w*h > maxPixels {
		return nil, fmt.Errorf("%w at %d×%d: scale it to at most %d pixels, and %d on a side", ErrImageSize, w, h, maxPixels, maxSide)
	}
	// The scaler keeps a strip of f.width×h, at eight times a pixel's memory.
	weight := int64(min(w*h+8*f.width*h, maxPixels))
	if err := pixels.Acquire(ctx, weight); err != nil {
		return nil, err
	}
	defer pixels.Release(weight)

	source, _, err := image.Decode(bytes.NewReader(encoded))
	if err != nil {
		return nil, fmt.Errorf("%w (%w): check that the file is whole", ErrImage, err)
	}
	scaled := image.NewRGBA(image.Rect(0, 0, f.width, f.height))
	draw.Draw(scaled, scaled.Rect, image.White, image.Point{}, draw.Src)
	draw.BiLinear.Scale(scaled, scaled.Rect, source, f.window(source.Bounds()), draw.Over, nil)
	return scaled, nil
}

func (f framing) window(whole image.Rectangle) image.Rectangle {
	if f.crop == 0 {
		return whole
	}
	scale := f.crop * min(float64(whole.Dx())/float64(f.width), float64(whole.Dy())/float64(f.height))
	side := func(n int) int { return max(1, int(math.Round(scale*float64(n)))) }
	size := image.Pt(side(f.width), side(f.height))
	corner := whole.Min.Add(whole.Size().Sub(size).Div(2))
	return image.Rectangle{Min: corner, Max: corner.Add(size)}
}
