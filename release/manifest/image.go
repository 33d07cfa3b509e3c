package manifest

import (
	"fmt"
	"math"
	"slices"

	"edged/internal/tomlfile"
)

// Values of the choices that [classify] and [detect] share.
const (
	Auto = "auto"

	ChannelsRGB = "rgb"
	ChannelsBGR = "bgr"

	ScoresSoftmax = "softmax"
	ScoresSigmoid = "sigmoid"
	ScoresRaw     = "raw"
)

const maxTopK = 100_000

// MaxPixelMax bounds pixel_max.
const MaxPixelMax = 65535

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
	Output     string // the one that holds a classifier's scores; empty leaves it to the evidence

	given []string // the keys that model.toml sets
	usual imageDefaults
}

// Given reports whether model.toml sets key in the task's table, even to its default.
func (c *Image) Given(key string) bool { return slices.Contains(c.given, key) }

// GivesLevels reports whether model.toml says anything about the range of the model's input.
func (c *Image) GivesLevels() bool {
	return c.Given("pixel_max") || c.Mean != nil || c.Std != nil
}

// Convention is how one family of models takes its images. A zero field has no opinion.
type Convention struct {
	Resize   string
	PadAt    string
	Channels string
	PixelMax float64
	PadBlack bool
	Side     int // of a square, for a model with open sizes
}

// WithConvention returns a copy that follows the convention wherever model.toml is silent.
// A mean or std is written for a certain white, so either of them keeps pixel_max as it is.
func (c *Image) WithConvention(usual Convention) *Image {
	settled := *c
	if usual.Resize != "" && !c.Given("resize") && !c.Given("pad") && !c.Given("pad_at") {
		settled.Resize = usual.Resize
	}
	if usual.PadAt != "" && !c.Given("pad_at") {
		settled.PadAt = usual.PadAt
	}
	if usual.PadBlack && !c.Given("pad") && settled.Resize == ResizeLetterbox {
		settled.Pad = 0
	}
	if usual.Side != 0 && !c.Given("size") {
		settled.Size = Size{usual.Side, usual.Side}
	}
	if usual.Channels != "" && !c.Given("channels") {
		settled.Channels = usual.Channels
	}
	if usual.PixelMax != 0 && !c.GivesLevels() {
		settled.PixelMax = usual.PixelMax
	}
	return &settled
}

// WithLevels returns a copy that is as if model.toml gave these.
func (c *Image) WithLevels(white float64, mean, std []float64) *Image {
	settled := *c
	settled.PixelMax = white
	settled.Mean = mean
	settled.Std = std
	settled.given = append(slices.Clone(c.given), "pixel_max")
	return &settled
}

// imageDefaults follow each task's usual training: torchvision's and Ultralytics'.
type imageDefaults struct {
	resizes    []string
	antialias  bool
	size, topK int
}

var (
	classifyDefaults = imageDefaults{[]string{ResizeCrop, ResizeStretch, ResizeLetterbox, ResizeFit}, true, 224, 5}
	detectDefaults   = imageDefaults{[]string{ResizeLetterbox, ResizeStretch, ResizeCrop, ResizeFit}, false, 640, 100}
)

func readImage(t *tomlfile.Table, usual imageDefaults) *Image {
	c := &Image{given: t.Keys(), usual: usual}
	c.readLabelsKey(t)
	c.readPixelKeys(t)
	c.Size = readSize(t, Size{usual.size, usual.size})
	c.Scores = t.Choice("scores", Auto, ScoresSoftmax, ScoresSigmoid, ScoresRaw)
	c.TopK = t.Int("top_k", usual.topK, 1, maxTopK)
	return c
}

// readPixelKeys reads the preprocessingKeys.
func (c *Image) readPixelKeys(t *tomlfile.Table) {
	c.PixelMax = t.Number("pixel_max", 1, 1, MaxPixelMax)
	c.Mean, c.Std = readPerChannel(t, "mean"), readPerChannel(t, "std")
	// A mean may hold an offset of one white besides, as EfficientNet's does.
	if slices.ContainsFunc(c.Mean, func(mean float64) bool { return mean > 2*c.PixelMax }) {
		t.Refuse("mean", "is above %g, the value of white: for means from 0 to 255, add pixel_max = 255", c.PixelMax)
	}
	if slices.ContainsFunc(c.Std, func(std float64) bool { return std <= 0 }) {
		t.Refuse("std", "must be above zero, since pixels are divided by it")
	}
	c.Channels = t.Choice("channels", ChannelsRGB, ChannelsBGR)
	c.Framing = readFraming(t, c.usual)
}

// CheckLevels refuses a mean or std that was written for another white than pixel_max.
// Parse lets these pass, since a release that was signed with them must still load.
func (c *Image) CheckLevels() error {
	const largestUnitWhite = 10 // whites in use are 1 or 2, or else 255 and above
	isFraction := func(v float64) bool { return v > 0 && v < 1 }
	isVast := func(v float64) bool { return math.Abs(v) > largestUnitWhite*c.PixelMax }
	for _, figures := range []struct {
		key    string
		values []float64
	}{{"mean", c.Mean}, {"std", c.Std}} {
		if c.PixelMax > largestUnitWhite && slices.ContainsFunc(figures.values, isFraction) {
			return fmt.Errorf("%s = %v is for pixels from 0 to 1, but pixel_max is %g: remove pixel_max, or multiply the figures by it",
				figures.key, figures.values, c.PixelMax)
		}
		if c.PixelMax <= largestUnitWhite && slices.ContainsFunc(figures.values, isVast) {
			return fmt.Errorf("%s = %v is for pixels from 0 to 255, but pixel_max is %g: set pixel_max = 255, or divide the figures by 255",
				figures.key, figures.values, c.PixelMax)
		}
	}
	return nil
}

func readPerChannel(t *tomlfile.Table, key string) []float64 {
	values := t.Numbers(key)
	if t.Has(key) && len(values) != 1 && len(values) != 3 {
		t.Refuse(key, "has %d numbers: give one, or one for each of the three channels", len(values))
	}
	return values
}
