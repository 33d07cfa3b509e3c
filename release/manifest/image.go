package manifest

import (
	"fmt"
	"slices"

	"edged/internal/tomlfile"
)

// Values of the choices that [classify] and [detect] share.
const (
	Auto = "auto"

	ResizeCrop      = "crop"
	ResizeStretch   = "stretch"
	ResizeLetterbox = "letterbox"

	PadAround      = "around"
	PadRightBottom = "right-bottom"

	FilterBilinear = "bilinear"
	FilterBicubic  = "bicubic"
	FilterArea     = "area"
	FilterNearest  = "nearest"

	ChannelsRGB = "rgb"
	ChannelsBGR = "bgr"

	ScoresSoftmax = "softmax"
	ScoresSigmoid = "sigmoid"
	ScoresRaw     = "raw"
)

const (
	maxTopK = 100_000
	maxSize = 4096
)

// Framing is how an image is brought to the model's size.
type Framing struct {
	Resize       string
	CropFraction float64
	Pad          int    // the grey of a letterbox
	PadAt        string // where that grey goes
	Filter       string
	Antialias    bool
}

// Size is the height and width of an image that the model leaves open.
type Size struct{ Height, Width int }

// Image is the [classify] table, and the part of [detect] that is like it: how
// an image becomes the model's input, and its scores become labels.
type Image struct {
	Framing
	Labels     []string // written in the manifest
	LabelsFile string   // or kept in a file, one to a line
	PixelMax   float64  // the value of white, before Mean and Std apply
	Mean, Std  []float64
	Channels   string
	Size       Size
	Scores     string
	TopK       int

	given []string // the keys that model.toml sets
}

// Given reports whether model.toml sets key in the task's table, even to its default.
func (c *Image) Given(key string) bool { return slices.Contains(c.given, key) }

// GivesLevels reports whether model.toml says anything about the range of the model's input.
func (c *Image) GivesLevels() bool {
	return c.Given("pixel_max") || c.Mean != nil || c.Std != nil
}

// Convention is how one family of models takes its images. A zero field has no opinion.
type Convention struct {
	PadAt    string
	Channels string
	PixelMax float64
}

// WithConvention returns a copy that follows the convention wherever model.toml is silent.
// A mean or std is written for a certain white, so either of them keeps pixel_max as it is.
func (c *Image) WithConvention(usual Convention) *Image {
	settled := *c
	if usual.PadAt != "" && !c.Given("pad_at") {
		settled.PadAt = usual.PadAt
	}
	if usual.Channels != "" && !c.Given("channels") {
		settled.Channels = usual.Channels
	}
	if usual.PixelMax != 0 && !c.GivesLevels() {
		settled.PixelMax = usual.PixelMax
	}
	return &settled
}

// imageDefaults follow each task's usual training: torchvision's and Ultralytics'.
type imageDefaults struct {
	resizes    []string
	antialias  bool
	size, topK int
}

var (
	classifyDefaults = imageDefaults{[]string{ResizeCrop, ResizeStretch, ResizeLetterbox}, true, 224, 5}
	detectDefaults   = imageDefaults{[]string{ResizeLetterbox, ResizeStretch, ResizeCrop}, false, 640, 100}
)

func readImage(t *tomlfile.Table, usual imageDefaults) *Image {
	c := &Image{given: t.Keys()}
	c.readLabelsKey(t)
	c.PixelMax = t.Number("pixel_max", 1, 1, 65535)
	c.Mean, c.Std = readPerChannel(t, "mean"), readPerChannel(t, "std")
	if slices.ContainsFunc(c.Mean, func(mean float64) bool { return mean > c.PixelMax }) {
		t.Refuse("mean", "is above %g, the value of white: for means from 0 to 255, add pixel_max = 255", c.PixelMax)
	}
	if slices.ContainsFunc(c.Std, func(std float64) bool { return std <= 0 }) {
		t.Refuse("std", "must be above zero, since pixels are divided by it")
	}
	c.Channels = t.Choice("channels", ChannelsRGB, ChannelsBGR)
	c.Framing = readFraming(t, usual)
	c.Size = readSize(t, Size{usual.size, usual.size})
	c.Scores = t.Choice("scores", Auto, ScoresSoftmax, ScoresSigmoid, ScoresRaw)
	c.TopK = t.Int("top_k", usual.topK, 1, maxTopK)
	return c
}

func readFraming(t *tomlfile.Table, usual imageDefaults) Framing {
	f := Framing{
		Resize:       t.Choice("resize", usual.resizes...),
		CropFraction: t.Number("crop_fraction", 1, 0.1, 1),
		Pad:          t.Int("pad", 114, 0, 255),
		PadAt:        t.Choice("pad_at", PadAround, PadRightBottom),
		Filter:       t.Choice("filter", FilterBilinear, FilterBicubic, FilterArea, FilterNearest),
		Antialias:    t.Bool("antialias", usual.antialias),
	}
	if f.Resize != ResizeCrop && t.Has("crop_fraction") {
		t.Refuse("crop_fraction", `has no effect unless resize = "crop": remove one of them`)
	}
	for _, key := range []string{"pad", "pad_at"} {
		if f.Resize != ResizeLetterbox && t.Has(key) {
			t.Refuse(key, `has no effect unless resize = "letterbox": remove one of them`)
		}
	}
	return f
}

func readSize(t *tomlfile.Table, fallback Size) Size {
	sides := t.Numbers("size")
	if !t.Has("size") {
		return fallback
	}
	if len(sides) == 0 || len(sides) > 2 || slices.ContainsFunc(sides, func(n float64) bool { return n < 1 || n > maxSize || n != float64(int(n)) }) {
		t.Refuse("size", "is %.40q: use a whole number from 1 to %d, or two as [height, width]", fmt.Sprint(t.Value("size")), maxSize)
		return fallback
	}
	return Size{int(sides[0]), int(sides[len(sides)-1])}
}

func readPerChannel(t *tomlfile.Table, key string) []float64 {
	values := t.Numbers(key)
	if t.Has(key) && len(values) != 1 && len(values) != 3 {
		t.Refuse(key, "has %d numbers: give one, or one for each of the three channels", len(values))
	}
	return values
}
