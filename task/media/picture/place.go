package picture

import (
	"image"
	"math"

	"edged/release/manifest"
)

// place says where an image of this size lies in the frame. Each way of resizing
// rounds as the library that made it usual does, so that a model sees the pixels that it was scored on.
func (f Framing) place(size image.Point) image.Rectangle {
	frame := image.Pt(f.Width, f.Height)
	resized := image.Pt(f.Uncropped(f.Width), f.Uncropped(f.Height))
	switch {
	case f.Resize == manifest.ResizeFit:
		fitted := image.Rectangle{Max: fit(size, f.Fit)}
		if !f.Open && !fitted.In(image.Rectangle{Max: frame}) {
			fitted.Max = within(size, frame, math.RoundToEven)
		}
		return fitted
	case f.Resize == manifest.ResizeLetterbox && f.PadAt == manifest.PadRightBottom: // YOLOX
		return image.Rectangle{Max: within(size, frame, math.Floor)}
	case f.Resize == manifest.ResizeLetterbox: // Ultralytics
		resized = within(size, resized, math.RoundToEven)
	case f.Resize == manifest.ResizeCrop:
		resized = covering(size, resized)
	}
	corner := image.Pt(f.centre(frame.X, resized.X), f.centre(frame.Y, resized.Y))
	return image.Rectangle{Min: corner, Max: corner.Add(resized)}
}

// centre returns where a resized side starts in the frame: before it if cropped, within it if padded.
func (f Framing) centre(frame, resized int) int {
	excess := float64(resized-frame) / 2
	switch {
	case f.CropRounding == manifest.RoundDown: // transformers
		return -int(math.Floor(excess))
	case excess < 0:
		return (frame - resized) / 2
	}
	return -int(math.RoundToEven(excess)) // torchvision
}

// within scales size to the largest that bounds holds.
func within(size, bounds image.Point, round func(float64) float64) image.Point {
	scale := min(float64(bounds.X)/float64(size.X), float64(bounds.Y)/float64(size.Y))
	return scaled(size, scale, round)
}

// covering scales size to the smallest that holds bounds. torchvision
// takes only squares and rounds down, and timm rounds the others to the nearest.
func covering(size, bounds image.Point) image.Point {
	if bounds.X == bounds.Y {
		return image.Pt(max(bounds.X, bounds.Y*size.X/size.Y), max(bounds.Y, bounds.X*size.Y/size.X))
	}
	scale := max(float64(bounds.X)/float64(size.X), float64(bounds.Y)/float64(size.Y))
	return scaled(size, scale, math.RoundToEven)
}

func scaled(size image.Point, scale float64, round func(float64) float64) image.Point {
	return image.Pt(max(1, int(round(scale*float64(size.X)))), max(1, int(round(scale*float64(size.Y)))))
}

// fit scales the shorter side to its length, or less if the longer would pass its limit, as DETR's processor does.
func fit(size image.Point, limits manifest.Fit) image.Point {
	shorter, longer := float64(min(size.X, size.Y)), float64(max(size.X, size.Y))
	exact := float64(limits.ShortestSide)
	if longer/shorter*exact > float64(limits.LongestSide) {
		exact = float64(limits.LongestSide) * shorter / longer
	}
	whole := func(side float64) int { return max(1, int(side)/limits.SideMultiple) * limits.SideMultiple }
	short, long := whole(math.RoundToEven(exact)), whole(exact*longer/shorter)
	if size.X < size.Y {
		return image.Pt(short, long)
	}
	return image.Pt(long, short)
}
