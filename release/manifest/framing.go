package manifest

import (
	"fmt"
	"slices"
	"strings"

	"edged/internal/tomlfile"
)

// Values of the keys that bring an image to the model's size.
const (
	ResizeCrop      = "crop"
	ResizeStretch   = "stretch"
	ResizeLetterbox = "letterbox"
	ResizeFit       = "fit"

	RoundEven = "even"
	RoundDown = "down"

	PadAround      = "around"
	PadRightBottom = "right-bottom"

	FilterBilinear = "bilinear"
	FilterBicubic  = "bicubic"
	FilterLanczos  = "lanczos"
	FilterHamming  = "hamming"
	FilterBox      = "box"
	FilterArea     = "area"
	FilterNearest  = "nearest"
)

// UsualPad is the grey that YOLOs are trained with.
const UsualPad = 114

// PadMean is the Pad that the model sees as zero, once mean and std have applied.
const PadMean = -1

// The bounds of an image's sides, and of crop_fraction.
const (
	MaxImageSide    = 4096
	MinCropFraction = 0.1
	MaxCropFraction = 2
)

// Framing is how an image is brought to the model's size.
type Framing struct {
	Resize       string
	CropFraction float64 // the part of the resized image's side that the frame holds
	CropRounding string  // where the frame goes when an odd number of pixels is left over
	Pad          int     // the grey around the image, or PadMean
	PadAt        string
	Filter       string
	Antialias    bool
	Fit          Fit // set when Resize is ResizeFit
}

// Fit gives an image a size that keeps its proportions.
type Fit struct {
	ShortestSide, LongestSide int
	SideMultiple              int // both sides are rounded down to a multiple of it
}

// Size is the height and width of an image that the model leaves open.
type Size struct {
	Height int `json:"height"`
	Width  int `json:"width"`
}

// Uncropped returns the length to which an image is resized before side pixels are cut from it.
func (f Framing) Uncropped(side int) int {
	if f.CropFraction == 0 {
		return side
	}
	const leeway = 0.02 // for a fraction such as 224/232 that was written with a few digits
	return max(1, int(float64(side)/f.CropFraction+leeway))
}

func readFraming(t *tomlfile.Table, usual imageDefaults) Framing {
	f := Framing{
		Resize:       t.Choice("resize", usual.resizes...),
		CropFraction: t.Number("crop_fraction", 1, MinCropFraction, MaxCropFraction),
		CropRounding: t.Choice("crop_rounding", RoundEven, RoundDown),
		PadAt:        t.Choice("pad_at", PadAround, PadRightBottom),
		Filter:       t.Choice("filter", FilterBilinear, FilterBicubic, FilterLanczos, FilterHamming, FilterBox, FilterArea, FilterNearest),
		Antialias:    t.Bool("antialias", usual.antialias),
	}
	f.Pad = readPad(t, f.Resize)
	fit := readFit(t)
	if f.Resize == ResizeFit {
		f.Fit = fit
	}
	refuseIdleKeys(t, f)
	return f
}

func readPad(t *tomlfile.Table, resize string) int {
	text, _ := t.Value("pad").(string)
	if strings.EqualFold(strings.TrimSpace(text), "mean") || resize == ResizeFit && !t.Has("pad") {
		return PadMean
	}
	return t.Int("pad", UsualPad, 0, 255)
}

// readFit has DETR's figures for its defaults.
func readFit(t *tomlfile.Table) Fit {
	var fit Fit
	fit.ShortestSide = t.Int("shortest_side", 800, 1, MaxImageSide)
	fit.LongestSide = t.Int("longest_side", max(1333, fit.ShortestSide), 1, MaxImageSide)
	fit.SideMultiple = t.Int("side_multiple", 1, 1, fit.ShortestSide)
	if fit.LongestSide < fit.ShortestSide {
		t.Refuse("longest_side", "is below the shortest side of %d: lower shortest_side too", fit.ShortestSide)
	}
	return fit
}

// refuseIdleKeys refuses the keys that belong to another way of resizing.
func refuseIdleKeys(t *tomlfile.Table, f Framing) {
	needs := func(applies bool, condition string, keys ...string) {
		for _, key := range keys {
			if !applies && t.Has(key) {
				t.Refuse(key, "has no effect unless %s: remove one of them", condition)
			}
		}
	}
	fits := f.Resize == ResizeFit
	needs(fits, `resize = "fit"`, "shortest_side", "longest_side", "side_multiple")
	needs(f.Resize == ResizeLetterbox, `resize = "letterbox"`, "pad_at")
	needs(f.Resize == ResizeLetterbox || fits || f.CropFraction > 1, `resize = "letterbox" or "fit", or crop_fraction is above 1`, "pad")
	needs(!fits && f.PadAt == PadAround, `the image is centred, which resize = "fit" and pad_at prevent`, "crop_fraction")
	needs(f.Resize == ResizeCrop || f.CropFraction != 1, `resize = "crop" or crop_fraction is set`, "crop_rounding")
}

func readSize(t *tomlfile.Table, fallback Size) Size {
	sides := t.Numbers("size")
	if !t.Has("size") {
		return fallback
	}
	if len(sides) == 0 || len(sides) > 2 || slices.ContainsFunc(sides, func(n float64) bool { return n < 1 || n > MaxImageSide || n != float64(int(n)) }) {
		t.Refuse("size", "is %.40q: use a whole number from 1 to %d, or two as [height, width]", fmt.Sprint(t.Value("size")), MaxImageSide)
		return fallback
	}
	return Size{int(sides[0]), int(sides[len(sides)-1])}
}
